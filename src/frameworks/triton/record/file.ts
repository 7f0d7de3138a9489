/** A process's last Triton launches, as a scene keeps them. */
import * as v from "valibot";
import { Count, Dim3, MaybeCount, MaybeText } from "../../../model/common.js";

export const RECORD_ROLE = "triton-record";

/** A tensor has a `dtype`, and a constant that is no number its `value`. */
export const Parameter = v.object({ name: v.string(), type: v.string(), dtype: MaybeText, value: MaybeText });
export type Parameter = v.InferOutput<typeof Parameter>;

/** One compilation of a kernel. `asserts` has each `file:line` of one that can fail an assert. */
export const RecordedKernel = v.object({
  name: v.string(),
  parameters: v.array(Parameter),
  asserts: v.array(v.string()),
});
export type RecordedKernel = v.InferOutput<typeof RecordedKernel>;

/** A line that launched a kernel, at any time. */
export const Site = v.object({ kernel: Count, file: v.string(), line: Count, function: v.string() });
export type Site = v.InferOutput<typeof Site>;

const Passed = v.object({
  value: MaybeText,
  shape: v.optional(v.array(Count)),
  strides: v.optional(v.array(v.number())),
});
export type Passed = v.InferOutput<typeof Passed>;

export const LaunchRecord = v.object({
  faultsceneTritonRecord: v.literal(1),
  process: v.object({ pid: Count, rank: MaybeCount }),
  /** Inductor was loaded, which launches kernels unseen. */
  hasInductor: v.boolean(),
  /** Earlier launches than those listed were made. */
  isPartial: v.boolean(),
  kernels: v.array(RecordedKernel),
  sites: v.array(Site),
  /** Oldest first. A tensor's value is its address. */
  launches: v.array(v.object({ site: Count, grid: v.optional(Dim3), passed: v.array(Passed) })),
});
export type LaunchRecord = v.InferOutput<typeof LaunchRecord>;
