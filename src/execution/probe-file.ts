/** `probe.json`: the launches and allocations that the probe had seen when it held the process. */
import * as v from "valibot";
import { GUARD_SIDES } from "../model/choices.js";
import { Address, Count, Dim3, Frame } from "../model/common.js";
import { Access } from "../model/kernel.js";
import { Allocator, Range, Time } from "./python-file.js";

export const KernelRecord = v.object({
  /** A key of `kernels`. Absent for a graph, and where the driver would not name it. */
  kernel: v.optional(Count),
  /** When it was enqueued; in a graph, when it was captured. */
  time: v.optional(Time),
  grid: Dim3,
  block: Dim3,
  cluster: v.optional(Dim3),
  cooperative: v.optional(v.boolean()),
  shared: Count,
  /** Indices of `frames`, innermost first. */
  stack: v.array(Count),
  /** In hex. */
  parameters: v.optional(v.string()),
});
export type KernelRecord = v.InferOutput<typeof KernelRecord>;

export const RingEntry = v.object({
  ...KernelRecord.entries,
  time: Time,
  stream: Address,
  context: Address,
  device: v.number(),
  finished: v.boolean(),
  /** Its stream never came to it, and so to no later launch either. */
  unreached: v.optional(v.boolean()),
  /** A key of `graphs`, which lacks it if the graph has changed since. */
  graph: v.optional(Count),
  /** Where PyTorch's autograd stood on the launching thread. */
  autograd: v.optional(
    v.object({
      thread: Count,
      /** How many nodes the thread had made. */
      made: Count,
      /** In the backward pass: the running node's mangled type and number, and the stack of the launch that made it. */
      node: v.optional(v.string()),
      sequence: v.optional(Count),
      forward: v.optional(KernelRecord.entries.stack),
    }),
  ),
});
export type RingEntry = v.InferOutput<typeof RingEntry>;

/** A copy or a fill. Of one that is `unknown`, such as a batch, not even the target is known. */
export const TransferRecord = v.object({
  kind: v.picklist(["copy", "fill", "unknown"]),
  to: Address,
  /** Of one row. */
  bytes: Count,
  rows: v.optional(v.object({ count: Count, toPitch: Count, fromPitch: Count })),
  from: v.optional(Address),
  /** The program said so. Without this, `from` may still be the host's. */
  fromHost: v.optional(v.boolean()),
  /** In hex: the bytes that a fill repeats. */
  pattern: v.optional(v.string()),
  stack: KernelRecord.entries.stack,
});
export type TransferRecord = v.InferOutput<typeof TransferRecord>;

const Graph = v.object({
  complete: v.boolean(),
  kernels: v.array(KernelRecord),
  /** Each with the number of kernels before it, and the time of its capture. */
  transfers: v.optional(v.array(v.object({ ...TransferRecord.entries, after: Count, time: v.optional(Time) }))),
});

export const Allocation = v.object({
  ...Range.entries,
  /** `mapped` is one chunk of virtual memory management, as in PyTorch's expandable segments. `imported` is another process's. */
  kind: v.picklist(["device", "mapped", "pool", "managed", "pinned", "imported"]),
  device: v.number(),
  context: Address,
  allocated: Time,
  freed: v.optional(Time),
});
export type Allocation = v.InferOutput<typeof Allocation>;

/** What the hardware recorded of a fault. An assert and a trap leave both lists empty. */
export const FaultRecord = v.object({
  /** From the memory management unit: 4 KiB pages that were not there. A sandbox may withhold the address. */
  pages: v.array(v.object({ address: v.optional(Address), access: Access.entries.kind })),
  /** From the multiprocessors. `error` is the hardware's own code, and `address` means something only for some. */
  warps: v.array(v.object({ error: Count, pc: Address, address: Address })),
});
export type FaultRecord = v.InferOutput<typeof FaultRecord>;

export const LoadedModule = v.object({
  id: Count,
  /** Those that the program has looked up. */
  variables: v.array(v.object({ ...Range.entries, symbol: v.string() })),
});
export type LoadedModule = v.InferOutput<typeof LoadedModule>;

/** What `--guard` had laid out. */
const Guard = v.object({
  side: v.picklist(GUARD_SIDES),
  alignment: Count,
  /** Each is one buffer's pages and the gaps beside them, or was lately. */
  reserved: v.array(Range),
  allocator: Allocator,
});
export type Guard = v.InferOutput<typeof Guard>;

export const ProbeRecord = v.object({
  trigger: v.picklist(["core", "hang", "error"]),
  errorCode: v.optional(Count),
  dumpBegan: v.optional(v.boolean()),
  faultRecord: v.optional(FaultRecord),
  /** Some GPU was given access to another's memory. */
  peerAccess: v.optional(v.boolean()),
  /** Kernels can use the host's ordinary memory, as on Grace and with HMM. */
  pageableAccess: v.optional(v.boolean()),
  /** Oldest first. */
  launches: v.array(RingEntry),
  graphs: v.record(v.string(), Graph),
  kernels: v.record(
    v.string(),
    v.object({
      handle: Address,
      symbol: v.string(),
      module: v.optional(LoadedModule),
      layout: v.optional(v.array(v.object({ offset: Count, bytes: Count }))),
    }),
  ),
  /** `self` is the PyTorch module that a frame calls. */
  frames: v.array(v.object({ ...Frame.entries, self: v.optional(Address) })),
  allocations: v.array(Allocation),
  guard: v.optional(Guard),
  /** The process's ordinary memory. */
  hostMemory: v.array(Range),
});
export type ProbeRecord = v.InferOutput<typeof ProbeRecord>;

/** Whether the driver began a core, even one that it did not finish. Not every scene has the field. */
export function dumpBeganIn({ dumpBegan, trigger }: ProbeRecord): boolean {
  return dumpBegan ?? trigger === "core";
}
