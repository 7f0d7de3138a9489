/** What a rule saw, before it is known whether that is a first cause, a repeat or a consequence. */
import type { Process } from "../model/common.js";
import type { Finding } from "../model/report.js";
import type { LogRule, Timestamp } from "./rule.js";
import type { TracebackPlace } from "./traceback.js";

export interface LogObservation
  extends Pick<LogRule, "role" | "rankState" | "followsAnyExit" | "isIndirect" | "isException"> {
  /** From the earliest line that showed it. */
  finding: Finding;
  precedence: number;
  /** The rule's id. */
  rule: string;
  file?: string;
  line?: number;
  stamp: Timestamp;
  /** Where it was last seen. */
  last?: { line: number; traceback?: TracebackPlace };
  /** How often it was seen. */
  count: number;
  /** Each process that reported it, by `processKey`, in the order in which they were read. */
  reporters: Map<string, { process: Process; time?: string }>;
}
