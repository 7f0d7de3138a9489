/**
 * Finds hundreds of literal words in one pass that looks at one aligned 4-byte word at a time. Any text of 7 bytes or
 * more covers such a word, whichever of the four ways it is aligned, so four words of each trigger go in a table.
 */
const WORD = 4;
const MIN_SAMPLED_LENGTH = 2 * WORD - 1;
const HASH_BITS = 18;
const NONE: never[] = [];

export interface Hit<T> {
  offset: number;
  value: T;
}

type Visit<T> = (offset: number, value: T) => number | undefined;

interface Anchor<T> {
  bytes: Buffer;
  /** Where the chosen word is in `bytes`. */
  at: number;
  value: T;
}

function hash(word: number): number {
  return Math.imul(word, 0x1e3779b1) >>> (32 - HASH_BITS);
}

export class TriggerIndex<T> {
  readonly #filter = new Uint8Array(1 << HASH_BITS);
  readonly #anchors = new Map<number, Anchor<T>[]>();
  readonly #short: [Buffer, T][] = [];

  /** With a `sample` of the text, the words that are rarest in it are chosen. */
  constructor(triggers: Iterable<[string, T]>, sample: Buffer = Buffer.alloc(0)) {
    const counts = new Uint32Array(1 << HASH_BITS);
    for (let at = 0; at + WORD <= sample.length; at++) {
      const slot = hash(sample.readInt32LE(at));
      counts[slot] = (counts[slot] ?? 0) + 1;
    }
    for (const [text, value] of triggers) {
      const bytes = Buffer.from(text);
      if (bytes.length >= MIN_SAMPLED_LENGTH) this.#add(bytes, value, counts);
      else if (bytes.length > 0) this.#short.push([bytes, value]);
    }
  }

  #add(bytes: Buffer, value: T, counts: Uint32Array): void {
    const countAt = (at: number) => counts[hash(bytes.readInt32LE(at))] ?? 0;
    for (let alignment = 0; alignment < WORD; alignment++) {
      let at = alignment;
      for (let other = at + WORD; other + WORD <= bytes.length; other += WORD) {
        if (countAt(other) <= countAt(at)) at = other;
      }
      const word = bytes.readInt32LE(at);
      this.#filter[hash(word)] = 1;
      this.#anchors.set(word, [...(this.#anchors.get(word) ?? []), { bytes, at, value }]);
    }
  }

  /** Every occurrence, by offset. */
  find(text: Buffer): Hit<T>[] {
    const hits = this.#shortHits(text);
    this.#eachLong(text, (offset, value) => void hits.push({ offset, value }));
    return hits.sort((a, b) => a.offset - b.offset);
  }

  /** Occurrences in about their order. `visit` may return an offset, up to which the rest are passed over unsought. */
  each(text: Buffer, visit: Visit<T>): void {
    if (this.#short.length === 0) {
      this.#eachLong(text, visit);
      return;
    }
    let resume = 0;
    for (const { offset, value } of this.find(text)) if (offset >= resume) resume = visit(offset, value) ?? 0;
  }

  #eachLong(text: Buffer, visit: Visit<T>): void {
    const view = new DataView(text.buffer, text.byteOffset, text.length);
    for (let at = nextCandidate(view, 0, this.#filter); at >= 0; ) {
      let resume: number | undefined;
      for (const anchor of this.#anchors.get(view.getInt32(at, true)) ?? NONE) {
        if (matchesAt(text, at - anchor.at, anchor.bytes)) resume = visit(at - anchor.at, anchor.value);
        if (resume !== undefined) break;
      }
      at = nextCandidate(view, Math.max(resume ?? 0, at + WORD), this.#filter);
    }
  }

  #shortHits(text: Buffer): Hit<T>[] {
    const hits: Hit<T>[] = [];
    for (const [bytes, value] of this.#short) {
      for (let offset = text.indexOf(bytes); offset >= 0; offset = text.indexOf(bytes, offset + bytes.length)) {
        hits.push({ offset, value });
      }
    }
    return hits;
  }
}

function nextCandidate(view: DataView, from: number, filter: Uint8Array): number {
  const last = view.byteLength - WORD;
  for (let at = from; at <= last; at += WORD) {
    if (filter[hash(view.getInt32(at, true))] !== 0) return at;
  }
  return -1;
}

function matchesAt(text: Buffer, offset: number, bytes: Buffer): boolean {
  if (offset < 0 || offset + bytes.length > text.length) return false;
  for (let index = 0; index < bytes.length; index++) {
    if (text[offset + index] !== bytes[index]) return false;
  }
  return true;
}
