/** A saved element is as the fault left it, which may not be what the kernel read. */

import type { Doubt } from "../../../../model/cause.js";
import type { Dim3 } from "../../../../model/common.js";
import { SHARE } from "../../isa/emulator/budget.js";
import type { Context } from "./context.js";
import { pointersInto } from "./pointer.js";
import type { LoadedElement } from "./site.js";
import { isInside } from "./validity.js";

/** A doubt if the warp that read an element, or the block's first, stores to its buffer, or may yet. */
export function staleDoubt(
  context: Context,
  block: Dim3,
  reader: number,
  { address }: LoadedElement,
): Doubt | undefined {
  const region = context.regionAt(address);
  if (!context.isRunnable || !region) return undefined;
  // In a pool, another argument's pointer marks the start of another buffer.
  const starts = pointersInto(context, region);
  const isSameBuffer = (other: bigint): boolean =>
    isInside(region, other) && starts.every((start) => start <= address === start <= other);
  const watcher = { skipLimit: () => Number.POSITIVE_INFINITY };
  for (const only of new Set([reader, 0])) {
    const { warps, outcome } = context.emulator().run({ block, only, share: SHARE.all, watcher });
    if ([...(warps[0]?.block.written ?? [])].map(BigInt).some(isSameBuffer)) return "buffer-written";
    if (outcome === "out-of-budget") return "stores-unchecked";
  }
  return undefined;
}
