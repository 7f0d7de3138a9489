/**
 * The tensor file of the brief and norm levels: a 64-bit length, a protobuf header of that length, then the payloads.
 * The fields are those of msaicerr's `dump_data.proto`.
 */
import { BinaryReader, WireType } from "@bufbuild/protobuf/wire";
import { type ByteSource, sliceSource } from "../../../formats/bytes.js";
import { isShape } from "../../../formats/tensor/tensor.js";
import { InputError } from "../../../util/errors.js";
import { formatBytes } from "../../../util/units.js";
import { dtypeOfNumber, formatOfNumber, ROLE_OF_KIND } from "./enums.js";
import type { TensorArgument } from "./fault.js";

export interface ExceptionDump {
  operator?: string;
  attributes: [string, string][];
  /** The dumper's own log lines. */
  log: string;
  operands: TensorArgument[];
  notes: string[];
}

const MAX_HEADER_BYTES = 8 << 20;
const MAX_RECORDS = 4096;
/** The header follows its own length. */
const LENGTH_BYTES = 8;

// Field numbers, by message.
const Header = { output: 3, input: 4, buffer: 5, name: 6, attribute: 7, space: 8, log: 9 };
const Tensor = { dtype: 1, format: 2, shape: 3 };
const Input = { size: 5, logicalShape: 6, slot: 10, kind: 11 };
const Output = { size: 6, logicalShape: 7, slot: 12 };
const L1Buffer = { size: 3 };
const Workspace = { size: 3, slot: 4 };
const Attribute = { name: 1, value: 2 };
const Shape = { sizes: 1 };

/** One message's fields by number, read without a schema so that a header cut short gives those that it has. */
class ProtoMessage {
  readonly #fields = new Map<number, (bigint | Uint8Array)[]>();
  readonly damaged: boolean = false;

  constructor(bytes: Uint8Array = new Uint8Array()) {
    const reader = new BinaryReader(bytes);
    try {
      while (reader.pos < reader.len) {
        const [number, type] = reader.tag();
        if (type === WireType.Varint) this.#add(number, BigInt(reader.uint64()));
        else if (type === WireType.LengthDelimited) this.#add(number, reader.bytes());
        else reader.skip(type, number);
      }
    } catch {
      this.damaged = true;
    }
  }

  #add(number: number, value: bigint | Uint8Array): void {
    const values = this.#fields.get(number) ?? [];
    values.push(value);
    if (values.length > MAX_RECORDS || this.#fields.size > MAX_RECORDS) throw new RangeError("too many fields");
    this.#fields.set(number, values);
  }

