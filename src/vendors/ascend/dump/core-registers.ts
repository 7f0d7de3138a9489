/** The registers of a core file, by the ids that the runtime's `register_config.cpp` gives them. */
import { hex } from "../../../util/units.js";
import type { CoreDump, StalledCore } from "./core.js";
import { bitsOf, type CoreError, classicBits } from "./errors/decode.js";
import type { CoreUnit } from "./errors/meaning.js";

/** The low and high halves of a 64-bit word. */
type Pair = [low: number, high?: number];

const PC = 64n;
const GENERAL_REGISTERS = 32n;
const A2_ERROR_WORDS: Pair[] = [
  [0x700, 0x704],
  [0x760, 0x764],
  [0x780, 0x790],
];
/** Each 32-bit error register, and the number of its first bit. */
const ERROR_REGISTERS_950 = [
  [0x8700, 0],
  [0x8704, 32],
  [0x6700, 64],
  [0x6708, 64],
  [0xa700, 128],
  [0xa704, 160],
  [0x4700, 192],
  [0x5700, 256],
  [0x5704, 288],
  [0x7700, 320],
  [0x7708, 352],
] as const;
const INFO_WORDS: Record<NonNullable<CoreDump["family"]>, Partial<Record<CoreUnit, Pair>>> = {
  a2: {
    biu: [0x710, 0x714],
    ccu: [0x718, 0x71c],
    cube: [0x720],
    ifu: [0x728, 0x72c],
    mte: [0x730, 0x734],
    vec: [0x738, 0x73c],
    fixp: [0x78c, 0x7c8],
  },
  950: {
    sc: [0x4730, 0x4734],
    ccu: [0x5730, 0x5734],
    mte: [0x6718, 0x671c],
    vec: [0x7730, 0x7734],
    cube: [0x8730, 0x8734],
    l1: [0xa718, 0xa71c],
  },
};
const BANKS = new Map([
  [256n, "vec"],
  [257n, "va"],
  [515n, "mte"],
  [768n, "cube"],
]);

/**
 * On the 950 every stalled core starts with its error registers as they were read later, which say nothing of the
 * fault. Those saved at the error come after the debug registers, whose ids are far larger.
 */
function savedOn950({ lastRegisters }: StalledCore): Map<bigint, bigint> {
  return new Map(lastRegisters.slice(lastRegisters.findLastIndex(([id]) => id > 0xffffn) + 1));
}

/** Undefined for a core that was only stalled: the runtime saves error registers for those that failed. */
export function errorOfCore(core: StalledCore, family: CoreDump["family"]): CoreError | undefined {
  if (!family) return undefined;
  const { kind, id } = core;
  const registers = family === "950" ? savedOn950(core) : core.readRegisters();
  const half = (register?: number) => BigInt.asUintN(32, (register && registers.get(BigInt(register))) || 0n);
  const word = ([low, high]: Pair) => half(low) | (half(high) << 32n);
  const errorRegisters = family === "950" ? ERROR_REGISTERS_950 : A2_ERROR_WORDS;
  if (!errorRegisters.some(([register]) => registers.has(BigInt(register)))) return undefined;
  const info = Object.fromEntries(Object.entries(INFO_WORDS[family]).map(([unit, pair]) => [unit, word(pair)]));
  if (family === "950") {
    const bits = [...new Set(ERROR_REGISTERS_950.flatMap(([register, base]) => bitsOf(half(register), base)))];
    return { family, kind, id, info, bits, code: `(${bits.join(", ") || 0})` };
  }
  const words = A2_ERROR_WORDS.map(word);
  const code = `(${words.map((value) => (value ? hex(value) : "0")).join(", ")})`;
  return { family, kind, id, info, bits: classicBits(words), code, current: registers.get(PC) };
}

export function registerName(id: bigint, family: CoreDump["family"]): string {
  if (family !== "a2") return hex(id);
  if (id === PC) return "pc";
  if (id < GENERAL_REGISTERS) return `x${id}`;
  const bank = BANKS.get(id >> 48n);
  return bank ? `${bank}${BigInt.asUintN(48, id)}` : hex(id);
}
