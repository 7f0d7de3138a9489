/** Small helpers for a rule's `describe`. */
import type { Dim3 } from "../model/common.js";
import type { Evidence } from "../model/report.js";
import { evidenceOf } from "./describe.js";
import type { LogLine, LogMatch } from "./rule.js";

/** The matched line, then these. */
export function quote({ file, line }: LogMatch, ...others: (LogLine | undefined)[]): Evidence[] {
  return [line, ...others].flatMap((quoted) => (quoted?.text.trim() ? evidenceOf(file, quoted) : []));
}

/** The named groups of the first of these lines that matches. */
export function groupsIn(lines: LogLine[], pattern: RegExp): Record<string, string | undefined> {
  for (const { text } of lines) {
    const match = pattern.exec(text);
    if (match) return match.groups ?? {};
  }
  return {};
}

/** "3,0,0" or "3, 0, 0". */
export function dim3From(text: string | undefined): Dim3 | undefined {
  const [, x, y, z] = /^(\d{1,10}), ?(\d{1,10}), ?(\d{1,10})$/.exec(text ?? "") ?? [];
  return z === undefined ? undefined : [Number(x), Number(y), Number(z)];
}

const SOURCE_CODE =
  /^(?:[-+]|(?:-+>)? *\d+ [│|]?)?\s*(?:(?:if|elif|except|raise|assert|case|return|with|or|and|f?printf)[ (]|# |\/\/ |f?"[^"]*",?$|std::c(?:err|out) <<)/;

/** A line of source in a traceback, a diagnostic or a diff, which may well spell an error's name or text. */
export function isSourceCode(text: string): boolean {
  return SOURCE_CODE.test(text);
}

const WARNING = /(?:^|[\s[|:])(?:W|WARN|WARNING|[Ww]arning|\w+Warning|W\d{3,4}|I|INFO|I\d{4})[\s\]:|]/;
/** A wrapper such as Airflow logs each line of its child's output as a remark, the last line of a traceback too. */
const RELAYED = /\bINFO[\]\s:|-]+(?:\[rank\d+\]: )?[\w.]+(?:Error|Exception): /;

/** Whether a line is a warning or a remark, after which the program went on. NCCL calls every failure a warning. */
export function wasSurvived({ text, isRemark }: LogLine): boolean {
  const start = text.slice(0, 200);
  return (isRemark || WARNING.test(start)) && !RELAYED.test(start) && !text.includes("NCCL WARN");
}

const HYPOTHETICAL =
  /\b(?:(?:if|when|should) you|in case of|to (?:avoid|prevent)|(?:may|might|can|could) (?:cause|lead to|result in))\b[^.:!]{0,60}$/i;
const PASSED_TEST = /::test.* (?:PASSED|SKIPPED|XFAIL)\b|^(?:PASSED|SKIPPED|XFAIL) /;

/** Whether the message that starts at `index` is only mentioned: in a tip, or in the name of a test that passed. */
export function isOnlyMentioned(text: string, index: number): boolean {
  return HYPOTHETICAL.test(text.slice(Math.max(0, index - 100), index)) || PASSED_TEST.test(text.slice(0, 1000));
}
