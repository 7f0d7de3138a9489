/** What the single-precision instructions compute, bit for bit but for the reciprocal. */
import { COMPARISONS } from "../decode/float.js";
import type { Instruction } from "../instruction.js";
import { comparison, extended, ignoresOtherSide, isSet, type Operation, single, type Words } from "./operation.js";
import { TAINT } from "./value.js";

const scratch = new DataView(new ArrayBuffer(4));
const CANONICAL_NAN = 0x7fffffff;
const EXPONENT = 0x7f800000;
const SIGN = 1 << 31;

export function floatOf(word: number): number {
  scratch.setInt32(0, word);
  return scratch.getFloat32(0);
}

function wordOf(float: number): number {
  scratch.setFloat32(0, float);
  return Number.isNaN(float) ? CANONICAL_NAN : scratch.getInt32(0);
}

const flushed = (word: number): number => (word & EXPONENT ? word : word & SIGN);

function inputWord({ inputs, modifiers }: Instruction, at: 0 | 1 | 2): (x: Words) => number {
  const [keep, flip] = [inputs[at]?.absolute ? ~SIGN : -1, inputs[at]?.negate ? SIGN : 0];
  const flushes = modifiers.includes("FTZ");
  return (x) => ((flushes ? flushed(x[at]) : x[at]) & keep) ^ flip;
}

function input(instruction: Instruction, at: 0 | 1 | 2): (x: Words) => number {
  const word = inputWord(instruction, at);
  return (x) => floatOf(word(x));
}

/** Rounds `value + error` to a float's word, where `error` is what did not fit the double. */
function rounder({ modifiers }: Instruction): (value: number, error?: number) => number {
  const mode = modifiers.find((modifier) => /^R[MPZ]$/.test(modifier));
  return (value, error = 0) => {
    const [nearest, word] = [Math.fround(value), wordOf(value)];
    const excess = Math.sign(value - nearest || error);
    if (!excess || !Number.isFinite(value)) return word;
    const neighbour = word + (excess > 0 === word >= 0 ? 1 : -1);
    if (mode) return excess === (mode === "RP" ? 1 : mode === "RM" ? -1 : -Math.sign(value)) ? neighbour : word;
    const isTie = value - nearest === floatOf(neighbour) - value;
    return isTie && Math.sign(error) === excess ? neighbour : word;
  };
}

/** `product` must be exact in a double, as that of two floats is. */
function arithmetic(instruction: Instruction, product: (x: Words) => number, addend?: (x: Words) => number): Operation {
  const round = rounder(instruction);
  const [flushes, saturates, down] = ["FTZ", "SAT", "RM"].map((modifier) => instruction.modifiers.includes(modifier));
  return single((x) => {
    const [a, b] = [product(x), addend ? addend(x) : -0];
    const sum = addend && down ? -(-a - b) : a + b;
    const word = round(sum, a - (sum - (sum - a)) + (b - (sum - a)));
    if (saturates) return wordOf(Math.min(Math.max(floatOf(word) || 0, 0), 1));
    return flushes ? flushed(word) : word;
  });
}

function product(instruction: Instruction): (x: Words) => number {
  const [a, b] = [input(instruction, 0), input(instruction, 1)];
  return (x) => a(x) * b(x);
}

export function integerRounder({ modifiers }: Instruction): (value: number) => number {
  if (modifiers.includes("FLOOR")) return Math.floor;
  if (modifiers.includes("CEIL")) return Math.ceil;
  if (modifiers.includes("TRUNC")) return Math.trunc;
  return (value) => (Math.abs(value % 1) === 0.5 ? 2 * Math.round(value / 2) : Math.round(value));
}

export function integerType({ modifiers }: Instruction): { signed: boolean; bits: number } {
  const type = modifiers.find((modifier) => /^[SU]\d+$/.test(modifier)) ?? "S32";
  return { signed: type.startsWith("S"), bits: Number(type.slice(1)) };
}

