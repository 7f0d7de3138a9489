/** `probe.json`: the launches and allocations that the probe had seen when it held the process. */
import * as v from "valibot";
import { Address, Count, Dim3, Frame } from "../model/common.js";
import { Range, Time } from "./python-file.js";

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
  /** A key of `graphs`, which lacks it if the graph has changed since. */
  graph: v.optional(Count),
});
export type RingEntry = v.InferOutput<typeof RingEntry>;

export const Allocation = v.object({
  ...Range.entries,
  /** `mapped` is one chunk of virtual memory management, as in PyTorch's expandable segments. */
  kind: v.picklist(["device", "mapped", "pool", "managed", "pinned"]),
  device: v.number(),
  context: Address,
  allocated: Time,
  freed: v.optional(Time),
});
export type Allocation = v.InferOutput<typeof Allocation>;

export const ProbeRecord = v.object({
  trigger: v.picklist(["core", "hang", "error"]),
  errorCode: v.optional(Count),
  dumpBegan: v.optional(v.boolean()),
  /** Oldest first. */
  launches: v.array(RingEntry),
  graphs: v.record(v.string(), v.object({ complete: v.boolean(), kernels: v.array(KernelRecord) })),
  kernels: v.record(
    v.string(),
    v.object({
      handle: Address,
      symbol: v.string(),
      layout: v.optional(v.array(v.object({ offset: Count, bytes: Count }))),
    }),
  ),
  frames: v.array(Frame),
  allocations: v.array(Allocation),
  /** The process's ordinary memory. */
  hostMemory: v.array(Range),
});
export type ProbeRecord = v.InferOutput<typeof ProbeRecord>;

/** Whether the driver began a core, even one that it did not finish. Not every scene has the field. */
export function dumpBeganIn({ dumpBegan, trigger }: ProbeRecord): boolean {
  return dumpBegan ?? trigger === "core";
}
