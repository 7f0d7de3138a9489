/** What a scene says of a failed compile, beside the compiler's own output. */
import * as v from "valibot";
import { Count, Frame } from "../../model/common.js";

export const PATHS = {
  record: "compiler/compile.json",
  output: "compiler/output.txt",
  stages: "compiler/stages",
  reproducer: "reproducer",
  script: "reproducer/reproduce.sh",
};

export const CompileRecord = v.object({
  version: v.optional(v.string()),
  /** The source files of the command that failed. */
  sources: v.optional(v.array(v.string())),
  kernel: v.optional(v.string()),
  /** The Python code that asked for the compile, innermost first. */
  stack: v.optional(v.array(Frame)),
  /** A Triton kernel's integer `constexpr` arguments, with `num_warps` and `num_stages`. */
  settings: v.optional(v.record(v.string(), v.number())),
  /** Back end, chip and warp size: "cuda:90:32". */
  target: v.optional(v.string()),
  stage: v.optional(v.string()),
  /** The pass that failed, by the headers of MLIR's dumps. */
  pass: v.optional(v.string()),
  shortage: v.optional(v.object({ resource: v.string(), required: Count, available: Count })),
  /** The line of the kernel that Triton's front end or ptxas refused. */
  place: v.optional(Frame),
  lineFromDef: v.optional(Count),
});
export type CompileRecord = v.InferOutput<typeof CompileRecord>;
