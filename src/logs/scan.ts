/** Streams a log past the rules' triggers, and hands on only the lines that hold one. */
import { escapeText, escapeUTF8 } from "entities/escape";
import type { ByteSource } from "../formats/bytes.js";
import { CR, countFeeds, LF, type TextBlock, textBlocks } from "../formats/text/blocks.js";
import { MAX_LINE_LENGTH } from "../formats/text/lines.js";
import { groupBy } from "../util/lists.js";
import { formatBytes } from "../util/units.js";
import { hashLine, Repeats } from "./repeats.js";
import type { LogLine, LogRule } from "./rule.js";
import { TriggerIndex } from "./triggers.js";
import { type LineRange, LogWindow } from "./window.js";

/** From this size on, it pays to fit the index to the log's own words. */
const LARGE_LOG_BYTES = 16 << 20;
const SAMPLE_BYTES = 256 << 10;
/** Past this many lines of one shape, repeats are not even decoded. */
const MAX_DECODED_REPEATS = 1 << 14;
/** The same, of lines in a row that came from no new process, for a listener that counts those. */
const MAX_QUIET_REPEATS = 256;
/** How many of a log's last lines are read whole. */
export const TAIL_LINES = 1000;
const TAIL_REPEATS = 4;
const NOTHING = Buffer.alloc(0);

type Counter = { count: number; last?: { line: number } };

export interface Candidate {
  line: LogLine;
  /** Those with a trigger in the line, in the order of their list. */
  rules: LogRule[];
  around(side: "before" | "after", count: number): LogLine[];
}

export interface Tail {
  /** Of lines that differ only in their numbers, the first few and the last few. */
  candidates: Candidate[];
  lines(): LogLine[];
}

export interface ScanListener {
  /** What it returns is counted up in place of further calls, once a line has come hundreds of times. */
  onCandidate(candidate: Candidate): Counter | undefined;
  /** The last lines, once more and with or without a trigger, for the rules that ask for them. */
  onTail?(tail: Tail): void;
  /** Rules that have reached their limit of observations, and get no more lines. */
  exhausted?: ReadonlySet<LogRule>;
  /** How many times so far a process has reported an error for the first time. */
  reporters?: number;
  notes?: Set<string>;
}

export class Scanner {
  readonly #triggers = new Map<string, LogRule[]>();
  readonly #index: TriggerIndex<LogRule[]>;

  constructor(readonly rules: LogRule[]) {
    for (const rule of rules) {
      for (const trigger of new Set(rule.triggers.flatMap(spellings))) {
        this.#triggers.set(trigger, [...(this.#triggers.get(trigger) ?? []), rule]);
      }
    }
    this.#index = new TriggerIndex(this.#triggers);
  }

