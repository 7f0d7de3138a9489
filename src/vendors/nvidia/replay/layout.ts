/**
 * Lays out the replay's address space. Nearby buffers share one reservation and keep their distances, with nothing
 * mapped between them, so an address that led nowhere at the fault leads nowhere again, even when they all move.
 */

import { type AddressRange, covers, endOf, overlaps, rangeOf } from "../../../util/address-range.js";
import type { MemoryPlan } from "./plan.js";

export interface Reservation extends AddressRange {
  mapped: AddressRange[];
  filler: AddressRange[];
}

/** The driver grants a requested address only if it has this alignment. */
export const RESERVATION_ALIGNMENT = 32n << 20n;
/** Buffers this close share a reservation: it is the reach of a 32-bit index into the widest elements. */
const NEARBY = 64n << 30n;

/** Where a process has memory of its own, which could lie at an address that must lead nowhere. */
const CROWDED = { from: 1n << 40n, below: 1n << 47n };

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

/** The parts of `ranges` that none of `holes` covers. Both must be merged. */
function without(ranges: AddressRange[], holes: AddressRange[]): AddressRange[] {
  return ranges.flatMap((range) => {
    const inside = holes.filter((hole) => overlaps(hole, range));
    const ends = [...inside.map(({ start }) => start), endOf(range)];
    const parts = [range.start, ...inside.map(endOf)].map((start, at) => ({
      start,
      bytes: Number((ends[at] ?? start) - start),
    }));
    return parts.filter(({ bytes }) => bytes > 0);
  });
}

export function reservationsFor(
  { mapped, filler = [], unmapped, mustStay }: MemoryPlan,
  pageBytes: bigint,
): Reservation[] {
  const pagesOf = (ranges: AddressRange[]) => merged(ranges.map((range) => rounded(range, pageBytes)));
  const pages = pagesOf(mapped.map(rangeOf));
  const isNearby = (address: bigint) =>
    pages.some((range) => address > range.start - NEARBY && address < endOf(range) + NEARBY);
  const holes = unmapped
    .map((address) => rangeOf({ address, bytes: 1 }))
    .filter(({ start }) => (start >= CROWDED.from && start < CROWDED.below) || isNearby(start));
  const fillerPages = without(pagesOf(filler.map(rangeOf)), pagesOf([...pages, ...holes]));
  // A margin keeps a pointer to the very end inside the reservation, and a small overrun unmapped.
  const wanted = [...pages, ...fillerPages, ...holes].map(({ start, bytes }) =>
    rounded({ start: start - 1n, bytes: bytes + 2 }, RESERVATION_ALIGNMENT),
  );
  // Small reservations are likelier to get their addresses.
  return merged(wanted, mustStay ? 0n : NEARBY).map((range) => ({
    ...range,
    mapped: pages.filter(({ start }) => covers(range, start)),
    filler: fillerPages.filter(({ start }) => covers(range, start)),
  }));
}
