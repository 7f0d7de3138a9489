/** A log may be little but one error, from every thread of every rank. Such lines are counted without being decoded. */
import type { LineRange } from "./window.js";

/** Enough for every rank of a large job to have been heard. */
const FLOOD_LINES = 1 << 14;
const MAX_SHAPES = 1 << 16;
const IS_HEX_DIGIT = Uint8Array.from({ length: 256 }, (_, byte) => Number(/[0-9a-f]/.test(String.fromCharCode(byte))));

export interface Counter {
  count: number;
}

export class Floods {
  readonly #shapes = new Map<number, { lines: number; counters: Counter[] }>();

  /** Calls `read`, unless the line is one of a flood. Then it counts up what `read` last returned for its like. */
  handle(bytes: Buffer, { start, end }: LineRange, read: () => Counter[]): void {
    let hash = 0;
    for (let at = start; at < end; at++) {
      const byte = bytes[at] ?? 0;
      if (IS_HEX_DIGIT[byte] === 0) hash = Math.imul(hash ^ byte, 0x01000193);
    }
    if (this.#shapes.size === MAX_SHAPES) this.#shapes.clear();
    const shape = this.#shapes.get(hash) ?? { lines: 0, counters: [] };
    if (shape.lines++ === 0) this.#shapes.set(hash, shape);
    if (shape.lines <= FLOOD_LINES) shape.counters = read();
    else for (const counter of shape.counters) counter.count++;
  }
}
