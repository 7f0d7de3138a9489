/** Streams a log past the rules' triggers, and hands on only the lines that hold one. */
import type { ByteSource } from "../formats/bytes.js";
import { CR, countFeeds, LF, type TextBlock, textBlocks } from "../formats/text/blocks.js";
import { MAX_LINE_LENGTH } from "../formats/text/lines.js";
import { formatBytes } from "../util/units.js";
import { hashLine, Repeats } from "./repeats.js";
import type { LogLine, LogRule } from "./rule.js";
import { type Hit, TriggerIndex } from "./triggers.js";
import { type LineRange, LogWindow } from "./window.js";

/** From this size on, it pays to fit the index to the log's own words. */
const LARGE_LOG_BYTES = 16 << 20;
const SAMPLE_BYTES = 256 << 10;
/** Past this many lines of one shape, repeats are not even decoded. By then every rank of a large job has been heard. */
const MAX_DECODED_REPEATS = 1 << 14;
const NOTHING = Buffer.alloc(0);

type Counter = { count: number };

export interface Candidate {
  line: LogLine;
  /** Those with a trigger in the line, in the order of their list. */
  rules: LogRule[];
  around(side: "before" | "after", count: number): LogLine[];
}

export interface ScanListener {
  /** What it returns is counted up in place of further calls, once a line has come thousands of times. */
  onCandidate(candidate: Candidate): Counter | undefined;
  /** Rules that have reached their limit of observations, and get no more lines. */
  exhausted?: ReadonlySet<LogRule>;
  notes?: Set<string>;
}

export class Scanner {
  readonly #triggers = new Map<string, number[]>();
  readonly #index: TriggerIndex<number[]>;

  constructor(readonly rules: LogRule[]) {
    for (const [at, rule] of rules.entries()) {
      for (const trigger of new Set(rule.triggers.flatMap(spellings))) {
        this.#triggers.set(trigger, [...(this.#triggers.get(trigger) ?? []), at]);
      }
    }
    this.#index = new TriggerIndex(this.#triggers);
  }

  scan(source: ByteSource, listener: ScanListener, onProgress?: (text: string) => void): void {
    const index = source.size < LARGE_LOG_BYTES ? this.#index : new TriggerIndex(this.#triggers, sampleOf(source));
    const repeats = new Repeats<Counter>();
    let number = 1;
    for (const [previous, { bytes, sourceOffset }, next] of withNeighbours(textBlocks(source))) {
      const hits = this.#wanted(index.find(bytes), listener);
      // The neighbours are copied only for a line that is read, or that runs on into them.
      let joined: LogWindow | undefined;
      const wide = () => (joined ??= new LogWindow(Buffer.concat([previous, bytes, next])));
      const standsAlone = hits.length === 0 || (previous.at(-1) === LF && bytes.at(-1) === LF);
      const [window, shift] = standsAlone ? [new LogWindow(bytes), previous.length] : [wide(), 0];
      for (const { range, triggered } of window.rangesOf(hits, previous.length - shift, number)) {
        const shifted = () => ({ ...range, start: range.start + shift, end: range.end + shift });
        const read = () => this.#visit(wide(), shifted(), triggered, listener);
        repeats.handle(hashLine(window.bytes, range), MAX_DECODED_REPEATS, read, (seen) => seen.count++);
      }
      const isLongLine = next.length > 0 && !bytes.includes(LF) && !bytes.includes(CR);
      if (isLongLine) listener.notes?.add(longLineNote(source, number));
      if (next.length > 0) number += countFeeds(bytes);
      onProgress?.(`reading ${source.name}: ${Math.floor((100 * sourceOffset) / source.size)}%`);
    }
  }

  #wanted(hits: Hit<number[]>[], { exhausted }: ScanListener): Hit<number[]>[] {
    if (!exhausted?.size) return hits;
    const isExhausted = this.rules.map((rule) => exhausted.has(rule));
    return hits.filter(({ value }) => value.some((rule) => !isExhausted[rule]));
  }

  #visit(window: LogWindow, range: LineRange, triggered: Hit<number[]>[], listener: ScanListener): Counter[] {
    const numbers = [...new Set(triggered.flatMap(({ value }) => value))].sort((a, b) => a - b);
    const rules = numbers.flatMap((rule) => this.rules[rule] ?? []);
    return window.linesIn(range).flatMap((line) => {
      const around: Candidate["around"] = (side, count) => window.around(range, line, side, count);
      return listener.onCandidate({ line, rules, around }) ?? [];
    });
  }
}

function longLineNote({ name }: ByteSource, number: number): string {
  const read = formatBytes(MAX_LINE_LENGTH);
  return `Line ${number} of ${name} is over 1 MiB long. It was searched, and the ${read} around each known message was read.`;
}

/** A trigger as it stands in plain text, in a JSON record, and in one that Go wrote (Docker's). */
function spellings(trigger: string): string[] {
  const json = JSON.stringify(trigger).slice(1, -1);
  return [trigger, json, json.replace(/[<>&]/g, (character) => `\\u00${character.charCodeAt(0).toString(16)}`)];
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
