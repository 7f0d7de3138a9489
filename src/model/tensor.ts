import * as v from "valibot";
import { Address, Count } from "./common.js";

export const TensorSummary = v.object({
  /** Elements looked at: fewer than the tensor has when only a part was saved. */
  count: Count,
  /** Over the finite elements. Strings, since 64-bit integers do not fit a JSON number. */
  min: v.optional(v.string()),
  max: v.optional(v.string()),
  /** Of the finite elements; the deviation is NumPy's `std`. */
  mean: v.optional(v.number()),
  deviation: v.optional(v.number()),
  nan: v.optional(Count),
  inf: v.optional(Count),
  /** Elements far from all the others, in an integer tensor. */
  outliers: v.optional(v.array(v.object({ index: v.array(Count), value: v.string() }))),
  /** Counts in equal bins from `from` to `to`. `last` is the largest integer counted, if the last bin has room for more. */
  histogram: v.optional(
    v.object({ from: v.number(), to: v.number(), last: v.optional(v.number()), counts: v.array(Count) }),
  ),
  /** One phrase: "63 values in 0..15, one of 900000000". */
  text: v.string(),
});
export type TensorSummary = v.InferOutput<typeof TensorSummary>;

/** The tensor or allocation that a pointer points into. */
export const BufferInfo = v.object({
  address: v.optional(Address),
  bytes: v.optional(Count),
  /** `bytes` are those of a pool's allocation, which is rounded and may hold other arrays too. */
  pooled: v.optional(v.boolean()),
  /** The host's name for it: a Python variable or a module parameter. */
  name: v.optional(v.string()),
  /** PyTorch's spelling: "float32", "bfloat16", "int64", "float8_e4m3fn". */
  dtype: v.optional(v.string()),
  shape: v.optional(v.array(Count)),
  /** In elements. */
  strides: v.optional(v.array(v.number())),
  /** A vendor's storage layout, such as "FRACTAL_NZ". */
  format: v.optional(v.string()),
  role: v.optional(v.picklist(["input", "output", "workspace", "tiling"])),
  /** Absent for live memory of the kernel's own device. */
  state: v.optional(v.picklist(["freed", "host", "other-device", "unreadable"])),
  savedBytes: v.optional(Count),
  summary: v.optional(TensorSummary),
});
export type BufferInfo = v.InferOutput<typeof BufferInfo>;

export interface ExportedTensor {
  name: string;
  file: string;
  dtype: string;
  /** Differs from `dtype` where the file's format lacks that type, and holds the same values in a wider one. */
  fileDtype: string;
  shape: number[];
  summary: TensorSummary;
}

/** What `tensors --json` prints. */
export interface TensorExport {
  folder: string;
  tensors: ExportedTensor[];
  notes: string[];
}

/** How many elements from a tensor's first the one at `index` lies. */
export function elementOffset(index: readonly number[], strides: readonly number[]): number {
  return index.reduce((sum, at, axis) => sum + at * (strides[axis] ?? 0), 0);
}
