/** One block of LZ4, with no frame. By hand, since the packages for it are native or check no bounds. */
import { InputError } from "../util/errors.js";

const SHORTEST_MATCH = 4;

/** `size` is what it must come to. */
export function unpackLz4Block(packed: Buffer, size: number): Buffer {
  const out = Buffer.alloc(size);
  let [from, to] = [0, 0];
  const lengthFrom = (nibble: number): number => {
    let length = nibble;
    for (let more = nibble === 15; more; length += packed[from++] ?? 0) more = packed[from] === 255;
    return length;
  };
  while (from < packed.length) {
    const token = packed[from++] ?? 0;
    const literals = lengthFrom(token >> 4);
    if (from + literals > packed.length || to + literals > size) break;
    for (const end = to + literals; to < end; ) out[to++] = packed[from++] ?? 0;
    if (to === size) return out;
    const distance = (packed[from++] ?? 0) | ((packed[from++] ?? 0) << 8);
    const end = to + SHORTEST_MATCH + lengthFrom(token & 15);
    if (distance === 0 || distance > to || end > size) break;
    for (; to < end; to++) out[to] = out[to - distance] ?? 0;
  }
  throw new InputError("its LZ4 block is damaged");
}
