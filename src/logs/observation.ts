/** What a rule saw, before it is known whether that is a first cause, a repeat or a consequence. */
import type { Process } from "../model/common.js";
import type { Finding } from "../model/report.js";
import type { Sequel } from "./progress.js";
import type { LogRule, Timestamp } from "./rule.js";
import type { TracebackPlace } from "./traceback.js";

export interface LogObservation
  extends Pick<
    LogRule,
    "role" | "rankState" | "followsAnyExit" | "isIndirect" | "isException" | "hasNoEffects" | "failure" | "marks"
  > {
  /** From the earliest line that showed it. */
  finding: Finding;
  precedence: number;
  /** The rule's id. */
  rule: string;
  file?: string;
  line?: number;
  stamp: Timestamp;
  /** The line on which its traceback starts, or the first of a chain. */
  start?: number;
  /** Where it was last seen, and what came after. */
  last?: { line: number; stamp?: Timestamp; traceback?: TracebackPlace; sequel?: Sequel };
  /** In a file of several runs, counted from 1. */
  runs?: { first: number; last: number; of: number };
  /** How often it was seen. */
  count: number;
  /** Each process that reported it, by `processKey`, in the order in which they were read. */
  reporters: Map<string, { process: Process; time?: string }>;
}
