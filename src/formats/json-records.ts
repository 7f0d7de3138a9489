/**
 * Picks records out of a JSON file too large to parse: the objects in its top-level array, or in those of its fields.
 * @streamparser/json parses the unwanted ones too, and takes six times as long as the whole `profile` benchmark.
 */
import { InputError, orElse } from "../util/errors.js";
import type { ByteSource } from "./bytes.js";
import { textBlocks } from "./text/blocks.js";

const MAX_RECORD_BYTES = 32 << 20;
const QUOTE = 0x22;
const OPEN_ARRAY = 0x5b;
const BACKSLASH = 0x5c;
const CLOSE_ARRAY = 0x5d;
const OPEN_OBJECT = 0x7b;
const CLOSE_OBJECT = 0x7d;

/** Follows strings and nesting from one block to the next. */
class RecordScanner {
  depth = 0;
  /** Where the record that is still open starts in the last block: 0 if before it, -1 if none is open. */
  start = -1;
  /** The depth inside the array of records that is open, or 0. */
  #listDepth = 0;
  #inString = false;
  #escaped = false;

  /** The start and end of each record that ends in this block. */
  scan(bytes: Buffer): number[] {
    const bounds: number[] = [];
    let { depth } = this;
    let start = Math.min(this.start, 0);
    let at = this.#inString ? this.#skipString(bytes, Number(this.#escaped)) : 0;
    while (at < bytes.length) {
      const byte = bytes[at++] as number;
      if (byte === QUOTE) at = this.#skipString(bytes, at);
      else if (byte < OPEN_ARRAY) continue;
      else if (byte === OPEN_OBJECT || byte === OPEN_ARRAY) {
        if (byte === OPEN_OBJECT && depth === this.#listDepth && depth > 0) start = at - 1;
        depth++;
        if (byte === OPEN_ARRAY && this.#listDepth === 0 && depth <= 2) this.#listDepth = depth;
      } else if (byte === CLOSE_OBJECT || byte === CLOSE_ARRAY) {
        depth--;
        if (depth < this.#listDepth) this.#listDepth = 0;
        else if (depth === this.#listDepth && start >= 0) {
          bounds.push(start, at);
          start = -1;
        }
      }
    }
    this.depth = depth;
    this.start = start;
    return bounds;
  }

  #skipString(bytes: Buffer, from: number): number {
    let at = from;
    for (; at < bytes.length; at++) {
      const byte = bytes[at];
      if (byte === QUOTE) break;
      if (byte === BACKSLASH) at++;
    }
    this.#inString = at >= bytes.length;
    this.#escaped = at > bytes.length;
    return at + 1;
  }
}

export interface RecordListener {
  /** Only records whose text matches are parsed, which is most of the speed. */
  wanted: RegExp;
  onRecord(record: Record<string, unknown>): void;
  onProgress?(share: number): void;
}

export function readJsonRecords(source: ByteSource, listener: RecordListener): { complete: boolean; damaged: number } {
  const scanner = new RecordScanner();
  let carried: Buffer = Buffer.alloc(0);
  let damaged = 0;
  for (const block of textBlocks(source)) {
    const wasOpen = scanner.start >= 0;
    const bounds = scanner.scan(block.bytes);
    const text = block.bytes.toString("latin1");
    for (let at = 0; at < bounds.length; at += 2) {
      const [start, end] = [bounds[at], bounds[at + 1]];
      const joined =
        at === 0 && wasOpen ? Buffer.concat([carried, block.bytes.subarray(0, end)]).toString() : undefined;
      if (!listener.wanted.test(joined ?? text.slice(start, end))) continue;
      const record = orElse(undefined, () => JSON.parse(joined ?? block.bytes.toString("utf8", start, end)));
      if (record) listener.onRecord(record);
      else damaged++;
    }
    const rest = scanner.start < 0 ? [] : [block.bytes.subarray(scanner.start)];
    carried = Buffer.concat(wasOpen && bounds.length === 0 ? [carried, ...rest] : rest);
    if (carried.length > MAX_RECORD_BYTES) throw new InputError(`${source.name} has a record of more than 32 MiB`);
    listener.onProgress?.(block.sourceOffset / source.size);
  }
  return { complete: scanner.depth === 0, damaged };
}
