/** Finds the forward launch of each launch of PyTorch's backward pass, by the numbers that autograd gives its nodes. */
import { groupBy } from "../util/lists.js";
import { agreed } from "./matching.js";
import type { RingEntry } from "./probe-file.js";

/** With fewer launches than this, the ring has surely dropped none. */
const SHORT_RING = 1000;

/**
 * An operator makes its node and then launches, so its first launch is the first to see the higher count. Each thread
 * counts for itself, and so several may have had that number.
 */
export function withForwards(launches: RingEntry[]): RingEntry[] {
  const firsts = [...groupBy(launches, ({ autograd }) => autograd && `${autograd.thread} ${autograd.made}`).values()];
  const byCount = groupBy(
    firsts.map(([first]) => first),
    ({ autograd }) => String(autograd?.made),
  );
  const mayHaveEarlier = launches.length < SHORT_RING ? undefined : launches[0];
  return launches.map((launch) => {
    const { autograd, time } = launch;
    if (autograd?.sequence === undefined) return launch;
    const makers = byCount.get(String(autograd.sequence + 1))?.filter((each) => BigInt(each.time) < BigInt(time)) ?? [];
    const forward = agreed(makers, (each) => (each === mayHaveEarlier ? undefined : each.stack));
    return { ...launch, autograd: { ...autograd, forward } };
  });
}