  number(field: number): number {
    return Number(this.#fields.get(field)?.findLast((value) => typeof value === "bigint") ?? 0);
  }

  text(field: number): string {
    return new TextDecoder().decode(this.#chunks(field).at(-1));
  }

  messages(field: number): ProtoMessage[] {
    return this.#chunks(field).map((bytes) => new ProtoMessage(bytes));
  }

  /** The `Shape` in that field, whose sizes may be packed or not. */
  shape(field: number): number[] | undefined {
    const [shape] = this.messages(field);
    const sizes =
      shape &&
      (shape.#fields.get(Shape.sizes) ?? []).flatMap((value) =>
        typeof value === "bigint" ? Number(value) : packed(value),
      );
    return isShape(sizes) ? sizes : undefined;
  }

  #chunks(field: number): Uint8Array[] {
    return (this.#fields.get(field) ?? []).filter((value) => typeof value !== "bigint");
  }
}

function packed(bytes: Uint8Array): number[] {
  const reader = new BinaryReader(bytes.subarray(0, 1024));
  const numbers: number[] = [];
  try {
    while (reader.pos < reader.len) numbers.push(Number(reader.uint64()));
    return numbers;
  } catch {
    return [Number.NaN];
  }
}

function tensorOf(record: ProtoMessage, { size, logicalShape, slot }: typeof Output): TensorArgument {
  const dtype = dtypeOfNumber(record.number(Tensor.dtype));
  const original = record.shape(logicalShape);
  return {
    slot: record.number(slot),
    bytes: record.number(size),
    dtype,
    // With no type, as at the brief level, a format of 0 and an empty shape mean "not recorded".
    format: dtype && formatOfNumber(record.number(Tensor.format)),
    shape: record.shape(Tensor.shape) ?? (dtype ? [] : undefined),
    logicalShape: original?.length ? original : undefined,
  };
}

/** In the order of their payloads. */
function operandsOf(header: ProtoMessage): TensorArgument[] {
  const inputs = header.messages(Header.input).map((record): TensorArgument => {
    const kind = record.number(Input.kind);
    return { ...tensorOf(record, Input), role: kind === 0 ? "input" : ROLE_OF_KIND[kind] };
  });
  const outputs = header
    .messages(Header.output)
    .map((record): TensorArgument => ({ ...tensorOf(record, Output), role: "output" }));
  const buffers = header
    .messages(Header.buffer)
    .map((record): TensorArgument => ({ name: "l1", bytes: record.number(L1Buffer.size) }));
  const spaces = header.messages(Header.space).map(
    (record): TensorArgument => ({
      role: "workspace",
      bytes: record.number(Workspace.size),
      slot: record.number(Workspace.slot),
    }),
  );
  // Protobuf does not tell a missing slot from slot 0, which only the first argument can have.
  const numbered = [...inputs, ...outputs].some(({ slot }) => slot);
  const hasSlot = ({ slot, role }: TensorArgument) =>
    slot || (numbered && (inputs.length === 0 || role !== "output") && role !== "workspace");
  return [...inputs, ...outputs, ...buffers, ...spaces].map((operand) =>
    hasSlot(operand) ? operand : { ...operand, slot: undefined },
  );
}

export function readExceptionDump(source: ByteSource): ExceptionDump {
  const headerBytes = Number(source.read(0, LENGTH_BYTES).readBigUInt64LE());
  if (headerBytes > MAX_HEADER_BYTES) {
    throw new InputError(
      `${source.name} is damaged: it claims a header of ${formatBytes(headerBytes)}, and the limit is 8 MiB`,
    );
  }
  const header = new ProtoMessage(source.read(LENGTH_BYTES, Math.min(headerBytes, source.size - LENGTH_BYTES)));
  const headerCut = LENGTH_BYTES + headerBytes > source.size;
  const operands = operandsOf(header).filter(({ bytes }) => Number.isSafeInteger(bytes));
  if (operands.length === 0 && (headerCut || header.damaged)) {
    throw new InputError(`${source.name} is an Ascend dump whose header is ${headerCut ? "cut short" : "damaged"}`);
  }
  let offset = LENGTH_BYTES + headerBytes;
  for (const operand of operands) {
    const saved = Math.min(operand.bytes ?? 0, source.size - offset);
    // A damaged header may have lost records, and then no payload's place is certain.
    if (saved > 0 && !header.damaged) operand.data = sliceSource(source, offset, saved);
    offset += operand.bytes ?? 0;
  }
  return {
    operator: header.text(Header.name) || undefined,
    attributes: header
      .messages(Header.attribute)
      .map((pair) => [pair.text(Attribute.name), pair.text(Attribute.value)]),
    log: header.text(Header.log),
    operands,
    notes: damageOf(source, offset, headerCut || header.damaged),
  };
}

function damageOf({ name, size }: ByteSource, expected: number, badHeader: boolean): string[] {
  if (badHeader) return [`The header of ${name} is cut short or damaged, so its tensors' values cannot be read.`];
  if (size < expected) {
    return [`${name} is cut short: it has ${size} of ${expected} bytes, so its last tensors are partial or missing.`];
  }
  return size > expected ? [`${name} has ${formatBytes(size - expected)} that its header does not describe.`] : [];
}
