/** The `*.core` of the detail level: an ELF file of sections alone, one for each piece of memory or set of registers. */
import { type ByteSource, headOf, holds, wordsIn } from "../../../formats/bytes.js";
import { Elf, type Section, stringAt } from "../../../formats/elf/elf.js";
import { isShape } from "../../../formats/tensor/tensor.js";
import { InputError } from "../../../util/errors.js";
import { plural } from "../../../util/units.js";
import { ROLE_OF_KIND } from "./enums.js";
import type { TensorArgument } from "./fault.js";

const USER_SECTIONS = 0x80000000;
const Type = { registers: 3, device: 4, globalTable: 5, localTable: 6, image: 7, object: 8, json: 9, kernel: 10 };
const Kind = { lastTensor: 12, arguments: 101, stack: 102, image: 103 };
const BUFFER_NAMES: Record<number, string> = {
  1: "L0A",
  2: "L0B",
  3: "L0C",
  4: "UB",
  5: "L1",
  10: "dcache",
  11: "icache",
};
/** By the runtime's number for the chip. 16 has the 950's layout, and one more error register. */
const FAMILIES: Record<number, CoreDump["family"]> = { 5: "a2", 15: "950", 16: "950" };
const MAX_ROWS = 4096;
/** A vector core of the 950 has 6,318. */
const MAX_REGISTERS = 1 << 14;
const MAX_SAVED_REGISTERS = 64;
const MAX_ROW_BYTES = 1024;
const MAX_SECTIONS = 1 << 16;
const MAX_CORES = 256;
const MAX_BUFFERS_OF_CORE = 64;

// Offsets in the rows of each table, and the least size of a row. A stack has its core where a tensor has its rank.
const GlobalRow = { address: 0, size: 8, section: 16, kind: 20, rank: 24, core: 24, shape: 32, bytes: 232 };
const LocalRow = { section: 8, buffer: 16, bytes: 24 };
const RegisterRow = { id: 0, invalid: 8, size: 15, value: 16, bytes: 32 };
const DeviceRow = { id: 32, chip: 36, bytes: 40 };

export interface StalledCore {
  kind: "cube" | "vector";
  id: number;
  /** The valid registers, by id. */
  readRegisters(): Map<bigint, bigint>;
  /** The last of them, in order. Those that were saved at the core's error end the list. */
  lastRegisters: [id: bigint, value: bigint][];
  /** Its on-chip buffers and caches, and its stack. */
  buffers: { name: string; data: ByteSource }[];
}

export interface CoreDump {
  /** Absent for a chip that is not known, whose registers cannot be decoded. */
  family?: "a2" | "950";
  device?: number;
  kernel?: string;
  arguments: bigint[];
  operands: TensorArgument[];
  cores: StalledCore[];
  /** Where the kernel image was on the device. */
  imageAddress?: bigint;
  /** The image as loaded, and the object file that it came from. */
  objects: ByteSource[];
  json?: ByteSource;
  notes: string[];
}

export function wordsOf(source: ByteSource, most = MAX_ROWS): bigint[] {
  return wordsIn(headOf(source, 8 * most));
}

class CoreFile {
  readonly #elf: Elf;
  readonly #sections: Section[];
  readonly #names: ByteSource;
  readonly lost = new Set<number>();

  constructor(source: ByteSource) {
    this.#elf = new Elf(source);
    if (this.#elf.sectionCount === 0) {
      throw new InputError(
        `${source.name} is an Ascend core that was cut short: its table of contents, at the end, is lost`,
      );
    }
    if (this.#elf.sectionCount > MAX_SECTIONS) {
      throw new InputError(`${source.name} is damaged: it has over ${MAX_SECTIONS} sections`);
    }
    this.#sections = [...this.#elf.sections()];
    this.#names = this.#elf.strings(this.#elf.header.namesIndex);
  }

  ofType(type: number): Section[] {
    return this.#sections.filter((section) => section.type === USER_SECTIONS + type);
  }

