/** A hang in which the warps that still run only poll device memory, as at a counter, a flag or a lock. */
import type { Claim } from "../../../model/cause.js";
import { buckets } from "../../../util/lists.js";
import type { Context } from "./analysis/context.js";
import { spinOf } from "./analysis/spin.js";
import type { BlockWaits } from "./analysis/warp-waits.js";

/** Each costs the reading of its registers. */
const MOST_WARPS = 512;
const MOST_OTHERS = 16;

export const SPIN_ADVICE =
  "If an earlier launch left it so, reset it before each launch, and inside the graph if there is one. If another block, kernel or the host should write it, find why that does not: a block may be waiting for room on the GPU.";

/** The word that most warps poll. `isAll` says that every warp that runs can only poll, that word or another. */
export function spinningOf(context: Context, blocks: BlockWaits[]): { claim: Claim; isAll: boolean } | undefined {
  const running = blocks.flatMap(({ warps }) => warps.filter(({ wait }) => !wait));
  const spins = [];
  for (const [at, { stopped, lane }] of running.slice(0, MOST_WARPS).entries()) {
    const spin = stopped && spinOf(context, stopped(), Number(lane.pc));
    if (spin) spins.push(spin);
    else if (at - spins.length >= MOST_OTHERS) break;
  }
  const [[, alike = []] = []] = buckets(spins, ({ element }) => JSON.stringify(element));
  const [first] = alike;
  if (!first) return undefined;
  return {
    claim: { kind: "spin-wait", element: first.element, value: first.comparedWith, count: alike.length },
    isAll: spins.length === running.length && spins.every(({ isSteady }) => isSteady),
  };
}
