/** Chooses which bytes of a kernel's buffers fit the scene. */

import { type AddressRange, endOf } from "../../../util/address-range.js";
import { sumOf } from "../../../util/lists.js";

export interface Wanted extends AddressRange {
  /** Where the kernel points into it. */
  pointers: bigint[];
}

/** The start of a huge buffer shows what it holds; more of it would cost seconds and prove nothing. */
const LARGEST_WINDOW = 16 << 20;
/** Keeps whole elements of every dtype. */
const WINDOW_STEP = 256;

/** A window at each pointer, ending where the next begins. */
function windowsOf(buffer: Wanted, bytes: number): AddressRange[] {
  const starts = [...new Set(buffer.pointers)].sort((a, b) => Number(a - b));
  const end = endOf(buffer);
  return starts.map((start, at) => ({ start, bytes: Math.min(bytes, Number((starts[at + 1] ?? end) - start)) }));
}

/** Small buffers first and whole, since those hold the indices. The rest share what is left. */
export function choose<Buffer extends Wanted>(wanted: Buffer[], budget: number): (AddressRange & { buffer: Buffer })[] {
  const [whole, cut]: [Buffer[], Buffer[]] = [[], []];
  let left = Math.max(0, budget);
  for (const buffer of wanted.toSorted((a, b) => a.bytes - b.bytes)) {
    (buffer.bytes > left ? cut : whole).push(buffer);
    if (buffer.bytes <= left) left -= buffer.bytes;
  }
  const share = left / sumOf(cut, ({ pointers }) => new Set(pointers).size);
  const window = Math.min(LARGEST_WINDOW, Math.floor(share / WINDOW_STEP) * WINDOW_STEP);
  return [
    ...whole.map((buffer) => ({ start: buffer.start, bytes: buffer.bytes, buffer })),
    ...cut.flatMap((buffer) => (window > 0 ? windowsOf(buffer, window) : []).map((range) => ({ ...range, buffer }))),
  ];
}
