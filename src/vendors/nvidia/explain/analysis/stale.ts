/** A saved element is as the fault left it, which may not be what the kernel read. */
import type { Dim3 } from "../../../../model/common.js";
import type { Case } from "./case.js";
import { pointersInto } from "./pointer.js";
import type { LoadedElement } from "./site.js";
import { isInside } from "./verdict.js";

export const CHANGED = "the kernel also writes that buffer, so it may have held another value when it was read";

/** Whether the warp that read an element, or the block's first, stores to its buffer. */
export function mayHaveChanged(given: Case, block: Dim3, reader: number, { address }: LoadedElement): boolean {
  const [{ entry }, region] = [given, given.regionAt(address)];
  if (entry === undefined || !region) return false;
  // In a pool, another argument's pointer marks the start of another buffer.
  const starts = pointersInto(given, region);
  const isSameBuffer = (other: bigint): boolean =>
    isInside(region, other) && starts.every((start) => start <= address === start <= other);
  const watcher = { mayLeap: () => Number.POSITIVE_INFINITY };
  return [...new Set([reader, 0])].some((only) => {
    const { warps } = given.machine().run({ entry, block, only, isLate: given.deadline(1), watcher });
    return [...(warps[0]?.block.written ?? [])].map(BigInt).some(isSameBuffer);
  });
}
