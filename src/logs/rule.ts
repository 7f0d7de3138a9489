/** Log rules are data. A platform lists them; the engine finds their lines, orders them and folds repeats. */
import type { Process, Vendor } from "../model/common.js";
import type { Category, Finding } from "../model/report.js";

export interface LogLine {
  /** 1-based, in its file. */
  number: number;
  /** Without colour codes and without the launcher's, container's or journal's prefix. */
  text: string;
  /** What that prefix said. */
  process?: Process;
  time?: string;
}

export interface LogMatch {
  file: string;
  line: LogLine;
  /** The pattern's named groups. */
  groups: Record<string, string | undefined>;
  /** The lines that `context` asked for, in file order, less those that are known to come from other processes. */
  before: LogLine[];
  after: LogLine[];
}

/**
 * - `cause`: names the fault itself (an assert's text, a page fault, a failed pass).
 * - `symptom`: proves a fault but reports it late or vaguely. It gives way to a cause, and stands when there is none.
 * - `aftermath`: may follow any failure (a peer's timeout, a closed socket). It stands only when nothing else does.
 * - `noise`: teardown. Listed under a finding, never one itself.
 * - `detail`: adds what its `describe` returns to the nearest finding of the same vendor and process.
 */
export type RuleRole = "cause" | "symptom" | "aftermath" | "noise" | "detail";

export interface LogRule {
  /** "nvidia/xid-79". */
  id: string;
  vendor: Vendor;
  category: Category;
  role: RuleRole;
  /** Literal, case-sensitive text, one of which is in every matching line. Rare words keep the scan fast. */
  triggers: string[];
  /** Tested on lines with a trigger. A group named `kernel` names the kernel; `device`, `rank` and `pid` the process. */
  pattern: RegExp;
  /** `{name}` stands for a named group, here and in `advice`. */
  summary: string;
  advice: string[];
  /** The document or source file that the message and its meaning come from. */
  source: string;
  context?: { before?: number; after?: number };
  /** For messages of several lines: fields that replace the rule's own, or `undefined` to drop the match. */
  describe?(match: LogMatch): Partial<Finding> | undefined;
}
