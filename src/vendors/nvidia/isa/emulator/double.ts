/** What the double-precision instructions and the conversions between floats compute. A NaN result is left unknown. */
import type { Instruction } from "../instruction.js";
import { floatComparison, floatOf, integerConversion, integerRounder, integerType } from "./float.js";
import { extended, type Operation, type Words } from "./operation.js";
import { TAINT } from "./value.js";

type Reader = (x: Words) => number;

const scratch = new DataView(new ArrayBuffer(8));

function doubleOf(low: number, high: number): number {
  scratch.setInt32(0, high);
  scratch.setInt32(4, low);
  return scratch.getFloat64(0);
}

function withSigns({ inputs }: Instruction, at: number, read: Reader): Reader {
  const { absolute, negate } = inputs[at] ?? {};
  return (x) => (negate ? -1 : 1) * (absolute ? Math.abs(read(x)) : read(x));
}

function input(instruction: Instruction, at: number, rest = at + 1): Reader {
  const [low, high] = instruction.inputs[at]?.kind === "immediate" ? [rest, at] : [at, rest];
  return withSigns(instruction, at, (x) => doubleOf(x[low] ?? 0, x[high] ?? 0));
}

function giving(bits: 32 | 64, compute: Reader): Operation {
  return {
    covers: (x) => !Number.isNaN(compute(x)),
    run(x, out) {
      const result = compute(x);
      if (bits === 32) scratch.setFloat32(4, result);
      else scratch.setFloat64(0, result);
      out[0] = scratch.getInt32(4);
      out[1] = scratch.getInt32(0);
    },
  };
}

/** The rounding error of `a + b`. */
function sumError(a: number, b: number): number {
  const sum = a + b;
  return a - (sum - (sum - a)) + (b - (sum - a));
}

const upperHalf = (value: number): number => value * (2 ** 27 + 1) - (value * (2 ** 27 + 1) - value);
const isModerate = (value: number): boolean => value === 0 || (Math.abs(value) > 1e-100 && Math.abs(value) < 1e100);

/** Rounded once, by way of Dekker's exact product and a sum that is rounded to odd. */
function fusedMultiplyAdd(a: number, b: number, c: number): number {
  if (!isModerate(a) || !isModerate(b) || !isModerate(c)) return Number.NaN;
  const [product, upperA, upperB] = [a * b, upperHalf(a), upperHalf(b)];
  const [lowerA, lowerB] = [a - upperA, b - upperB];
  const productError = upperA * upperB - product + upperA * lowerB + lowerA * upperB + lowerA * lowerB;
  if (productError === 0) return product + c;
  const rest = sumError(product, c);
  const [tail, lost] = [rest + productError, sumError(rest, productError)];
  scratch.setFloat64(0, tail);
  const bits = scratch.getBigUint64(0);
  if (lost !== 0 && bits % 2n === 0n) scratch.setBigUint64(0, bits + (lost > 0 === tail > 0 ? 1n : -1n));
  return product + c + scratch.getFloat64(0);
}

function halfOf(bits: number): number {
  const [exponent, fraction] = [(bits >> 10) & 31, bits & 1023];
  const size = exponent === 0 ? fraction * 2 ** -24 : (1024 + fraction) * 2 ** (exponent - 25);
  return exponent === 31 ? Number.NaN : bits & 0x8000 ? -size : size;
}

function fromInteger(instruction: Instruction): Operation {
  const { signed, bits } = integerType(instruction);
  const top = (word: number): number => extended(word, bits, signed);
  return giving(64, (x) => (bits === 64 ? top(x[1]) * 2 ** 32 + (x[0] >>> 0) : top(x[0])));
}

/** The high word of a reciprocal, which starts a division. */
function roughReciprocal(instruction: Instruction): Operation {
  const a = withSigns(instruction, 0, (x) => doubleOf(0, x[0]));
  return {
    covers: (x) => a(x) !== 0 && isModerate(a(x)),
    run(x, out) {
      scratch.setFloat64(0, 1 / a(x));
      out[0] = scratch.getInt32(0);
    },
    taint: () => TAINT.approximate,
  };
}

const binary =
  (combine: (a: number, b: number) => number) =>
  (instruction: Instruction): Operation => {
    const [a, b] = [input(instruction, 0), input(instruction, 2)];
    return giving(64, (x) => combine(a(x), b(x)));
  };

export const DOUBLE_OPERATIONS: Record<string, (instruction: Instruction) => Operation> = {
  DADD: binary((a, b) => a + b),
  DMUL: binary((a, b) => a * b),
  DFMA: (instruction) => {
    const [a, b, c] = [input(instruction, 0), input(instruction, 2), input(instruction, 4)];
    return giving(64, (x) => fusedMultiplyAdd(a(x), b(x), c(x)));
  },
  DSETP: (instruction) => floatComparison(instruction, input(instruction, 0, 3), input(instruction, 1, 4)),
  F2I: (instruction) => integerConversion(instruction, input(instruction, 0)),
  I2F: fromInteger,
  F2F: (instruction) =>
    instruction.modifiers[0] === "F32"
      ? giving(32, input(instruction, 0))
      : giving(
          64,
          withSigns(instruction, 0, (x) => floatOf(x[0])),
        ),
  FRND: (instruction) => {
    const [round, a] = [integerRounder(instruction), input(instruction, 0)];
    return giving(64, (x) => round(a(x)));
  },
  HADD2: ({ modifiers }) => giving(32, (x) => halfOf(modifiers.includes("H1") ? x[0] >> 16 : x[0])),
  MUFU: roughReciprocal,
};