  scan(source: ByteSource, listener: ScanListener, onProgress?: (text: string) => void): void {
    const index = source.size < LARGE_LOG_BYTES ? this.#index : new TriggerIndex(this.#triggers, sampleOf(source));
    const repeats = new Repeats<Counter>(() => listener.reporters ?? 0);
    const limit = listener.reporters === undefined ? MAX_DECODED_REPEATS : MAX_QUIET_REPEATS;
    let number = 1;
    for (const [previous, { bytes, sourceOffset }, next] of withNeighbours(textBlocks(source))) {
      // The neighbours are copied only for a line that is read, or that runs on into them.
      let joined: LogWindow | undefined;
      const wide = () => (joined ??= new LogWindow(Buffer.concat([previous, bytes, next])));
      const own = previous.at(-1) === LF && bytes.at(-1) === LF ? new LogWindow(bytes) : undefined;
      const numberAt = lineCounter(bytes, number);
      const lastRepeats = new Map<Counter, number>();
      index.each(bytes, (offset, rules) => {
        if (listener.exhausted?.size && rules.every((rule) => listener.exhausted?.has(rule))) return undefined;
        const window = own ?? wide();
        const base = own ? 0 : previous.length;
        const start = window.startOf(base + offset);
        const line = hashLine(window.bytes, start);
        const shift = previous.length - base;
        const read = () =>
          this.#visit(wide(), { start: start + shift, end: line.end + shift, number: numberAt(offset) }, listener);
        repeats.handle(line, limit, read, (seen) => {
          seen.count++;
          lastRepeats.set(seen, offset);
        });
        return line.end - base;
      });
      const repeatAt = lineCounter(bytes, number);
      for (const [{ last }, offset] of [...lastRepeats].sort(([, a], [, b]) => a - b)) {
        if (last) last.line = Math.max(last.line, repeatAt(offset));
      }
      const isLongLine = next.length > 0 && !bytes.includes(LF) && !bytes.includes(CR);
      if (isLongLine) listener.notes?.add(longLineNote(source, number));
      number = (lastRepeats.size > 0 ? repeatAt : numberAt)(bytes.length);
      if (next === NOTHING) listener.onTail?.(this.#tail(wide(), number - 1, repeats));
      onProgress?.(`reading ${source.name}: ${Math.floor((100 * sourceOffset) / source.size)}%`);
    }
  }

  #tail(window: LogWindow, feeds: number, repeats: Repeats<Counter>): Tail {
    const rules = this.rules.filter(({ readsTail }) => readsTail);
    const ranges = window.lastRanges(TAIL_LINES, feeds);
    const shapes = groupBy(ranges, ({ start }) => String(hashLine(window.bytes, start).shape));
    const fresh = [...shapes].flatMap(([shape, alike]) =>
      repeats.isCounted(Number(shape))
        ? []
        : alike.filter((_, at) => Math.min(at, alike.length - 1 - at) < TAIL_REPEATS),
    );
    return {
      candidates: fresh.sort((a, b) => a.start - b.start).flatMap((range) => candidatesIn(window, range, rules)),
      lines: () => ranges.flatMap((range) => window.linesIn(range)),
    };
  }

  #visit(window: LogWindow, range: LineRange, listener: ScanListener): Counter[] {
    const triggered = new Set(
      this.#index.find(window.bytes.subarray(range.start, range.end)).flatMap(({ value }) => value),
    );
    const rules = this.rules.filter((rule) => triggered.has(rule));
    return candidatesIn(window, range, rules).flatMap((candidate) => listener.onCandidate(candidate) ?? []);
  }
}

/** The numbers of the lines at offsets that never fall. */
function lineCounter(bytes: Buffer, firstNumber: number): (offset: number) => number {
  let counted = 0;
  let number = firstNumber;
  return (offset) => {
    number += countFeeds(bytes, counted, offset);
    counted = Math.max(counted, offset);
    return number;
  };
}

function candidatesIn(window: LogWindow, range: LineRange, rules: LogRule[]): Candidate[] {
  return window
    .linesIn(range)
    .map((line) => ({ line, rules, around: (side, count) => window.around(range, line, side, count) }));
}

function longLineNote({ name }: ByteSource, number: number): string {
  const read = formatBytes(MAX_LINE_LENGTH);
  return `Line ${number} of ${name} is over 1 MiB long. It was searched, and the ${read} around each known message was read.`;
}

/** A trigger as it stands in plain text, in a JSON record, in one that Go wrote (Docker's), and in XML. */
function spellings(trigger: string): string[] {
  const json = JSON.stringify(trigger).slice(1, -1);
  const xml = [escapeText(trigger), escapeText(trigger).replaceAll('"', "&quot;"), escapeUTF8(trigger)];
  return [trigger, ...xml, json, json.replace(/[<>&]/g, (character) => `\\u00${character.charCodeAt(0).toString(16)}`)];
}

function sampleOf(source: ByteSource): Buffer {
  return source.read(Math.floor(source.size / 2), SAMPLE_BYTES);
}

function* withNeighbours(blocks: Iterable<TextBlock>): Generator<[Buffer, TextBlock, Buffer]> {
  let previous: Buffer = NOTHING;
  let current: TextBlock | undefined;
  for (const next of blocks) {
    if (current) {
      yield [previous, current, next.bytes];
      previous = current.bytes;
    }
    current = next;
  }
  if (current) yield [previous, current, NOTHING];
}
