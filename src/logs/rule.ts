/** Log rules are data. A platform lists them; the engine finds their lines, orders them and folds repeats. */

import type { Process, Vendor } from "../model/common.js";
import type { OptionalFields } from "../model/finding.js";
import type { RankEvent } from "../model/job.js";
import type { Category } from "../model/report.js";

export interface Timestamp {
  /** ISO 8601, where the line gave a whole date. */
  time?: string;
  /** "12-25 06:18:44.160", since many loggers leave the year out. */
  clock?: string;
}

export interface LogLine extends Timestamp {
  /** 1-based, in its file. */
  number: number;
  /** Without colour codes and without the launcher's, container's or journal's prefix. */
  text: string;
  /** What that prefix said. */
  process?: Process;
  /** The prefix gave a level below that of an error. */
  isRemark?: true;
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
 * - `warning`: the program went on. It stands only when the log shows no failure of any kind, and is dropped otherwise.
 * - `noise`: teardown. Listed under a finding, never one itself.
 * - `ordinary`: a failure that is no accelerator's or compiler's (a Python exception, a kill). At most a note.
 * - `detail`: adds what its `describe` returns to the nearest finding of the same vendor and process.
 */
export type RuleRole = "cause" | "symptom" | "aftermath" | "warning" | "noise" | "ordinary" | "detail";

/** Fields that replace the rule's own. `process` adds to what the line's prefix said. */
export type Description = OptionalFields & Partial<Pick<LogRule, "role" | "rankState" | "precedence">>;

export interface LogRule {
  /** "nvidia/xid-79". */
  id: string;
  vendor: Vendor;
  category: Category;
  role: RuleRole;
  /** Of two rules with one role, the higher wins a line, and stands as the finding though it came later. Default 0. */
  precedence?: number;
  /** What the line says of its rank, where role and category do not tell. */
  rankState?: RankEvent["state"];
  /** A peer's exit gives this message, whatever the peer died of. */
  followsAnyExit?: true;
  /** It only points to a fault that is reported elsewhere, so any other observation of that fault replaces it. */
  isIndirect?: true;
  /** The message is a Python exception's, even where it is printed with no traceback. */
  isException?: true;
  /** Literal, case-sensitive text, one of which is in every matching line. Under 7 bytes, it slows the scan. */
  triggers: string[];
  /** Tested on lines with a trigger. A group named `kernel` names the kernel; `host`, `device`, `rank`, `pid` the process. */
  pattern: RegExp;
  /** `{name}` stands for a named group, here and in `advice`. */
  summary: string;
  advice: string[];
  /** The document or source file that the message and its meaning come from. */
  source: string;
  context?: { before?: number; after?: number };
  /** For messages of several lines: fields that replace the rule's own, or `undefined` to drop the match. */
  describe?(match: LogMatch): Description | undefined;
}

/** Rules that take from `shared` each field that they do not state. One with no pattern matches wherever a trigger does. */
export function rulesWith<Shared extends Partial<LogRule>>(
  shared: Shared,
  rules: (Omit<LogRule, keyof Shared | "pattern" | "advice"> & Partial<LogRule>)[],
): LogRule[] {
  return rules.map((rule) => ({ pattern: /./, advice: [], ...shared, ...rule }) as LogRule);
}
