/** Follows a value back from the element that was read, through each write, for as long as that can be proven. */
import { type History, type Operation, placeIn } from "../../../../execution/history.js";
import type { ExecutionRecord } from "../../../../execution/record.js";
import { functionName } from "../../../../formats/demangle.js";
import { type Dtype, decodeExact, findDtype, formatValue } from "../../../../formats/tensor/dtype.js";
import { indexAtOffset } from "../../../../formats/tensor/tensor.js";
import { splitAtUser } from "../../../../model/frames.js";
import type { Element } from "../../../../model/operands.js";
import { COPY_NAMES, type Writer, type WriterStep } from "../../../../model/writers.js";
import { covers, endOf } from "../../../../util/address-range.js";
import { dtypeAt, nameOf } from "../analysis/element.js";
import { pointerOf } from "../analysis/pointer.js";
import type { Store } from "./find-store.js";
import type { Reading, Write, WriteFinder } from "./last-write.js";
import { makingOf, type Source } from "./sources.js";

const MOST_STEPS = 10;

export interface Trail {
  steps: WriterStep[];
  /** The element's value at the reading, where that is sure. */
  value?: Buffer;
  /** The first write is known to have left that value. */
  isConfirmed?: boolean;
}

type TypedReading = Reading & { dtype?: Dtype };
type Origin = Pick<Source, "address" | "bytes" | "dtype" | "pointer" | "name">;

function textOf(value: Buffer | undefined, dtype: Dtype | undefined): string | undefined {
  return value && dtype && value.length >= dtype.bytes ? formatValue(decodeExact(value, dtype), dtype) : undefined;
}

const isSameKind = (a: Dtype, b: Dtype): boolean => Boolean(a.float) === Boolean(b.float) && a.bytes === b.bytes;

export class TrailFinder {
  constructor(
    private readonly record: ExecutionRecord,
    private readonly history: History,
    private readonly writes: WriteFinder,
  ) {}

  follow(reading: TypedReading, depth = 0): Trail {
    const { write, unawaited, isUnwritten, partial } = depth < MOST_STEPS ? this.writes.find(reading) : {};
    const spared = partial && this.#writerOf(partial);
    const before: WriterStep[] = [
      ...(unawaited && (write || unawaited.fit === "other") ? [this.#stepOf(unawaited)] : []),
      ...(isUnwritten ? [{ partial: spared }] : []),
    ];
    if (!write) return { steps: before, value: reading.value };
    const { steps, value } = this.#through(write, reading, depth);
    const [own, ...earlier] = steps;
    // A kernel that only moves words may declare any type for them.
    const isMoved = own?.made === "copied" && own.source && reading.value;
    const written = isMoved ? {} : this.#asWritten(write, reading, value, depth);
    const step = {
      ...own,
      ...written,
      partial: isUnwritten ? undefined : spared,
    };
    const isConfirmed = write.fit === "same" || (value !== undefined && reading.value?.equals(value));
    return { steps: [...before, step, ...earlier], value: reading.value ?? value, isConfirmed };
  }

  /** A write's step, and those that led to it. `value` is what it wrote. */
  #through(write: Write, reading: TypedReading, depth: number): Trail {
    const { operation, store, flaw, value } = write;
    const step = { ...this.#stepOf(write), ...(store && flaw === "overrun" && overrunOf(store, reading)) };
    // The bug is found, and where the value came from says no more of it.
    if (flaw) return { steps: [step], value };
    if (store?.access.use.kind === "atomic") return { steps: [{ ...step, made: "counted" }] };
    const copied = operation.transfer && placeIn(operation.transfer, reading.address);
    if (copied && this.#isUpload(operation))
      return { steps: [{ ...step, count: operation.transfer?.rows ? undefined : copied.byte / reading.bytes }], value };
    const { from, rows } = operation.transfer ?? {};
    const making = store && makingOf(store);
    const source: Origin | undefined =
      copied && from
        ? {
            bytes: reading.bytes,
            dtype: reading.dtype,
            pointer: BigInt(from),
            address: BigInt(from) + BigInt(copied.row * (rows?.fromPitch ?? 0) + copied.byte),
          }
        : making?.source && this.#typed(making.source, reading);
    const isInPlace = source?.address === reading.address;
    // What a launch does in place is seen on its own output, where a clamp looks like a copy.
    const made = !making || (making.isCopy && !isInPlace) ? "copied" : "computed";
    const described = { ...step, made, scalars: making?.scalars.length ? making.scalars : undefined } as const;
    if (!source) return { steps: [described], value };

    const unchanged = this.writes.memoryOf(operation)(source.address, source.bytes);
    const passed = this.#isPlainCopy(write, source, reading)
      ? (value ?? reading.value)?.subarray(0, source.bytes)
      : undefined;
    const earlier = this.follow(
      { ...source, reader: operation, isReadFirst: isInPlace, value: unchanged ?? passed },
      depth + 1,
    );
    const known = earlier.value && { address: source.address, value: earlier.value };
    const result = value ?? (store ? known && this.writes.storedWith(write, reading, known) : known?.value);
    // Something on the way was not seen.
    if (result && reading.value && !result.equals(reading.value)) return { steps: [described] };
    const element = this.#elementAt(source, operation, earlier.value);
    // Of an untyped temporary the place is not known, but an integer is made of integers.
    if (making?.isInteger && reading.dtype?.kind === "int" && source.bytes >= 4)
      element.value ??= textOf(earlier.value, findDtype(`int${8 * source.bytes}`));
    const isKept = isInPlace && known && (result ?? reading.value)?.equals(known.value);
    const own: WriterStep = isKept ? { ...step, made: "kept" } : { ...described, source: element };
    return { steps: [own, ...earlier.steps], value: result };
  }

  /** A kernel that works in place reads the type that it writes. */
  #typed(source: Source, { address, bytes, dtype }: TypedReading): Source {
    return source.address === address && source.bytes === bytes ? { ...source, dtype: source.dtype ?? dtype } : source;
  }

  /** Whether the source must have held the bytes that were written, whatever the launch's other inputs were. */
  #isPlainCopy({ store }: Write, source: Origin, reading: Reading): boolean {
    if (!store) return true;
    const words = store.words.slice(0, Math.ceil(source.bytes / 4));
    return source.bytes <= reading.bytes && source.address !== reading.address && words.every(isMovedFromLoad);
  }

  #elementAt({ address, dtype: declared, pointer, name }: Origin, reader: Operation, value?: Buffer): Element {
    const region = this.record.regionAt(address, reader);
    const dtype = declared ?? findDtype(region?.buffer.dtype);
    const text = declared && textOf(value, declared);
    if (!dtype || !region) return { index: [], value: text };
    const { buffer, start } = region;
    const index =
      buffer.dtype === dtype.name ? indexAtOffset(buffer, Number(address - start) / dtype.bytes) : undefined;
    if (index) return { name: buffer.name ?? name, index, value: textOf(value, dtype) };
    const position = Number(address - (pointer ?? start)) / dtype.bytes;
    const isPlaced =
      Number.isInteger(position) && position >= 0 && (pointer !== undefined || region.bounds !== "allocation");
    return isPlaced ? { name, index: [position], value: text } : { index: [], value: text };
  }

