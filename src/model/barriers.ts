/** The barriers at which the warps of a deadlocked kernel wait. */
import * as v from "valibot";
import { Address, Count, Dim3, Flag, Frame, MaybeCount, MaybeText } from "./common.js";
import { Copy } from "./copy.js";

/** A barrier as the core holds it. A wait for `registers` is that of `setmaxnreg`, for `count` in each thread. */
export const Barrier = v.object({
  kind: v.picklist(["mbarrier", "named", "cluster", "registers"]),
  /** An mbarrier's, in shared memory. */
  address: v.optional(Address),
  /** A named barrier's. That of `__syncthreads` is 0. */
  id: MaybeCount,
  /** The arrivals that release it: an mbarrier's count, or a named barrier's threads. */
  count: MaybeCount,
  /** At a named barrier, only the threads that wait there: those that arrived and went on leave no trace. */
  arrived: MaybeCount,
  /** What an mbarrier was told to expect, less what has come. */
  bytes: v.optional(v.number()),
});
export type Barrier = v.InferOutput<typeof Barrier>;

/** Warps, by their numbers in the block, and their line. Those that arrive may do so on a `peer` in the cluster. */
const WarpsAt = v.object({ warps: v.array(Count), at: Frame, peer: Flag });
export type WarpsAt = v.InferOutput<typeof WarpsAt>;

export const AwaitedBarrier = v.object({
  ...Barrier.entries,
  waiters: v.array(WarpsAt),
  /** Those that arrive on an mbarrier when they get that far, where emulation found them. */
  arrivers: v.optional(v.array(WarpsAt)),
});
export type AwaitedBarrier = v.InferOutput<typeof AwaitedBarrier>;

/** Blocks whose warps wait alike. The barriers are those of the first, and begin with the one to look at. */
export const StuckBlocks = v.object({
  count: Count,
  /** The first few. */
  blocks: v.array(Dim3),
  barriers: v.array(AwaitedBarrier),
  exited: v.array(Count),
});
export type StuckBlocks = v.InferOutput<typeof StuckBlocks>;

const Places = v.array(v.object({ warps: v.array(Count), place: MaybeText, peer: Flag }));

/** The operands of a `barrier-deadlock`. */
export const DEADLOCK = {
  barrier: Barrier,
  warps: v.array(Count),
  exited: v.array(Count),
  arrivers: v.optional(Places),
  /** Where the mbarrier's count is set. */
  place: MaybeText,
  /** The bytes that one phase is told to expect, and the copies that it gets. */
  expects: v.optional(v.array(v.object({ bytes: Count, place: MaybeText }))),
  copies: v.optional(v.array(v.object({ ...Copy.entries, place: MaybeText, count: MaybeCount }))),
};
