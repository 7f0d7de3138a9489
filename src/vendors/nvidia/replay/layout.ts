/**
 * Lays out the replay's address space. Nearby buffers share one reservation and keep their distances, with nothing
 * mapped between them, so an address that led nowhere at the fault leads nowhere again, even when they all move.
 */

import { couldBePointer } from "../../../execution/pointers.js";
import { type AddressRange, covers, endOf, rangeOf } from "../../../util/address-range.js";
import type { Plan } from "./plan.js";

export interface Reservation extends AddressRange {
  mapped: AddressRange[];
}

/** The driver grants a requested address only if it has this alignment. */
export const RESERVATION_ALIGNMENT = 32n << 20n;
/** Buffers this close share a reservation: it is the reach of a 32-bit index into the widest elements. */
const NEARBY = 64n << 30n;

function rounded(range: AddressRange, unit: bigint): AddressRange {
  const start = (range.start / unit) * unit;
  return { start, bytes: Number(((endOf(range) + unit - 1n) / unit) * unit - start) };
}

/** Joins ranges that are at most `gap` apart. */
export function merged(ranges: AddressRange[], gap = 0n): AddressRange[] {
  const result: AddressRange[] = [];
  for (const range of ranges.toSorted((a, b) => Number(a.start - b.start))) {
    const last = result.at(-1);
    if (!last || range.start > endOf(last) + gap) result.push({ ...range });
    else last.bytes = Math.max(last.bytes, Number(endOf(range) - last.start));
  }
  return result;
}

export function reservationsFor(
  { mapped, unmapped }: Pick<Plan, "mapped" | "unmapped">,
  pageBytes: bigint,
): Reservation[] {
  const pages = merged(mapped.map((range) => rounded(rangeOf(range), pageBytes)));
  const holes = unmapped.map((address) => rangeOf({ address, bytes: 1 })).filter(({ start }) => couldBePointer(start));
  // A margin keeps a pointer to the very end inside the reservation, and a small overrun unmapped.
  const wanted = [...pages, ...holes].map(({ start, bytes }) =>
    rounded({ start: start - 1n, bytes: bytes + 2 }, RESERVATION_ALIGNMENT),
  );
  return merged(wanted, NEARBY).map((range) => ({
    ...range,
    mapped: pages.filter(({ start }) => covers(range, start)),
  }));
}
