/**
 * A log may be little but one error, from every thread of every rank, so repeats are counted without being read.
 * Lines of one shape differ only in their numbers. Any of those may be an error code, so a line is a repeat only if
 * each of its numbers has already been read in that place, with one and the same result.
 */
import { MAX_LINE_LENGTH } from "../formats/text/lines.js";

const MAX_SHAPES = 1 << 16;
const MAX_OUTCOMES = 256;
/** A number that has had this many values with one result is a time, an address or a thread, and no code. */
const MAX_VALUES = 32;
const KINDS = Uint8Array.from(
  { length: 256 },
  (_, byte) => 1 + [/\d/, /[a-f]/, /[\r\n]/].findIndex((kind) => kind.test(String.fromCharCode(byte))),
);

type LinePart = string | number;
/** What reading gave, and for each place in the line the numbers that it was given for. */
type Outcome<Result> = { results: Result[]; values: Set<LinePart>[] };

export class Repeats<Result> {
  readonly #shapes = new Map<LinePart, { lines: number; outcomes: Outcome<Result>[] }>();

  /** `news` counts what reading has found so far. While it rises, a shape's lines go on being read. */
  constructor(readonly news: () => number = () => 0) {}

  /** Whether lines of this shape have come often enough to be counted unread, and were something. */
  isCounted(key: LinePart): boolean {
    return this.#shapes.get(key)?.outcomes.some(({ results }) => results.length > 0) ?? false;
  }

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
    const readOn = (isNewShape: boolean) => {
      const known = this.news();
      const results = read(isNewShape);
      if (this.news() > known) shape.lines = 1;
      return results;
    };
    if (shape.lines <= Math.max(1, limit - 2 * MAX_VALUES)) return readOn(shape.lines === 1);
    for (const { values, results } of shape.outcomes) {
      if (shape.lines <= limit || !covers(values, numbers)) continue;
      for (const result of results) count(result);
      return results;
    }
    const results = readOn(false);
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

/** Hashes of a line that has not been decoded, one of all but its hex digits and one of each number, and its end. */
export function hashLine(bytes: Buffer, start: number): { shape: number; numbers: number[]; end: number } {
  const numbers: number[] = [];
  const kinds = KINDS;
  const limit = Math.min(bytes.length, start + MAX_LINE_LENGTH);
  let shape = 0;
  let run = 0;
  let end = start;
  for (; end < limit; end++) {
    const byte = bytes[end] as number;
    const kind = kinds[byte];
    // 0 is any other byte, 1 a digit, 2 a hex letter, and 3 a line's end.
    if (kind === 0) {
      shape = Math.imul(shape ^ byte, 0x01000193);
      if (run === 0) continue;
      // 31 bits stay a small integer, which needs no allocation.
      numbers.push(run >> 1);
      run = 0;
    } else if (kind === 3) break;
    else if (run !== 0 || kind === 1) run = Math.imul(run ^ byte, 0x01000193);
  }
  if (run !== 0) numbers.push(run >> 1);
  // With the count in the shape, a place always holds the same field.
  return { shape: (shape >> 1) ^ numbers.length, numbers, end };
}
