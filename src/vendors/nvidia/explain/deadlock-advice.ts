/** What to check, by what a deadlock's first barrier still lacks. */
import type { Claim } from "../../../model/cause.js";

type Deadlocked = Extract<Claim, { kind: "barrier-deadlock" }>;

function ofMbarrier(
  { barrier: { bytes, arrived, count }, arrivers, exited, copies }: Deadlocked,
  inCluster: boolean,
): string {
  if (count === 0) return "Initialise the mbarrier, and synchronise before any warp uses it.";
  if (bytes && (arrived === count || copies)) {
    const multicast = inCluster ? ", and a multicast in every block that gets it" : "";
    return `Make the bytes that the mbarrier expects equal those of its copies. A tensor copy counts its whole box, even where it is clipped${multicast}. Check too that no copy is skipped, or given another mbarrier.`;
  }
  const peers = inCluster ? ", from every block of the cluster" : "";
  if (arrived)
    return `Make the count that the mbarrier is initialised with equal the arrivals of one round${peers}.${exited.length > 0 ? " A warp that exits early must still arrive." : ""}`;
  const haveExited = arrivers?.every(({ warps }) => warps.every((warp) => exited.includes(warp)));
  return haveExited && !inCluster
    ? "Check that the warps that arrive go round as often as those that wait, and that none returns early."
    : `Check that both sides go round equally often${inCluster ? " in every block of the cluster" : ""}, and the parity that each starts with: a producer's first wait for an empty stage takes parity 1.`;
}

export function deadlockAdvice(claim: Deadlocked, inCluster: boolean): string {
  const { kind, id } = claim.barrier;
  if (kind === "mbarrier") return ofMbarrier(claim, inCluster);
  if (kind === "cluster") return "Check that every thread of the cluster reaches the same barriers, in the same order.";
  if (kind === "registers")
    return "Have the other warps give up enough registers first: all the `setmaxnreg` counts must fit in those that the block was launched with.";
  return id === 0
    ? "Every warp that has not exited must reach this barrier. In code that only some warps run, use a named barrier with their count of threads."
    : "Check the barrier's count of threads, that each side arrives as often as the other waits, and that no other code uses its id.";
}
