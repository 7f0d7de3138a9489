/** The lines around a place in a log. Only those that a rule asks for are ever decoded. */
import { CR, countFeeds, LF } from "../formats/text/blocks.js";
import { MAX_LINE_LENGTH } from "../formats/text/lines.js";
import { parseLine } from "./prefix.js";
import { areDifferent } from "./process.js";
import type { LogLine } from "./rule.js";
import type { Hit } from "./triggers.js";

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

const isBreak = (byte: number | undefined) => byte === LF || byte === CR;

export class LogWindow {
  readonly #parsed = new Map<number, LogLine[]>();

  constructor(readonly bytes: Buffer) {}

  /** The ranges that hold the hits, whose offsets count from `base`, where line `firstNumber` starts. */
  *rangesOf<T>(
    hits: Hit<T>[],
    base: number,
    firstNumber: number,
  ): Generator<{ range: LineRange; triggered: Hit<T>[] }> {
    let current: { range: LineRange; triggered: Hit<T>[] } | undefined;
    for (const hit of hits) {
      const offset = base + hit.offset;
      if (current && offset < current.range.end) current.triggered.push(hit);
      else {
        if (current) yield current;
        const { end = base, number = firstNumber } = current?.range ?? {};
        current = { range: this.#rangeAt(offset, number + countFeeds(this.bytes, end, offset)), triggered: [hit] };
      }
    }
    if (current) yield current;
  }

  #rangeAt(offset: number, number: number): LineRange {
    const { bytes } = this;
    const limit = Math.max(0, offset - LEAD_IN);
    let start = offset;
    // Most bytes are above both line ends, which one comparison settles.
    while (start > limit && ((bytes[start - 1] ?? 0) > CR || !isBreak(bytes[start - 1]))) start--;
    return { start, end: this.#endOf(start), number };
  }

  linesIn({ start, end, number }: LineRange): LogLine[] {
    let lines = this.#parsed.get(start);
    if (!lines) {
      lines = parseLine(this.bytes.toString("utf8", start, end).replaceAll("\0", ""), number);
      this.#parsed.set(start, lines);
    }
    return lines;
  }

  /** Up to `count` lines next to `line`, in file order, without those of other processes. */
  around(range: LineRange, line: LogLine, side: "before" | "after", count: number): LogLine[] {
    const lines: LogLine[] = [];
    let foreign = 0;
    for (const other of count > 0 ? this.#outward(range, line, side) : []) {
      if (areDifferent(other.process, line.process)) foreign++;
      else lines.push(other);
      if (lines.length === count || foreign === MAX_FOREIGN_LINES) break;
    }
    return side === "before" ? lines.reverse() : lines;
  }

  *#outward(range: LineRange, line: LogLine, side: "before" | "after"): Generator<LogLine> {
    const own = this.linesIn(range);
    if (side === "after") {
      yield* own.slice(own.indexOf(line) + 1);
      for (let next = this.#next(range); next; next = this.#next(next)) yield* this.linesIn(next);
    } else {
      yield* own.slice(0, own.indexOf(line)).reverse();
      for (let last = this.#previous(range); last; last = this.#previous(last)) yield* this.linesIn(last).toReversed();
    }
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
