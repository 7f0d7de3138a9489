/** `replay.json`: what the capture's own replay of the unfinished launches met. The scene's core is then that replay's. */
import * as v from "valibot";
import { Count } from "../model/common.js";
import { FaultRecord } from "./probe-file.js";

export const ReplayedFault = v.object({
  /** The driver's result. Absent if the kernel was still running. */
  status: v.optional(Count),
  faultRecord: v.optional(FaultRecord),
  /** Signed decimal distances by which buffers, or the module's variables, lay from where the program had them. */
  shifts: v.array(v.string()),
  /** Some of those are of buffers. */
  moved: v.boolean(),
  /** The core's blocks have this much shared memory that the kernel never had. */
  extraSharedBytes: v.optional(Count),
  /** The place and text of each assert that it printed. */
  asserts: v.optional(v.array(v.string())),
  /** Whether it printed the assert that the program did. Absent unless both printed one. */
  isSameAssert: v.optional(v.boolean()),
});
export type ReplayedFault = v.InferOutput<typeof ReplayedFault>;

export const ReplayRecord = v.object({
  /** The `id` of the launch that met the fault. Empty if none did. */
  launch: v.string(),
  /** How many unlike launches may also have faulted, since they met a like fault or were not run. */
  rivals: Count,
  /** Each replay of that launch. If the scene has a core, it is that of the last. */
  faults: v.array(ReplayedFault),
  /** Every launch that may have faulted ran to its end, on the whole GPU and at the program's addresses. */
  ranClean: v.optional(v.boolean()),
});
export type ReplayRecord = v.InferOutput<typeof ReplayRecord>;
