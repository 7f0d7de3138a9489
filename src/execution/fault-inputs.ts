import type { Finding } from "../model/report.js";
import type { Scene } from "../scene/open.js";
import { inputProblem } from "../util/errors.js";
import type { ExecutionRecord } from "./record.js";
import type { FrameworkSignature } from "./signature.js";

/** All that there is to explain one fault from. Any part may be missing. */
export interface FaultInputs {
  /** A full core holds device memory. */
  core?: Pick<ExecutionRecord, "read">;
  scene?: Scene;
  record?: ExecutionRecord;
  /** What the log rules found beside it. */
  logFindings: Finding[];
  frameworks: FrameworkSignature[];
  /** Collects what is missing, and how to get it. */
  notes: string[];
}

/** Runs a step that the rest can do without. Damage that it meets becomes a note. */
export function attempt<Result>({ notes }: Pick<FaultInputs, "notes">, step: () => Result): Result | undefined {
  try {
    return step();
  } catch (error) {
    const problem = inputProblem(error);
    if (!notes.includes(problem)) notes.push(problem);
    return undefined;
  }
}
