/**
 * Lays out the replay's address space. Nearby buffers share one reservation and keep their distances, with nothing
 * mapped between them, so an address that led nowhere at the fault leads nowhere again, even when they all move.
 */
import { couldBePointer } from "../../../execution/pointers.js";
import type { Plan } from "./plan.js";

export interface Span {
  start: bigint;
  end: bigint;
}

export interface Reservation extends Span {
  mapped: Span[];
}

/** The driver takes a wish for an address only at a coarse boundary. */
export const RESERVATION_ALIGNMENT = 32n << 20n;
/** An offset that wrapped at 32 bits, times the widest element, stays within this. */
const NEARBY = 64n << 30n;

function rounded({ start, end }: Span, unit: bigint): Span {
  return { start: (start / unit) * unit, end: ((end + unit - 1n) / unit) * unit };
}

/** Joins spans that are at most `gap` apart. */
export function merged(spans: Span[], gap = 0n): Span[] {
  const result: Span[] = [];
  for (const { start, end } of spans.toSorted((a, b) => Number(a.start - b.start))) {
    const last = result.at(-1);
    if (!last || start > last.end + gap) result.push({ start, end });
    else if (end > last.end) last.end = end;
  }
  return result;
}

export function contains({ start, end }: Span, address: bigint): boolean {
  return address >= start && address < end;
}

export function reservationsFor(
  { mapped, unmapped }: Pick<Plan, "mapped" | "unmapped">,
  pageBytes: bigint,
): Reservation[] {
  const pages = merged(
    mapped.map(({ address, bytes }) =>
      rounded({ start: BigInt(address), end: BigInt(address) + BigInt(bytes) }, pageBytes),
    ),
  );
  const holes = unmapped
    .map(BigInt)
    .filter(couldBePointer)
    .map((start) => ({ start, end: start + 1n }));
  // One unit more keeps a pointer to the very end inside, and an overrun by a little in nothing.
  const wanted = [...pages, ...holes].map(({ start, end }) =>
    rounded({ start: start - 1n, end: end + 1n }, RESERVATION_ALIGNMENT),
  );
  return merged(wanted, NEARBY).map((span) => ({
    ...span,
    mapped: pages.filter(({ start }) => contains(span, start)),
  }));
}