function toFloat(instruction: Instruction): Operation {
  const [{ signed, bits }, round] = [integerType(instruction), rounder(instruction)];
  if (bits <= 32) return single(([word]) => round(extended(word, bits, signed)));
  return single((x) => {
    const [high, low] = [(signed ? x[1] : x[1] >>> 0) * 2 ** 32, x[0] >>> 0];
    return round(high + low, low - (high + low - high));
  });
}

export function integerConversion(instruction: Instruction, a: (x: Words) => number): Operation {
  const [{ signed, bits }, round] = [integerType(instruction), integerRounder(instruction)];
  const [least, limit] = signed ? [-(2 ** (bits - 1)), 2 ** (bits - 1)] : [0, 2 ** bits];
  const nanIsZero = instruction.modifiers.includes("NTZ");
  return {
    run(x, out) {
      const whole = Math.max(round(a(x)) || 0, least);
      out[0] = whole >= limit ? (signed && bits === 32 ? ~SIGN : -1) : whole | 0;
      out[1] = whole >= limit ? (signed ? ~SIGN : -1) : Math.floor(whole / 2 ** 32) | 0;
    },
    covers: (x) => nanIsZero || !Number.isNaN(a(x)),
  };
}

export function floatComparison(instruction: Instruction, a: (x: Words) => number, b: (x: Words) => number): Operation {
  // The comparison's code has one bit each for less, equal, greater and unordered.
  const accepted = COMPARISONS.indexOf(instruction.modifiers[0] ?? "");
  return comparison(instruction.modifiers, (x) =>
    isSet(accepted, a(x) < b(x) ? 0 : a(x) === b(x) ? 1 : a(x) > b(x) ? 2 : 3),
  );
}

function minMax(instruction: Instruction): Operation {
  const [a, b, keepsNan] = [input(instruction, 0), input(instruction, 1), instruction.modifiers.includes("NAN")];
  return single((x) => {
    const [left, right] = [a(x), b(x)];
    if (!keepsNan && Number.isNaN(left)) return wordOf(right);
    if (!keepsNan && Number.isNaN(right)) return wordOf(left);
    return wordOf(x[2] ? Math.min(left, right) : Math.max(left, right));
  });
}

/** An integer division starts from its divisor rounded up, and then corrects whatever the reciprocal got wrong. */
const startsDivision = (source?: Instruction): boolean => source?.name === "I2F" && source.modifiers.includes("RP");

function reciprocal(instruction: Instruction): Operation {
  const a = inputWord(instruction, 0);
  return {
    ...single((x) => flushed(wordOf(1 / floatOf(flushed(a(x)))))),
    taint: (source) => (startsDivision(source) ? TAINT.dividing : TAINT.approximate),
  };
}

/** FCHK sends a division down the slow path. Its limits are not documented, but ordinary numbers are far from them. */
const isOrdinary = (word: number): boolean => Math.abs(((word & EXPONENT) >> 23) - 127) < 40;

export const FLOAT_OPERATIONS: Record<string, (instruction: Instruction) => Operation> = {
  FADD: (instruction) => arithmetic(instruction, input(instruction, 0), input(instruction, 1)),
  FMUL: (instruction) => arithmetic(instruction, product(instruction)),
  FFMA: (instruction) => arithmetic(instruction, product(instruction), input(instruction, 2)),
  FSEL: (instruction) => {
    const [a, b] = [inputWord(instruction, 0), inputWord(instruction, 1)];
    return { ...single((x) => (x[2] ? a(x) : b(x))), ignores: ignoresOtherSide };
  },
  FMNMX: minMax,
  FSETP: (instruction) => floatComparison(instruction, input(instruction, 0), input(instruction, 1)),
  FRND: (instruction) => {
    const [round, a] = [integerRounder(instruction), input(instruction, 0)];
    return single((x) => wordOf(round(a(x))));
  },
  FCHK: () => ({
    ...single(() => 0),
    covers: (x) => (isOrdinary(x[0]) || x[0] === 0) && isOrdinary(x[1]),
    taint: () => TAINT.approximate,
  }),
  I2F: toFloat,
  I2FP: toFloat,
  F2I: (instruction) => integerConversion(instruction, input(instruction, 0)),
  MUFU: reciprocal,
};
