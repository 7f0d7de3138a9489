/** The lines around a place in a log. Only those that a rule asks for are ever decoded. */
import { CR, LF } from "../formats/text/blocks.js";
import { MAX_LINE_LENGTH } from "../formats/text/lines.js";
import { parseLine } from "./prefix.js";
import { areDifferent } from "./process.js";
import type { LogLine } from "./rule.js";

/** How much of an overlong line is kept before the word that was found in it. */
const LEAD_IN = MAX_LINE_LENGTH / 2;
/** How many lines of other processes may be passed over in looking for a message's own. */
const MAX_FOREIGN_LINES = 2000;

/** A line, or the part of one between a progress bar's returns. */
export interface LineRange {
  start: number;
  end: number;
  number: number;
}

/** A range that has been decoded, and those of its neighbours that have. `null` is the window's edge. */
interface Decoded {
  range: LineRange;
  lines: LogLine[];
  before?: Decoded | null;
  after?: Decoded | null;
}

const isBreak = (byte: number | undefined) => byte === LF || byte === CR;

export class LogWindow {
  readonly #decoded = new Map<number, Decoded>();

  constructor(readonly bytes: Buffer) {}

  /** Where the line that holds this offset starts. */
  startOf(offset: number): number {
    const { bytes } = this;
    const limit = Math.max(0, offset - LEAD_IN);
    let start = offset;
    // Most bytes are above both line ends, which one comparison settles.
    while (start > limit && ((bytes[start - 1] as number) > CR || !isBreak(bytes[start - 1]))) start--;
    return start;
  }

  linesIn(range: LineRange): LogLine[] {
    return this.#decode(range).lines;
  }

  /** Up to `count` lines next to `line`, in file order, without those of other processes. */
  around(range: LineRange, line: LogLine, side: "before" | "after", count: number): LogLine[] {
    const lines: LogLine[] = [];
    const step = side === "after" ? 1 : -1;
    const { process } = line;
    let decoded: Decoded | null = this.#decode(range);
    let at = decoded.lines.indexOf(line) + step;
    for (let foreign = 0; decoded && lines.length < count && foreign < MAX_FOREIGN_LINES; at += step) {
      const other = at < 0 ? undefined : decoded.lines[at];
      if (!other) {
        decoded = this.#neighbour(decoded, side);
        at = side === "after" ? -1 : (decoded?.lines.length ?? 0);
      } else if (areDifferent(other.process, process)) foreign++;
      else lines.push(other);
    }
    return side === "before" ? lines.reverse() : lines;
  }

  /** The last ranges, in file order. `feeds` is how many line feeds the whole log has. */
  lastRanges(count: number, feeds: number): LineRange[] {
    const { length } = this.bytes;
    const end = { start: length, end: length, number: feeds + 1 };
    const ranges = length === 0 || isBreak(this.bytes[length - 1]) ? [] : [{ ...end, start: this.startOf(length) }];
    for (let last = this.#previous(ranges[0] ?? end); last && ranges.length < count; last = this.#previous(last)) {
      ranges.push(last);
    }
    return ranges.reverse();
  }

  #decode(range: LineRange): Decoded {
    const { start, end, number } = range;
    let decoded = this.#decoded.get(start);
    if (!decoded) {
      const lines = parseLine(this.bytes.toString("utf8", start, end).replaceAll("\0", ""), number);
      decoded = { range, lines, before: undefined, after: undefined };
      this.#decoded.set(start, decoded);
    }
    return decoded;
  }

  #neighbour(decoded: Decoded, side: "before" | "after"): Decoded | null {
    const known = side === "after" ? decoded.after : decoded.before;
    if (known !== undefined) return known;
    const range = side === "after" ? this.#next(decoded.range) : this.#previous(decoded.range);
    decoded[side] = range ? this.#decode(range) : null;
    return decoded[side] ?? null;
  }

  #endOf(start: number): number {
    const rest = this.bytes.subarray(start, start + MAX_LINE_LENGTH);
    const feed = rest.indexOf(LF);
    const end = feed < 0 ? rest.length : feed;
    return start + (rest.lastIndexOf(CR, end) < 0 ? end : rest.indexOf(CR));
  }

  #next({ end, number }: LineRange): LineRange | undefined {
    const { bytes } = this;
    let start = isBreak(bytes[end]) ? end : bytes.indexOf(LF, end);
    if (start < 0) return undefined;
    while (bytes[start] === CR) start++;
    const fed = bytes[start] === LF;
    if (fed) start++;
    return start < bytes.length ? { start, end: this.#endOf(start), number: number + Number(fed) } : undefined;
  }

  #previous({ start, number }: LineRange): LineRange | undefined {
    const { bytes } = this;
    let end = start === 0 || isBreak(bytes[start - 1]) ? start : bytes.lastIndexOf(LF, start) + 1;
    if (end === 0) return undefined;
    const fed = bytes[end - 1] === LF;
    if (fed) end--;
    while (bytes[end - 1] === CR) end--;
    let first = end;
    while (first > 0 && !isBreak(bytes[first - 1])) first--;
    return { start: first, end: Math.min(end, first + MAX_LINE_LENGTH), number: number - Number(fed) };
  }
}
