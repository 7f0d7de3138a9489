/** What the Python side of the probe saves at a fault. Each part may be missing. */
import * as v from "valibot";
import { Address, Count } from "../model/common.js";

/** Nanoseconds since the epoch. */
export const Time = v.pipe(v.string(), v.regex(/^\d{1,20}$/));

export const Range = v.object({ address: Address, bytes: Count });
export type Range = v.InferOutput<typeof Range>;

export const LiveTensor = v.object({
  address: Address,
  dtype: v.string(),
  elementBytes: Count,
  shape: v.array(Count),
  strides: v.array(Count),
  view: v.boolean(),
  name: v.optional(v.string()),
});
export type LiveTensor = v.InferOutput<typeof LiveTensor>;

const Allocator = v.object({
  /** Given out at the fault, each with the size that was asked for. */
  blocks: v.array(Range),
  graphPools: v.array(Range),
  /** Oldest first on each device. */
  events: v.array(v.object({ ...Range.entries, time: Time, freed: v.boolean() })),
  /** No event after this time is missing. */
  tracedSince: v.optional(Time),
});
export type Allocator = v.InferOutput<typeof Allocator>;

export const PythonInventory = v.object({
  versions: v.optional(v.record(v.string(), v.string())),
  /** torch.distributed's default group. */
  processGroup: v.optional(v.object({ rank: Count, size: Count })),
  tensors: v.optional(v.array(LiveTensor)),
  allocator: v.optional(Allocator),
  tritonKernels: v.optional(
    v.array(
      v.object({
        symbol: v.string(),
        handle: Address,
        parameters: v.array(v.object({ name: v.string(), type: v.string() })),
      }),
    ),
  ),
});
export type PythonInventory = v.InferOutput<typeof PythonInventory>;
