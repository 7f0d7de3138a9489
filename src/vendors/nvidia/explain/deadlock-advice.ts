/** What to check, by what is amiss with a deadlock's first barrier. */
import type { Barrier } from "../../../model/barriers.js";
import type { Trouble } from "./first-barrier.js";

const NAMED =
  "Check the barrier's count of threads, that each side arrives as often as the other waits, and that no other code uses its id.";
const WHOLE_BLOCK =
  "Every warp that has not exited must reach this barrier. In code that only some warps run, use a named barrier with their count of threads.";

export function deadlockAdvice(
  trouble: Trouble,
  { kind, count }: Barrier,
  inCluster: boolean,
  hasExits: boolean,
): string {
  if (kind === "mbarrier" && count === 0) return "Initialise the mbarrier, and synchronise before any warp uses it.";
  const [multicast, peers] = inCluster
    ? [", and a multicast counts in every block that gets it", ", in every block of the cluster"]
    : ["", ""];
  const cycle = `Check that both sides go round equally often${peers}, and the parity that each starts with: a producer's first wait for an empty stage takes parity 1.`;
  const advice: Record<Trouble, string> = {
    bytes: `Make the bytes that the mbarrier expects equal those of its copies. A tensor copy counts its whole box, even where it is clipped${multicast}. Check too that no copy is skipped, or given another mbarrier.`,
    count: `Make the count that the mbarrier is initialised with equal the arrivals of one round${inCluster ? ", from all blocks" : ""}.${hasExits ? " A warp that exits early must still arrive." : ""}`,
    abandoned: `Check that the warps that arrive go round as often as those that wait${peers}, and that none leaves early.`,
    untouched: cycle,
    effect: cycle,
    registers:
      "Have the other warps give up enough registers first: all the `setmaxnreg` counts must fit in those that the block was launched with.",
    "too-few-warps": NAMED,
    named: NAMED,
    "held-signal": WHOLE_BLOCK,
    "whole-block": WHOLE_BLOCK,
    cluster: "Check that every thread of the cluster reaches the same barriers, in the same order.",
  };
  return advice[trouble];
}
