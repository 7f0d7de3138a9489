import type { Values } from "../formats/tensor/dtype.js";

function sumsFrom(origin: number, values: Values) {
  let min = origin;
  let max = origin;
  let count = 0;
  let sum = 0;
  let squares = 0;
  for (let i = 0; i < values.length; i++) {
    const value = values[i] as number;
    if (!Number.isFinite(value)) continue;
    if (value < min) min = value;
    if (value > max) max = value;
    count++;
    sum += value - origin;
    squares += (value - origin) * (value - origin);
  }
  return { min, max, count, sum, squares };
}

/** The mean and spread of the finite values, gathered a chunk at a time. */
export class Moments {
  #count = 0;
  #mean = 0;
  /** The sum of squared distances from the mean. */
  #squares = 0;

  /** Returns the chunk's finite range, and whether all of it is finite, which cost little in the same pass. */
  add(values: Values): { min: number; max: number; allFinite: boolean } {
    // Sums are taken from one of the values, or a small spread around a large mean would be lost.
    const origin = values.find(Number.isFinite) ?? 0;
    const { min, max, count, sum, squares } = sumsFrom(origin, values);
    if (count > 0) this.#merge(count, origin + sum / count, squares - (sum * sum) / count);
    return { min, max, allFinite: count === values.length };
  }

  #merge(count: number, mean: number, squares: number): void {
    const share = count / (this.#count + count);
    const shift = mean - this.#mean;
    this.#squares += squares + this.#count * share * shift * shift;
    this.#mean += share * shift;
    this.#count += count;
  }

  result(): { mean: number; deviation: number } | undefined {
    const deviation = Math.sqrt(Math.max(0, this.#squares) / this.#count);
    return Number.isFinite(this.#mean + deviation) ? { mean: this.#mean, deviation } : undefined;
  }
}
