/** Chooses which bytes of a kernel's buffers fit the scene. */

import { type AddressRange, endOf } from "../../../util/address-range.js";
import { sumOf } from "../../../util/lists.js";

export interface Wanted extends AddressRange {
  /** Where the kernel points into it. */
  pointers: bigint[];
}

export interface Choice {
  pieces: AddressRange[];
  /** Those that are not saved whole. */
  cut: Wanted[];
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
export function choose(wanted: Wanted[], budget: number): Choice {
  const choice: Choice = { pieces: [], cut: [] };
  let left = Math.max(0, budget);
  for (const buffer of wanted.toSorted((a, b) => a.bytes - b.bytes)) {
    if (buffer.bytes > left) choice.cut.push(buffer);
    else {
      choice.pieces.push({ start: buffer.start, bytes: buffer.bytes });
      left -= buffer.bytes;
    }
  }
  const share = left / sumOf(choice.cut, ({ pointers }) => pointers.length);
  const window = Math.min(LARGEST_WINDOW, Math.floor(share / WINDOW_STEP) * WINDOW_STEP);
  if (window > 0) choice.pieces.push(...choice.cut.flatMap((buffer) => windowsOf(buffer, window)));
  return choice;
}
