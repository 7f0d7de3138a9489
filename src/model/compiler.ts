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
