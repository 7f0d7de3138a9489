import type { FloatFormat } from "../../formats/tensor/dtype.js";

const double = new Float64Array(1);
const doubleWords = new Uint32Array(double.buffer);
const DOUBLE_BIAS = 1023;

/** Counts the floats of one format that lie between two numbers. */
export class UlpScale {
  readonly perBinade: number;
  readonly #lowest: number;
  readonly #steps: Float64Array;

  constructor({ mantissaBits, minExponent }: FloatFormat) {
    this.perBinade = 2 ** mantissaBits;
    this.#lowest = minExponent + DOUBLE_BIAS;
    this.#steps = new Float64Array(2048).map((_, binade) => 2 ** (binade - DOUBLE_BIAS) / this.perBinade);
  }

  #binadeOf(magnitude: number): number {
    double[0] = magnitude;
    return Math.max((doubleWords[1] as number) >>> 20, this.#lowest);
  }

  /** The float that lies this many steps above 0. */
  valueAt(steps: number): number {
    const binades = Math.max(0, Math.floor(steps / this.perBinade) - 1);
    return (steps - binades * this.perBinade) * (this.#steps[this.#lowest + binades] ?? 0);
  }

  distance(a: number, b: number): number {
    const x = Math.abs(a);
    const y = Math.abs(b);
    const xBinade = this.#binadeOf(x);
    const yBinade = this.#binadeOf(y);
    const xSteps = x / (this.#steps[xBinade] as number);
    const ySteps = y / (this.#steps[yBinade] as number);
    if (a < 0 === b < 0) return Math.abs((xBinade - yBinade) * this.perBinade + (xSteps - ySteps));
    return (xBinade + yBinade - 2 * this.#lowest) * this.perBinade + xSteps + ySteps;
  }
}

/** The largest power of two in a number, with its sign, by Rump's three operations that need no branch. */
export function leadingPower(value: number): number {
  const raised = value * (2 ** 52 + 1);
  return raised - raised * (1 - 2 ** -53);
}