  data(index: number | undefined): ByteSource | undefined {
    const section = index ? this.#sections[index] : undefined;
    if (!section) return undefined;
    if (holds(this.#elf.source, section.offset, section.size)) return this.#elf.contents(section);
    this.lost.add(section.index);
    return undefined;
  }

  first(type: number): ByteSource | undefined {
    return this.data(this.ofType(type)[0]?.index);
  }

  /** The first `most` rows, or with a negative number the last. */
  rows(section: Section, leastSize: number, most = MAX_ROWS): Buffer[] {
    const [data, size] = [this.data(section.index), section.entrySize || leastSize];
    if (!data || size < leastSize || size > MAX_ROW_BYTES) return [];
    const count = Math.floor(data.size / size);
    const length = Math.min(count, Math.abs(most));
    const bytes = data.read(most < 0 ? (count - length) * size : 0, length * size);
    return Array.from({ length }, (_, at) => bytes.subarray(at * size, (at + 1) * size));
  }

  /** The number at the end of a name such as ".ascend.regs.25". */
  coreNumber(section: Section): number | undefined {
    const digits = /\.(\d{1,3})$/.exec(stringAt(this.#names, section.nameOffset))?.[1];
    return digits ? Number(digits) : undefined;
  }
}

interface CoreRegion extends TensorArgument {
  kind: number;
  /** The core that it belongs to, if it is a stack. */
  core: number;
}

function regionOf(row: Buffer, file: CoreFile): CoreRegion {
  // The top bit of the size marks memory that could not be read.
  const size = row.readBigUInt64LE(GlobalRow.size);
  const kind = row.readUInt16LE(GlobalRow.kind);
  const rank = row.readUInt32LE(GlobalRow.rank);
  const ranked = rank > 0 && GlobalRow.shape + 8 * rank <= row.length;
  const shape = ranked
    ? Array.from({ length: rank }, (_, axis) => Number(row.readBigUInt64LE(GlobalRow.shape + 8 * axis)))
    : undefined;
  const bytes = Number(BigInt.asUintN(63, size));
  return {
    kind,
    core: row.readUInt16LE(GlobalRow.core),
    role: ROLE_OF_KIND[kind],
    address: row.readBigUInt64LE(GlobalRow.address),
    bytes: Number.isSafeInteger(bytes) ? bytes : undefined,
    shape: isShape(shape) ? shape : undefined,
    ...(size >> 63n ? { unreadable: true } : { data: file.data(row.readUInt32LE(GlobalRow.section)) }),
  };
}

function registerOf(row: Buffer): [bigint, bigint][] {
  const bytes = Buffer.from(row.subarray(RegisterRow.value, RegisterRow.value + row.readUInt8(RegisterRow.size)));
  const valid = row.readUInt8(RegisterRow.invalid) === 0 && bytes.length > 0;
  return valid ? [[row.readBigUInt64LE(RegisterRow.id), BigInt(`0x${bytes.reverse().toString("hex")}`)]] : [];
}

function coresOf(file: CoreFile, regions: CoreRegion[], family: CoreDump["family"]): StalledCore[] {
  // Vector cores are numbered after all the cube cores that the family can have.
  const firstVector = family === "a2" ? 25 : 36;
  const cores = new Map<number, StalledCore>();
  const coreOf = (section: Section) => {
    const number = file.coreNumber(section);
    if (number === undefined) return undefined;
    const core: StalledCore = cores.get(number) ?? {
      ...(number < firstVector
        ? { kind: "cube" as const, id: number }
        : { kind: "vector" as const, id: number - firstVector }),
      readRegisters: () => new Map(),
      lastRegisters: [],
      buffers: regions.flatMap(({ kind, core, data }) =>
        kind === Kind.stack && core === number && data ? { name: "stack", data } : [],
      ),
    };
    cores.set(number, core);
    return core;
  };
  for (const section of file.ofType(Type.registers).slice(0, MAX_CORES)) {
    const core = coreOf(section);
    if (!core) continue;
    const last = (count: number) => file.rows(section, RegisterRow.bytes, -count).flatMap(registerOf);
    core.readRegisters = () => new Map(last(MAX_REGISTERS));
    core.lastRegisters = last(MAX_SAVED_REGISTERS);
  }
  for (const section of file.ofType(Type.localTable).slice(0, MAX_CORES)) {
    const core = coreOf(section);
    for (const row of file.rows(section, LocalRow.bytes).slice(0, MAX_BUFFERS_OF_CORE)) {
      const data = file.data(row.readUInt32LE(LocalRow.section));
      if (data) core?.buffers.push({ name: BUFFER_NAMES[row.readUInt32LE(LocalRow.buffer)] ?? "buffer", data });
    }
  }
  return [...cores.values()];
}

function kernelNameOf(data: ByteSource | undefined): string | undefined {
  const bytes = data && headOf(data, 1 << 16);
  return bytes && bytes.length > 4 ? bytes.toString("utf8", 4, 4 + bytes.readUInt32LE(0)) : undefined;
}

export function readCore(source: ByteSource): CoreDump {
  const file = new CoreFile(source);
  const table = file.first(Type.device);
  const device = table && table.size >= DeviceRow.bytes ? table.read(0, DeviceRow.bytes) : undefined;
  const chip = device?.readUInt32LE(DeviceRow.chip);
  const family = chip === undefined ? undefined : FAMILIES[chip];
  const regions = file
    .ofType(Type.globalTable)
    .slice(0, 1)
    .flatMap((section) => file.rows(section, GlobalRow.bytes))
    .map((row) => regionOf(row, file));
  const ofKind = (wanted: number) => regions.find(({ kind }) => kind === wanted);
  const argumentBlock = ofKind(Kind.arguments)?.data;
  return {
    family,
    device: device?.readUInt32LE(DeviceRow.id),
    kernel: kernelNameOf(file.first(Type.kernel)),
    arguments: argumentBlock ? wordsOf(argumentBlock) : [],
    operands: regions.filter(({ kind }) => kind <= Kind.lastTensor).map(({ kind: _, core: __, ...operand }) => operand),
    cores: coresOf(file, regions, family),
    imageAddress: ofKind(Kind.image)?.address,
    objects: [file.first(Type.image), file.first(Type.object)].flatMap((object) => object ?? []),
    json: file.first(Type.json),
    notes: [
      file.lost.size > 0 &&
        `${source.name} is damaged: ${plural(file.lost.size, "section lies", "sections lie")} outside it.`,
      !family &&
        `${source.name} names no chip that is known, so its error registers were not decoded. Give the plog too.`,
    ].filter((note) => note !== false),
  };
}
