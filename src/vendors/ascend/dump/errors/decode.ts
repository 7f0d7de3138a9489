/** What a core's error registers say. */
import { hex } from "../../../../util/units.js";
import { BITS_950 } from "./bits-950.js";
import { CLASSIC_BITS } from "./classic-bits.js";
import { type BitMeaning, type CoreUnit, control, type ErrorKind } from "./meaning.js";

/** `legacy` is the 310, 310P and first 910; `a2` is the Atlas A2, A3 and 200I/500 A2. */
export type Family = "legacy" | "a2" | "950";

/** One core at the moment of its error, from a log or a core file. */
export interface CoreError {
  family: Family;
  kind?: "cube" | "vector";
  id?: number;
  chip?: number;
  die?: number;
  /** Counts the device's error reports. */
  serial?: number;
  bits: number[];
  /** The error words as the log prints them. */
  code?: string;
  /** The runtime's own words for them. */
  text?: string;
  /** The kernel's entry. */
  start?: bigint;
  /** Where the core had got to, which is seldom the instruction that failed. */
  current?: bigint;
  info: Partial<Record<CoreUnit, bigint>>;
  block?: number;
}

export interface BitError extends BitMeaning {
  bit: number;
  unit?: CoreUnit;
}

const field = (word: bigint, low: number, width: number) => BigInt.asUintN(width, word >> BigInt(low));

export function bitsOf(word: bigint, base: number): number[] {
  return Array.from({ length: 64 }, (_, at) => at).flatMap((at) => (field(word, at, 1) ? base + at : []));
}

/** From the three 64-bit error words. The last holds two registers, of which the first has only 17 bits. */
export function classicBits([first = 0n, second = 0n, third = 0n]: bigint[]): number[] {
  return [
    ...bitsOf(first, 0),
    ...bitsOf(second, 64),
    ...bitsOf(field(third, 0, 17), 128),
    ...bitsOf(third >> 32n, 145),
  ];
}

const BUS_ERROR_BIT = 23;
const BUS_ERRORS: Record<number, string> = {
  0: "a read of poisoned data",
  1: "a read outside the L2 buffer",
  2: "a bus error on a read",
  3: "a read of an unmapped address",
  5: "a write outside the L2 buffer",
  6: "a bus error on a write",
  7: "a write to an unmapped address",
};

/** The copy engine's info register tells a failed read from a failed write. */
function withDirection(error: BitError, { family, info }: CoreError): BitError {
  if (family === "950" || error.bit !== BUS_ERROR_BIT || !info.mte) return error;
  const type = Number(field(info.mte, 24, 3));
  if (type === 0 || !BUS_ERRORS[type]) return error;
  const access = type < 4 ? "read" : "write";
  return { ...error, access, text: `${access === "read" ? "read from" : "wrote to"} a bad address in global memory` };
}

/** Huawei's documents and forums know the copy engine only as MTE. */
export function searchableText({ text, unit }: BitError): string {
  if (unit !== "mte") return text;
  return /\bcopy(?: engine's .*)?$/.test(text)
    ? `${text} (MTE)`
    : `${text.replace(/,$/, "")}, in the copy engine (MTE)`;
}

/** The errors of a core, the one that explains the others first. */
export function errorsOf(core: CoreError): BitError[] {
  const units = Object.entries(core.family === "950" ? BITS_950 : CLASSIC_BITS) as [
    CoreUnit,
    Record<number, BitMeaning>,
  ][];
  const errors = core.bits.map((bit): BitError => {
    const [unit, meanings] = units.find(([, known]) => bit in known) ?? [];
    const meaning = meanings?.[bit] ?? control(`set error bit ${bit}, which is not known`);
    return withDirection({ bit, unit, ...meaning }, core);
  });
  const rank = ({ trouble }: BitError) => (trouble === "hardware" ? 0 : trouble === "control" ? 2 : 1);
  return errors.sort((a, b) => rank(a) - rank(b));
}

/** Bits of an info register, and where they belong in an address. */
type BitField = [from: number, width: number, to: number];

const placed = (word: bigint, [from, width, to]: BitField) => field(word, from, width) << BigInt(to);

const LOW_BYTE: BitField = [0, 8, 2];
const PC_FIELDS: Record<Family, Partial<Record<CoreUnit, BitField[]>>> = {
  legacy: { vec: [LOW_BYTE], mte: [LOW_BYTE], cube: [LOW_BYTE] },
  a2: {
    vec: [LOW_BYTE, [32, 8, 10]],
    mte: [LOW_BYTE, [32, 8, 10]],
    fixp: [LOW_BYTE, [32, 8, 10]],
    ccu: [LOW_BYTE, [23, 8, 10]],
    cube: [LOW_BYTE, [24, 8, 10]],
  },
  950: { ccu: [[0, 16, 2]], mte: [[0, 16, 2]], cube: [[32, 16, 2]], l1: [[32, 16, 2]], vec: [[32, 32, 0]] },
};

/**
 * The address of the instruction that failed. The units run behind the scalar unit, so the one that failed keeps the
 * low bits of its own PC; the high ones are those that put it nearest to the logged PC.
 */
export function rebuiltPc(core: CoreError): bigint | undefined {
  const unit = errorsOf(core)[0]?.unit;
  const [info, fields] = [unit && core.info[unit], unit && PC_FIELDS[core.family][unit]];
  if (core.current === undefined || !info || !fields) return undefined;
  const width = Math.max(...fields.map(([, size, to]) => size + to));
  const low = fields.reduce((sum, each) => sum | placed(info, each), 0n);
  const pc = core.current + BigInt.asIntN(width, low - core.current);
  return pc >= (core.start ?? 0n) ? pc : undefined;
}

/** Where an info register keeps the address that failed, as msaicerr reads it. */
const ADDRESS_FIELDS: Partial<Record<CoreUnit, BitField>> = {
  mte: [8, 15, 5],
  vec: [16, 13, 5],
  cube: [8, 9, 9],
  ccu: [8, 15, 3],
  ifu: [2, 46, 2],
  biu: [0, 25, 0],
};
const HAS_ADDRESS = new Set<ErrorKind>([
  "global-address",
  "on-chip-address",
  "code-address",
  "collision",
  "alignment",
  "hardware",
]);

/** The fields of the failing unit's info register, but for the PC. Their layout on the 950 is not published. */
export function infoDetails({ bit, unit, trouble }: BitError, { family, info }: CoreError): string[] {
  const word = unit && info[unit];
  if (!unit || !word || family === "950") return [];
  const place = ADDRESS_FIELDS[unit];
  const address = place && HAS_ADDRESS.has(trouble) && placed(word, place);
  const type = Number(field(word, unit === "ifu" ? 48 : 24, 3));
  return [
    (bit === BUS_ERROR_BIT || unit === "ifu") && BUS_ERRORS[type],
    bit !== BUS_ERROR_BIT && unit === "mte" && type > 0 && `type ${type}`,
    address && `${unit === "ifu" ? "code" : "on-chip"} address near ${hex(address)}`,
    unit === "vec" && `repeat ${field(word, 8, 8)}`,
  ].filter((detail) => typeof detail === "string");
}