  /** What was written, if that is more than the element's own value. */
  #asWritten(
    write: Write,
    reading: TypedReading,
    value: Buffer | undefined,
    depth: number,
  ): Pick<WriterStep, "dtype" | "value"> {
    const { store, flaw, fit } = write;
    const own = store && dtypeAt(store.context, pointerOf(store.context, store.access, store.lane));
    const written = value ?? (fit === "other" ? undefined : reading.value);
    // Bytes are how untyped memory is passed.
    if (own && own.bytes > 1 && reading.dtype && !isSameKind(own, reading.dtype))
      return { dtype: own.name, value: textOf(written, own) };
    // A counter has moved on from what it was given.
    const isOther = flaw === "replaced" || (depth === 0 && !reading.value);
    return isOther ? { value: textOf(value, reading.dtype) } : {};
  }

  #isUpload(operation: Operation): boolean {
    const { fromHost, from } = operation.transfer ?? {};
    const origin = from === undefined ? undefined : this.history.originOf(BigInt(from), operation);
    const isPageable = from !== undefined && this.record.regionAt(BigInt(from), operation)?.buffer.state === "host";
    return fromHost === true || origin?.isPinned === true || isPageable;
  }

  #writerOf(operation: Operation): Writer {
    const { transfer, symbol, stack } = operation;
    if (!transfer) return { kind: "kernel", name: functionName(symbol), stack };
    if (transfer.kind === "fill") return { kind: "fill", name: "memset", stack };
    return { kind: "copy", name: COPY_NAMES[this.#isUpload(operation) ? "fromHost" : "onDevice"], stack };
  }

  #stepOf({ operation, kernel, store, flaw }: Write): WriterStep {
    const [at] = splitAtUser((store && kernel?.code.framesAt(BigInt(store.access.step.pc))) ?? []).own;
    const inGraph = operation.inGraph || undefined;
    return { writer: this.#writerOf(operation), inGraph, at: at?.file ? at : undefined, flaw };
  }
}

/** By plain moves alone. A select, a minimum or a branch may have gone another way with the data that the GPU had. */
function isMovedFromLoad({ value: { origin }, lane }: Store["words"][number]): boolean {
  if (origin.kind === "merged")
    return isMovedFromLoad({ value: (origin.lanes >>> lane) & 1 ? origin.fresh : origin.stale, lane });
  const [input] = origin.kind === "computed" && origin.step.instruction.name === "MOV" ? origin.inputs : [];
  return origin.kind === "loaded" || (input !== undefined && isMovedFromLoad({ value: input, lane }));
}

function overrunOf(
  { context, access, lane }: Store,
  { address }: Reading,
): Pick<WriterStep, "buffer" | "bytes" | "flaw"> {
  const pointer = pointerOf(context, access, lane);
  if (!pointer?.region || covers(pointer.region, address)) return { flaw: undefined };
  const { start } = pointer.region;
  return {
    buffer: { name: pointer.field === 0 ? nameOf(context, pointer).name : pointer.region.buffer.name },
    bytes: Number(address - (address < start ? start : endOf(pointer.region))),
  };
}
