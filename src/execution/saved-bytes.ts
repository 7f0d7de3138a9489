/** The device memory that a scene holds. */
import { type ByteSource, sliceSource } from "../formats/bytes.js";
import { filesWithRole, type Scene } from "../scene/open.js";
import { type AddressRange, covers, endOf } from "../util/address-range.js";

export interface SavedRange extends AddressRange {
  source: ByteSource;
}

export function savedRanges(scene: Scene): SavedRange[] {
  return filesWithRole(scene, "buffer").flatMap(({ address, source }) =>
    address ? { start: BigInt(address), bytes: source.size, source } : [],
  );
}

/** At most `bytes` from `address` on, out of the range that reaches furthest. */
export function savedFrom(saved: SavedRange[], address: bigint, bytes = Infinity): ByteSource | undefined {
  const [range] = saved.filter((each) => covers(each, address)).sort((a, b) => Number(endOf(b) - endOf(a)));
  if (!range) return undefined;
  return sliceSource(range.source, Number(address - range.start), Math.min(bytes, Number(endOf(range) - address)));
}
