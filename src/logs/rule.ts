/** Log rules are data. A platform lists them; the engine finds their lines, orders them and folds repeats. */

import type { ByteSource } from "../formats/bytes.js";
import type { Process, Vendor } from "../model/common.js";
import type { OptionalFields } from "../model/finding.js";
import type { RankEvent } from "../model/job.js";
import type { Category } from "../model/report.js";

export interface Timestamp {
  /** ISO 8601, where the line gave a whole date. */
  time?: string;
  /** "12-25 06:18:44.160", since many loggers leave the year out. */
  clock?: string;
  /** Seconds since the machine started, as the kernel logs them. */
  uptime?: number;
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
  /** It gave that of an error, or a higher one. */
  isError?: true;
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
 * - `warning`: the program may have gone on. It stands only when the log ends after it, or the job dies with no other reason.
 * - `noise`: teardown. Listed under a finding, never one itself.
 * - `ordinary`: a failure of no known kind (a Python exception, a kill). Its `Failure` says what it may become.
 * - `harmless`: looks like an error and is known to be none, so it is not read by its shape either.
 * - `detail`: adds what its `describe` returns to the nearest finding of the same vendor and process.
 */
export type RuleRole = "cause" | "symptom" | "aftermath" | "warning" | "noise" | "ordinary" | "harmless" | "detail";

/** What the shape of a message tells of a failure. */
export interface Failure {
  /**
   * - `reason`: why it failed (an exception, a failed check, a diagnostic, an interrupt).
   * - `signal`: that a process was killed, or crashed on the host.
   * - `relay`: only that something else has failed (a child, a peer, a connection).
   * - `status`: only that a process has ended badly.
   * - `remark`: an error that was logged, which the program may well have lived through.
   */
  says: "reason" | "signal" | "relay" | "status" | "remark";
  /**
   * Healthy jobs print these too.
   * - `words`: no more than a failure's words. It counts just before a failure, or the log's end.
   * - `warning`: it counts just before a death that gives no reason.
   * - `request`: a signal to stop. It counts when errors follow, which are then the shutdown's.
   */
  weak?: "words" | "warning" | "request";
  /** A program's own way to say that a call has failed, after the library has printed why. */
  isVague?: boolean;
  /** A kill or a cancellation, which nothing that the process printed brought about. */
  isFromOutside?: boolean;
  /** An accelerator's or a compiler's component raised it. */
  isOwned: boolean;
  /** No process lives through it. */
  isFatal: boolean;
}

/** Fields that replace the rule's own. `process` adds to what the line's prefix said. */
export type Description = OptionalFields & Partial<Pick<LogRule, "role" | "rankState" | "precedence" | "failure">>;

export const HARMLESS: Description = { role: "harmless", signature: "harmless" };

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
  /** Nothing else in a log follows from it. */
  hasNoEffects?: true;
  failure?: Failure;
  /** A detail that is the start or the end of one run of a job. */
  marks?: "start" | "end";
  /** The pattern is also tested, with no trigger, on each of a log's last lines that no other rule has taken. */
  readsTail?: true;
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
  /** For what only the whole log shows. Called after the scan, if the rule matched; `undefined` drops what it saw. */
  review?(source: ByteSource, tail: LogLine[]): Description | undefined;
}

/** Rules that take from `shared` each field that they do not state. One with no pattern matches wherever a trigger does. */
export function rulesWith<Shared extends Partial<LogRule>>(
  shared: Shared,
  rules: (Omit<LogRule, keyof Shared | "pattern" | "advice"> & Partial<LogRule>)[],
): LogRule[] {
  return rules.map((rule) => ({ pattern: /./, advice: [], ...shared, ...rule }) as LogRule);
}
