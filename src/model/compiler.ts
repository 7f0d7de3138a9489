import * as v from "valibot";

/** What a finding says of a compiler that crashed or refused. */
export const CompilerInfo = v.object({
  name: v.string(),
  version: v.optional(v.string()),
  pass: v.optional(v.string()),
  function: v.optional(v.string()),
  operation: v.optional(v.string()),
});
export type CompilerInfo = v.InferOutput<typeof CompilerInfo>;

/** Text of the original that a reduced reproducer still holds. */
export interface KeptText {
  kind: "name" | "string" | "number" | "option";
  text: string;
}

/** The files of a folder that `reduce` wrote, apart from its source. */
export const REDUCED_PATHS = { script: "reproduce.sh", output: "compiler-output.txt", record: "reduction.json" };

/** `reduction.json`: what a bug report needs that the other files do not say. Fields are only ever added. */
export const ReductionRecord = v.object({
  version: v.optional(v.string()),
  toolchain: v.optional(v.string()),
  /** Of the source, the script and the output. If they have been edited since, the fields below no longer hold. */
  sha256: v.string(),
  /** Every name and literal was tried, on a failure that always recurs. So the failure needs all that is kept. */
  scrubbed: v.boolean(),
  kept: v.array(v.object({ kind: v.picklist(["name", "string", "number", "option"]), text: v.string() })),
  checkedBy: v.optional(v.string()),
  doubt: v.optional(v.string()),
});
export type ReductionRecord = v.InferOutput<typeof ReductionRecord>;

export interface SourceSize {
  bytes: number;
  tokens: number;
}

/** What `reduce` did. */
export interface Reduction {
  /** False when it was interrupted: the result is the best so far. */
  finished: boolean;
  /** The failure that was kept, in the compiler's words. Absent under a test script. */
  failure?: string;
  /** The compiler's. */
  version?: string;
  /** A second compiler, which accepts the result. Without one, a note says why. */
  checkedBy?: string;
  files: { source: string; script: string; output?: string };
  /** What the script runs. */
  command: string[];
  before: SourceSize;
  after: SourceSize;
  /** For the user to judge before sharing. */
  kept: KeptText[];
  compilerRuns: number;
  seconds: number;
  notes: string[];
}
