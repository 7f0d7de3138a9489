/** Who held a device's memory, or the host's, when it ran out. Sizes are in bytes. */
import * as v from "valibot";
import { Count, Frame, MaybeCount } from "./common.js";

export const HolderKind = v.picklist(["weights", "gradients", "optimizer-state", "container", "tensor"]);
export const ContainerType = v.picklist(["list", "tuple", "dict", "deque"]);

/** A variable of the program, with the tensors that it keeps alive. No storage is counted twice. */
export const MemoryHolder = v.object({
  name: v.string(),
  kind: HolderKind,
  container: v.optional(ContainerType),
  tensors: Count,
  bytes: Count,
  /** Activations that its tensors' graphs keep for a backward pass, on top of `bytes`. */
  savedBytes: MaybeCount,
  /** Cached memory that shares a segment with it, and so cannot go back to the driver. */
  pinnedBytes: MaybeCount,
  madeAt: v.optional(Frame),
  addedAt: v.optional(Frame),
});
export type MemoryHolder = v.InferOutput<typeof MemoryHolder>;

/** On a device, `total` is `free` + `otherProcesses` + `outsidePool` + `live` + `cached`, as PyTorch rounds them. */
export const Memory = v.object({
  of: v.picklist(["device", "host"]),
  requested: MaybeCount,
  total: MaybeCount,
  /** The cap on PyTorch's pool, or the cgroup's limit. */
  limit: MaybeCount,
  free: MaybeCount,
  otherProcesses: MaybeCount,
  /** This process's context, libraries and other allocators. */
  outsidePool: MaybeCount,
  /** The sum of those two, where the driver does not tell them apart. */
  elsewhere: MaybeCount,
  live: MaybeCount,
  cached: MaybeCount,
  /** Largest first. */
  holders: v.optional(v.array(MemoryHolder)),
  /** How many processes of the cgroup the kernel killed. */
  kills: MaybeCount,
});
export type Memory = v.InferOutput<typeof Memory>;

/** A smaller part of the tensors' bytes gets no row of its own. */
export const SHOWN_SHARE = 0.01;

export const heldBy = ({ bytes, savedBytes = 0 }: Pick<MemoryHolder, "bytes" | "savedBytes">): number =>
  bytes + savedBytes;

export const shownHolders = ({ holders = [], live = 0 }: Memory): MemoryHolder[] =>
  holders.filter((holder) => heldBy(holder) >= SHOWN_SHARE * live);
