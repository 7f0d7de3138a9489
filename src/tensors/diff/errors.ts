/** The one pass over two tensors that gives every figure. Its loops run a billion times, so they allocate nothing. */

import type { FloatFormat, Values } from "../../formats/tensor/dtype.js";
import { CHUNK_ELEMENTS } from "../../formats/tensor/elements.js";
import type { Tolerance } from "../../model/comparison.js";
import type { PairChunk } from "./pairs.js";
import { leadingPower, UlpScale } from "./ulp.js";

const SAME = 0;
export const CLOSE = 1;
export const MISMATCH = 2;

const ZEROS = new Float64Array(CHUNK_ELEMENTS);

function dot(a: Values, b: Values, from: number, to: number): number {
  let even = 0;
  let odd = 0;
  let at = from;
  // Two sums, so that an addition need not wait for the last.
  for (; at + 1 < to; at += 2) {
    even += (a[at] as number) * (b[at] as number);
    odd += (a[at + 1] as number) * (b[at + 1] as number);
  }
  return even + odd + (at < to ? (a[at] as number) * (b[at] as number) : 0);
}

export class Worst {
  error = 0;
  /** -1 until there is an error. */
  position = -1;

  offer(error: number, position: number): void {
    if (!(error > this.error)) return;
    this.error = error;
    this.position = position;
  }
}

/** Whether all of some values are the same one. */
class OneValue {
  value = 0;
  state: "none" | "one" | "many" = "none";

  add(value: number): void {
    if (this.state === "none") {
      this.state = "one";
      this.value = value;
    } else if (value !== this.value && !Object.is(value, this.value)) this.state = "many";
  }
}

export class ErrorTally {
  different = 0;
  mismatched = 0;
  nonFiniteInBoth = 0;
  readonly absolute = new Worst();
  readonly relative = new Worst();
  readonly ulp = new Worst();
  /** The error over the sum of the element's magnitude and the typical one. */
  readonly scaled = new Worst();
  readonly nan = { onlyA: 0, onlyB: 0 };
  readonly inf = { onlyA: 0, onlyB: 0, opposite: 0 };
  /** Sums of products, over the finite pairs. */
  readonly sums = { aa: 0, ab: 0, bb: 0 };
  /** What each side holds where they mismatch. */
  readonly wrongA = new OneValue();
  readonly wrongB = new OneValue();
  readonly #scale: UlpScale | undefined;
  /** No two numbers this close are more ULPs apart than the worst so far, even on both sides of 0. */
  #ulpFloor: number;

  constructor(
    readonly tolerance: Tolerance,
    readonly typical: number,
    float: FloatFormat | undefined,
    readonly isComplex: boolean,
  ) {
    this.#scale = float && !isComplex ? new UlpScale(float) : undefined;
    this.#ulpFloor = this.#scale ? 0 : Number.POSITIVE_INFINITY;
  }

  /** Sets `states`, which start as SAME, to CLOSE or MISMATCH for the elements that differ. */
  add(chunk: PairChunk, states: Uint8Array): void {
    const { start, a, b, distances } = chunk;
    const squares = chunk.same ? dot(a, a, 0, a.length) : Number.NaN;
    if (Number.isFinite(squares)) {
      for (const key of ["aa", "ab", "bb"] as const) this.sums[key] += squares;
      return;
    }
    let at = this.#addOrdinary(chunk, states, 0, -1);
    while (at < a.length) {
      const [x, y] = [a[at] as number, b[at] as number];
      const distance = distances?.[at] ?? Math.abs(x - y);
      if (Number.isFinite(distance)) this.#offer(x, y, distance, start + at);
      else states[at] = this.#addNonFinite(x, y, distance);
      at = this.#addOrdinary(chunk, states, Number.isFinite(distance) ? at : at + 1, at);
    }
    if (states.includes(MISMATCH)) this.#addWrongValues(a, b, states);
  }

  /**
   * Counts elements until one may set a record or is not finite, and returns its place. The one at `offered` was
   * already checked for records. Cheap bounds stand in for the divisions, and no call or branch in the loop is hard to predict.
   */
  #addOrdinary({ a, b, distances }: PairChunk, states: Uint8Array, from: number, offered: number): number {
    const { typical } = this;
    // Choosing inside the loop would halve its speed.
    const minuends = distances ?? a;
    const subtrahends = distances ? ZEROS : b;
    const { atol, rtol } = this.tolerance;
    const absolute = this.absolute.error;
    const relative = this.relative.error;
    const scaled = this.scaled.error;
    const ulpShare = this.ulp.error / (this.#scale?.perBinade ?? 1);
    const ulpFloor = this.#ulpFloor;
    // Within this share of its element, a distance is neither the worst relative error nor the worst in ULPs.
    const share = Math.min(relative, ulpShare / (2 + ulpShare));
    let different = 0;
    let mismatched = 0;
    let at = from;
    for (; at < a.length; at++) {
      const size = Math.abs(b[at] as number);
      const distance = Math.abs((minuends[at] as number) - (subtrahends[at] as number));
      const isOrdinary =
        distance <= absolute &&
        distance <= scaled * (size + typical) &&
        (distance <= share * size ||
          ((distance <= relative * size || size === 0) &&
            (distance <= ulpShare * leadingPower(size - distance) || distance <= ulpFloor)));
      if (!isOrdinary && at !== offered) break;
      const differs = +(distance > 0);
      const mismatches = +(distance > atol + rtol * size);
      states[at] = differs + mismatches;
      different += differs;
      mismatched += mismatches;
    }
    this.different += different;
    this.mismatched += mismatched;
    this.#addProducts(a, b, distances, from, at);
    return at;
  }

  /** In a loop of their own, since V8 boxes these sums in one that can break. */
  #addProducts(a: Values, b: Values, distances: Values | undefined, from: number, to: number): void {
    const aa = dot(a, a, from, to);
    const bb = dot(b, b, from, to);
    this.sums.aa += aa;
    this.sums.bb += bb;
    this.sums.ab +=
      this.isComplex && distances ? (aa + bb - dot(distances, distances, from, to)) / 2 : dot(a, b, from, to);
  }

  #offer(a: number, b: number, distance: number, position: number): void {
    this.absolute.offer(distance, position);
    this.scaled.offer(distance / (Math.abs(b) + this.typical), position);
    if (b !== 0) this.relative.offer(distance / Math.abs(b), position);
    if (!this.#scale) return;
    this.ulp.offer(this.#scale.distance(a, b), position);
    this.#ulpFloor = this.#scale.valueAt(this.ulp.error / 2);
  }

  #addWrongValues(a: Values, b: Values, states: Uint8Array): void {
    for (let i = 0; i < a.length && (this.wrongA.state !== "many" || this.wrongB.state !== "many"); i++) {
      if (states[i] !== MISMATCH) continue;
      this.wrongA.add(a[i] as number);
      this.wrongB.add(b[i] as number);
    }
  }

  #addNonFinite(a: number, b: number, distance: number): number {
    if (Object.is(a, b) && Number.isNaN(distance)) {
      this.nonFiniteInBoth++;
      return SAME;
    }
    this.scaled.error = Number.POSITIVE_INFINITY;
    this.different++;
    this.mismatched++;
    if (Number.isNaN(a)) this.nan.onlyA++;
    else if (Number.isNaN(b)) this.nan.onlyB++;
    else if (!Number.isFinite(a)) this.inf[Number.isFinite(b) ? "onlyA" : "opposite"]++;
    else if (!Number.isFinite(b)) this.inf.onlyB++;
    return MISMATCH;
  }
}
