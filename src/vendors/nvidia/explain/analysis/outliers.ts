import { COST } from "../../isa/emulator/budget.js";
import type { Context } from "./context.js";

const MAX_SCANNED_BYTES = 64 << 20;
const CHUNK_BYTES = 1 << 20;

/** The addresses of the greatest and the least integer in the buffer that holds `address`. A bad index is usually one. */
export function extremesNear({ site, budget }: Context, address: number, width: 4 | 8): number[] {
  const region = site.regionAt?.(BigInt(address));
  if (!region) return [];
  const start = Number(region.start);
  const size = Math.min(region.saved?.size ?? region.bytes, region.bytes, MAX_SCANNED_BYTES);
  const greatest = { value: Number.NEGATIVE_INFINITY, at: address };
  const least = { value: Number.POSITIVE_INFINITY, at: address };
  for (let offset = 0; offset < size; offset += CHUNK_BYTES) {
    const bytes = site.read?.(BigInt(start + offset), Math.min(CHUNK_BYTES, size - offset));
    if (!bytes) break;
    budget.spend(COST.scannedByte * bytes.length);
    const words = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
    for (let at = 0; at + width <= bytes.length; at += width) {
      const top = words.getInt32(at + width - 4, true);
      const value = width === 4 ? top : top * 2 ** 32 + words.getUint32(at, true);
      if (value > greatest.value) [greatest.value, greatest.at] = [value, start + offset + at];
      if (value < least.value) [least.value, least.at] = [value, start + offset + at];
    }
  }
  return -least.value > greatest.value ? [least.at, greatest.at] : [greatest.at, least.at];
}
