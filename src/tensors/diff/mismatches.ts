/** Where the mismatches lie, in memory that does not grow with the tensor. */
import { viewAs } from "../../formats/tensor/dtype.js";
import { rowMajorStrides } from "../../formats/tensor/tensor.js";
import { gcd } from "../../util/gcd.js";
import { MISMATCH } from "./errors.js";

const MAX_AXIS_LENGTH = 1 << 20;
const MAX_REGION_SHARE = 0.75;

/** A set of rising indices, by its ends and the largest step that reaches them all. */
export class IndexSet {
  count = 0;
  first = -1;
  last = -1;
  step = 0;

  add(index: number): void {
    if (this.count++ === 0) this.first = index;
    else if (this.step !== 1 && index - this.last !== this.step) {
      this.step = gcd(this.step, index - this.last);
    }
    this.last = index;
  }

  addRange(start: number, length: number): void {
    this.add(start);
    if (length === 1) return;
    this.count += length - 1;
    this.last = start + length - 1;
    this.step = 1;
  }
}

/** The indices along one axis, or along the flattened tensor, with and without a mismatch. */
export interface AxisMismatches {
  axis?: number;
  length: number;
  wrong: IndexSet;
  right: IndexSet;
}

/** How many of the four states in a word are MISMATCH. */
const mismatchesIn = (word: number) => Math.imul((word >>> 1) & 0x01010101, 0x01010101) >>> 24;

function countMismatches(words: Int32Array): number {
  let count = 0;
  for (let i = 0; i < words.length; i++) count += mismatchesIn(words[i] as number);
  return count;
}

/** Mismatches that follow an element which is none. `before` is the state that precedes the first. */
function countRuns(words: Int32Array, before: number): number {
  let runs = 0;
  let carried = before;
  for (let i = 0; i < words.length; i++) {
    const word = words[i] as number;
    runs += mismatchesIn(word & ~((word << 8) | carried));
    carried = word >>> 24;
  }
  return runs;
}

/** Adds each mismatch to its column, and returns how many there were. */
function addMismatches(states: Uint8Array, columns: Float64Array, firstColumn: number): number {
  let count = 0;
  for (let i = 0; i < states.length; i++) {
    const mismatch = (states[i] as number) >> 1;
    (columns[firstColumn + i] as number) += mismatch;
    count += mismatch;
  }
  return count;
}

export class Mismatches {
  readonly flat: AxisMismatches;
  /** Stretches of neighbouring mismatches. */
  runs = 0;
  /** Mismatches at each index of each axis. Empty for a vector, and where an axis is too long. */
  readonly counts: Float64Array[];
  /** For each row of the last two axes, its first column with a mismatch. */
  readonly firstColumns: Float64Array;
  readonly #strides: number[];

  constructor(
    readonly shape: number[],
    total: number,
  ) {
    this.flat = { length: total, wrong: new IndexSet(), right: new IndexSet() };
    const byAxis = shape.length > 1 && shape.reduce((sum, size) => sum + size, 0) <= 2 * MAX_AXIS_LENGTH;
    this.counts = byAxis ? shape.map((size) => new Float64Array(size)) : [];
    this.firstColumns = new Float64Array(this.counts.at(-2)?.length ?? 0).fill(Number.POSITIVE_INFINITY);
    this.#strides = rowMajorStrides(shape);
  }

  add(start: number, states: Uint8Array): void {
    if (!states.includes(MISMATCH)) {
      this.flat.right.addRange(start, states.length);
      return;
    }
    const hasNoPeriod = this.flat.wrong.step === 1 && this.flat.right.step === 1;
    if (hasNoPeriod && states.length % 4 === 0) this.#countFlat(start, states);
    else this.#addFlat(start, states);
    const columns = this.counts.at(-1);
    for (let done = 0; columns && done < states.length; ) {
      const length = Math.min(columns.length - ((start + done) % columns.length), states.length - done);
      this.#addRow(start + done, states.subarray(done, done + length), columns);
      done += length;
    }
  }

  #addFlat(start: number, states: Uint8Array): void {
    const { wrong, right } = this.flat;
    for (let from = 0, to = 0; from < states.length; from = to) {
      const mismatch = (states[from] as number) >> 1;
      while (to < states.length && (states[to] as number) >> 1 === mismatch) to++;
      if (mismatch && (wrong.count === 0 || wrong.last + 1 < start + from)) this.runs++;
      (mismatch ? wrong : right).addRange(start + from, to - from);
    }
  }

  /** Once neither set can have a period, counts are enough, and they need no branch. */
  #countFlat(start: number, states: Uint8Array): void {
    const { wrong } = this.flat;
    const words = viewAs(states, Int32Array);
    this.runs += countRuns(words, wrong.last === start - 1 ? MISMATCH : 0);
    wrong.count += countMismatches(words);
    wrong.last = start + states.lastIndexOf(MISMATCH);
  }

  #addRow(position: number, states: Uint8Array, columns: Float64Array): void {
    const first = states.indexOf(MISMATCH);
    if (first < 0) return;
    const column = position % columns.length;
    const count = addMismatches(states, columns, column);
    let index = 0;
    for (let axis = 0; axis < this.counts.length - 1; axis++) {
      const counts = this.counts[axis] as Float64Array;
      const stride = this.#strides[axis] as number;
      index = ((position - (position % stride)) / stride) % counts.length;
      (counts[index] as number) += count;
    }
    this.firstColumns[index] = Math.min(this.firstColumns[index] as number, column + first);
  }

  /** The smallest box around the mismatches, if it is at most three quarters of the tensor. */
  region(): { from: number[]; to: number[] } | undefined {
    const axes = this.shape.length === 1 ? [this.flat] : this.spreads().slice(0, -1);
    const share = axes.reduce((product, { wrong, length }) => (product * (wrong.last - wrong.first + 1)) / length, 1);
    if (share > MAX_REGION_SHARE) return undefined;
    return { from: axes.map(({ wrong }) => wrong.first), to: axes.map(({ wrong }) => wrong.last) };
  }

  /** Each axis, outermost first, and then the flattened tensor. */
  spreads(): AxisMismatches[] {
    const axes = this.counts.map((counts, axis) => {
      const spread = { axis, length: counts.length, wrong: new IndexSet(), right: new IndexSet() };
      for (const [index, count] of counts.entries()) (count > 0 ? spread.wrong : spread.right).add(index);
      return spread;
    });
    return [...axes, this.flat];
  }
}
