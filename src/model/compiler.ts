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
