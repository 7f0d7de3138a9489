/** What the Python side of the probe saves at a fault. Each part may be missing. */
import * as v from "valibot";
import { Address, Count, MaybeCount, MaybeText } from "../model/common.js";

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

export const Allocator = v.object({
  /** Given out at the fault, each with the size that was asked for. */
  blocks: v.array(Range),
  graphPools: v.array(Range),
  /** Oldest first on each device. */
  events: v.array(v.object({ ...Range.entries, time: Time, freed: v.boolean() })),
  /** No event after this time is missing. */
  tracedSince: v.optional(Time),
});
export type Allocator = v.InferOutput<typeof Allocator>;

/** What Inductor made of one graph: its Python module, whose file is named after `key`, and the graph as text. */
const InductorGraph = v.object({ key: v.string(), code: v.string(), graph: v.string() });
export type InductorGraph = v.InferOutput<typeof InductorGraph>;

/** A graph as Dynamo traced it. Sources and modules are in its notation: "L['self'].layers[0]". */
const TracedGraph = v.object({
  inputs: v.array(v.object({ source: v.string() })),
  /** By the node's name. `stack` is an index of `stacks`, which are written as in a traceback. */
  operators: v.record(v.string(), v.object({ stack: Count, module: MaybeText })),
  stacks: v.array(v.string()),
});
export type TracedGraph = v.InferOutput<typeof TracedGraph>;

/** A Triton function of the program's, from its `def` on. */
const TritonSource = v.object({ name: v.string(), file: v.string(), line: Count, text: v.string() });
export type TritonSource = v.InferOutput<typeof TritonSource>;

const NumbaKernel = v.object({
  symbol: v.string(),
  /** Of an array, which has `dimensions`, the type is that of its elements. */
  parameters: v.array(v.object({ name: v.string(), type: v.string(), dimensions: MaybeCount })),
});
export type NumbaKernel = v.InferOutput<typeof NumbaKernel>;

/** The program's only optimizer. */
const Optimizer = v.object({
  name: v.string(),
  /** When its last steps ended. */
  ends: v.array(Time),
  /** Its own count of its steps. */
  counted: MaybeCount,
  /** How many steps ended after `seenSince`. */
  seen: MaybeCount,
  seenSince: v.optional(Time),
});

export const PythonInventory = v.object({
  versions: v.optional(v.record(v.string(), v.string())),
  /** torch.distributed's default group. */
  processGroup: v.optional(v.object({ rank: Count, size: Count })),
  tensors: v.optional(v.array(LiveTensor)),
  /** Those of CuPy, Numba and JAX. */
  arrays: v.optional(v.array(LiveTensor)),
  /** Each was held by a call of a custom `backward` over that time. */
  gradients: v.optional(v.array(v.object({ ...LiveTensor.entries, from: Time, until: v.optional(Time) }))),
  /** Paths by address: "Towers.users". */
  modules: v.optional(v.record(v.string(), v.string())),
  optimizer: v.optional(Optimizer),
  inductorGraphs: v.optional(v.array(InductorGraph)),
  tracedGraphs: v.optional(v.array(TracedGraph)),
  tritonSources: v.optional(v.array(TritonSource)),
  numbaKernels: v.optional(v.array(NumbaKernel)),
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
