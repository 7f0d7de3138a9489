import type { Case } from "./case.js";

const MAX_SCANNED_BYTES = 64 << 20;
const CHUNK_BYTES = 1 << 20;

/** The addresses of the greatest and the least word in the buffer that holds `address`. A bad index is mostly one of them. */
export function extremesNear({ site }: Case, address: number): number[] {
  const region = site.regionAt?.(BigInt(address));
  if (!region) return [];
  const [start, size] = [
    Number(region.start),
    Math.min(region.saved?.size ?? region.bytes, region.bytes, MAX_SCANNED_BYTES),
  ];
  const [greatest, least] = [
    { word: Number.NEGATIVE_INFINITY, at: address },
    { word: Number.POSITIVE_INFINITY, at: address },
  ];
  for (let offset = 0; offset < size; offset += CHUNK_BYTES) {
    const bytes = site.read?.(BigInt(start + offset), Math.min(CHUNK_BYTES, size - offset));
    if (!bytes) break;
    const words = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
    for (let at = 0; at + 4 <= bytes.length; at += 4) {
      const word = words.getInt32(at, true);
      if (word > greatest.word) [greatest.word, greatest.at] = [word, start + offset + at];
      if (word < least.word) [least.word, least.at] = [word, start + offset + at];
    }
  }
  return [greatest.at, least.at];
}
