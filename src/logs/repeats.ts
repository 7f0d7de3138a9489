/**
 * A log may be little but one error, from every thread of every rank, so repeats are counted without being read.
 * Lines of one shape differ only in their numbers. Any of those may be an error code, so a line is a repeat only if
 * each of its numbers has already been read in that place, with one and the same result.
 */
import type { LineRange } from "./window.js";

const MAX_SHAPES = 1 << 16;
const MAX_OUTCOMES = 256;
/** A number that has had this many values with one result is a time, an address or a thread, and no code. */
const MAX_VALUES = 32;
const IS_HEX_DIGIT = Uint8Array.from({ length: 256 }, (_, byte) => Number(/[0-9a-f]/.test(String.fromCharCode(byte))));
const NINE = 0x39;
const FNV_PRIME = 0x01000193;

type LinePart = string | number;
/** What reading gave, and for each place in the line the numbers that it was given for. */
type Outcome<Result> = { results: Result[]; values: Set<LinePart>[] };

export class Repeats<Result> {
  readonly #shapes = new Map<LinePart, { lines: number; outcomes: Outcome<Result>[] }>();

  /** Calls `read` for a shape's first `limit` lines and for any that is no repeat. Otherwise calls `count`. */
  handle(
    { shape: key, numbers }: { shape: LinePart; numbers: LinePart[] },
    limit: number,
    read: (isNewShape: boolean) => Result[],
    count: (result: Result) => void,
  ): Result[] {
    if (this.#shapes.size === MAX_SHAPES) this.#shapes.clear();
    const shape = this.#shapes.get(key) ?? { lines: 0, outcomes: [] };
    if (shape.lines++ === 0) this.#shapes.set(key, shape);
    // Numbers are recorded only near the limit, since most shapes never reach it.
    if (shape.lines <= Math.max(1, limit - 2 * MAX_VALUES)) return read(shape.lines === 1);
    for (const { values, results } of shape.outcomes) {
      if (shape.lines <= limit || !covers(values, numbers)) continue;
      for (const result of results) count(result);
      return results;
    }
    const results = read(false);
    const same = shape.outcomes.find(
      (old) => old.results.length === results.length && old.results.every((result, at) => result === results[at]),
    );
    const values = same?.values ?? [];
    if (!same && shape.outcomes.length < MAX_OUTCOMES) shape.outcomes.push({ results, values });
    for (const [at, number] of numbers.entries()) {
      values[at] ??= new Set();
      if (values[at].size < MAX_VALUES) values[at].add(number);
    }
    return results;
  }
}

function covers(values: Set<LinePart>[], numbers: LinePart[]): boolean {
  for (let at = 0; at < numbers.length; at++) {
    const seen = values[at];
    if (!seen || (seen.size < MAX_VALUES && !seen.has(numbers[at] ?? 0))) return false;
  }
  return true;
}

/** Hashes of a line that has not been decoded: one of all but its hex digits, and one of each number. */
export function hashLine(bytes: Buffer, { start, end }: LineRange): { shape: number; numbers: number[] } {
  const numbers: number[] = [];
  let shape = 0;
  let run = 0;
  for (let at = start; at < end; at++) {
    const byte = bytes[at] ?? 0;
    if (IS_HEX_DIGIT[byte] === 0) {
      shape = Math.imul(shape ^ byte, FNV_PRIME);
      if (run !== 0) numbers.push(run);
      run = 0;
    } else if (run !== 0 || byte <= NINE) run = Math.imul(run ^ byte, FNV_PRIME);
  }
  if (run !== 0) numbers.push(run);
  // With the count in the shape, a place always holds the same field.
  return { shape: shape ^ numbers.length, numbers };
}
