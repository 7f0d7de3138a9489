import type { Finding } from "../model/report.js";
import type { Scene } from "../scene/open.js";
import { InputError } from "../util/errors.js";
import type { Core } from "../vendors/nvidia/dump/core.js";
import type { Recording } from "./record.js";

/** All that there is of one fault. Any part may be missing. */
export interface Evidence {
  core?: Core;
  scene?: Scene;
  recording?: Recording;
  /** What the log rules found beside it. */
  logFindings: Finding[];
  /** Gathers what is missing, and how to get it. */
  notes: string[];
}

/** Runs a step that the rest can do without. Damage that it meets becomes a note. */
export function attempt<Result>({ notes }: Pick<Evidence, "notes">, step: () => Result): Result | undefined {
  try {
    return step();
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    if (!notes.includes(error.message)) notes.push(error.message);
    return undefined;
  }
}
