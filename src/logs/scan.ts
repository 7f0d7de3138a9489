/** Streams a log past the rules' triggers, and hands on only the lines that hold one. */
import type { ByteSource } from "../formats/bytes.js";
import { CR, countFeeds, LF, type TextBlock, textBlocks } from "../formats/text/blocks.js";
import { MAX_LINE_LENGTH } from "../formats/text/lines.js";
import { formatBytes } from "../model/units.js";
import type { LogLine, LogRule } from "./rule.js";
import { type Hit, TriggerIndex } from "./triggers.js";
import { LogWindow } from "./window.js";

/** From this size on, it pays to fit the index to the log's own words. */
const LARGE_LOG_BYTES = 16 << 20;
const SAMPLE_BYTES = 256 << 10;
const NOTHING = Buffer.alloc(0);

export interface Candidate {
  line: LogLine;
  /** Those with a trigger in the line, in the order of their list. */
  rules: LogRule[];
  around(side: "before" | "after", count: number): LogLine[];
}

export interface ScanListener {
  onCandidate(candidate: Candidate): void;
  onNote(text: string): void;
  onProgress?(text: string): void;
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

  scan(source: ByteSource, listener: ScanListener): void {
    const index = source.size < LARGE_LOG_BYTES ? this.#index : new TriggerIndex(this.#triggers, sampleOf(source));
    let number = 1;
    for (const [previous, { bytes, sourceOffset }, next] of withNeighbours(textBlocks(source))) {
      const hits = index.find(bytes);
      if (hits.length > 0) {
        const window = new LogWindow(Buffer.concat([previous, bytes, next]));
        this.#visit(window, hits, { offset: previous.length, number }, listener);
      }
      if (next.length > 0 && !bytes.includes(LF) && !bytes.includes(CR)) {
        listener.onNote(
          `Line ${number} of ${source.name} is over 1 MiB long. It was searched, and only the ${formatBytes(MAX_LINE_LENGTH)} around each known message was read.`,
        );
      }
      if (next.length > 0) number += countFeeds(bytes);
      listener.onProgress?.(`reading ${source.name}: ${Math.floor((100 * sourceOffset) / source.size)}%`);
    }
  }

  #visit(window: LogWindow, hits: Hit<number[]>[], block: { offset: number; number: number }, listener: ScanListener) {
    let { offset: counted, number } = block;
    for (let at = 0; at < hits.length; ) {
      const offset = block.offset + (hits[at]?.offset ?? 0);
      number += countFeeds(window.bytes, counted, offset);
      counted = offset;
      const span = window.spanAt(offset, number);
      const triggered = new Set<number>();
      do {
        for (const rule of hits[at]?.value ?? []) triggered.add(rule);
      } while (block.offset + (hits[++at]?.offset ?? Number.POSITIVE_INFINITY) < span.end);
      const rules = [...triggered].sort((a, b) => a - b).flatMap((rule) => this.rules[rule] ?? []);
      for (const line of window.linesIn(span)) {
        listener.onCandidate({ line, rules, around: (side, count) => window.around(span, line, side, count) });
      }
    }
  }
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
