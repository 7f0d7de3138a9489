/** The one pass over two tensors that gives every figure. Its loops run a billion times, so they allocate nothing. */
import type { Tolerance } from "../../../model/comparison.js";
import type { FloatFormat, Values } from "../dtype.js";
import type { PairChunk } from "./pairs.js";

export const SAME = 0;
export const CLOSE = 1;
export const MISMATCH = 2;

export class Worst {
  error = 0;
  /** -1 until there is an error. */
  position = -1;

  offer(error: number, position: number): void {
    if (error <= this.error) return;
    this.error = error;
    this.position = position;
  }
}

/** Whether all of some values are the same one. */
export class OneValue {
  value = 0;
  state: "none" | "one" | "many" = "none";

  add(value: number): void {
    if (this.state === "none") {
      this.state = "one";
      this.value = value;
    } else if (value !== this.value && !Object.is(value, this.value)) this.state = "many";
  }
}

const double = new Float64Array(1);
const doubleWords = new Uint32Array(double.buffer);
const DOUBLE_BIAS = 1023;

/** Counts the floats of one format that lie between two numbers. */
class UlpScale {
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

export class ErrorTally {
  different = 0;
  mismatched = 0;
  readonly absolute = new Worst();
  readonly relative = new Worst();
  readonly ulp = new Worst();
  /** The worst error as a share of the element or of an ordinary element, whichever is larger. */
  scaled = 0;
  readonly nan = { onlyA: 0, onlyB: 0 };
  readonly inf = { onlyA: 0, onlyB: 0, opposite: 0 };
  /** Sums of products, over the finite pairs. */
  readonly sums = { aa: 0, ab: 0, bb: 0 };
  /** What each side holds where they mismatch. */
  readonly wrongA = new OneValue();
  readonly wrongB = new OneValue();
  readonly #scale: UlpScale | undefined;

  constructor(
    readonly tolerance: Tolerance,
    readonly typical: number,
    float: FloatFormat | undefined,
  ) {
    this.#scale = float && new UlpScale(float);
  }

  /** Sets `states` to SAME, CLOSE or MISMATCH for each element. */
  add(chunk: PairChunk, states: Uint8Array): void {
    const [a, b] = chunk.parts ?? [chunk.a, chunk.b];
    this.#addProducts(a, b);
    this.#addErrors(chunk, states);
  }

  #addProducts(a: Values, b: Values): void {
    let aa = 0;
    let ab = 0;
    let bb = 0;
    for (let i = 0; i < a.length; i++) {
      const x = a[i] as number;
      const y = b[i] as number;
      if (!(Math.abs(x - y) < Number.POSITIVE_INFINITY)) continue;
      aa += x * x;
      ab += x * y;
      bb += y * y;
    }
    this.sums.aa += aa;
    this.sums.ab += ab;
    this.sums.bb += bb;
  }

  #addErrors({ start, a, b, distances }: PairChunk, states: Uint8Array): void {
    const { absolute, relative, ulp, typical } = this;
    const { atol, rtol } = this.tolerance;
    const scale = distances ? undefined : this.#scale;
    const finestShare = 2 * (scale?.perBinade ?? 0);
    let different = 0;
    let mismatched = 0;
    for (let i = 0; i < a.length; i++) {
      const x = a[i] as number;
      const y = b[i] as number;
      const distance = distances ? (distances[i] as number) : Math.abs(x - y);
      let state = SAME;
      if (!(distance < Number.POSITIVE_INFINITY)) state = this.#addNonFinite(x, y, distance);
      else if (distance > 0) {
        const size = Math.abs(y);
        // Each test is a cheap bound that spares nearly every element the division behind it.
        if (distance > absolute.error) absolute.offer(distance, start + i);
        if (distance > relative.error * size && size > 0) relative.offer(distance / size, start + i);
        if (distance > this.scaled * size && distance > this.scaled * typical) {
          this.scaled = distance / Math.max(size, typical);
        }
        if (scale && distance * finestShare > ulp.error * (size - distance)) ulp.offer(scale.distance(x, y), start + i);
        state = CLOSE + Number(distance > atol + rtol * size);
      }
      states[i] = state;
      different += (state + 1) >> 1;
      mismatched += state >> 1;
    }
    this.different += different;
    this.mismatched += mismatched;
    if (mismatched > 0) this.#addWrongValues(a, b, states);
  }

  #addWrongValues(a: Values, b: Values, states: Uint8Array): void {
    for (let i = 0; i < a.length && (this.wrongA.state !== "many" || this.wrongB.state !== "many"); i++) {
      if (states[i] !== MISMATCH) continue;
      this.wrongA.add(a[i] as number);
      this.wrongB.add(b[i] as number);
    }
  }

  #addNonFinite(a: number, b: number, distance: number): number {
    if (Object.is(a, b) && Number.isNaN(distance)) return SAME;
    this.scaled = Number.POSITIVE_INFINITY;
    if (Number.isNaN(a)) this.nan.onlyA++;
    else if (Number.isNaN(b)) this.nan.onlyB++;
    else if (!Number.isFinite(a)) this.inf[Number.isFinite(b) ? "onlyA" : "opposite"]++;
    else if (!Number.isFinite(b)) this.inf.onlyB++;
    return MISMATCH;
  }
}
