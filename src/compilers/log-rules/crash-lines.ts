/** Finds, in a build's log, the lines that one crash printed. */
import type { LogLine, LogMatch } from "../../logs/rule.js";
import { nativeFrame } from "../crash/backtrace.js";
import { fatalError } from "../crash/error-line.js";

/** What may follow a crash's cause, in the order in which it is printed. Any of it may be missing. */
const CRASH_PARTS = [
  /PLEASE submit a bug report to/,
  /Stack dump:/,
  /^\s*0\.\s+Program arguments: /,
  /unable to execute command: (?!No such|Exec|posix_spawn|program not)|' died (?:due to signal|with status)|signal terminated program|Please submit a full bug report|'[\w+]+' died due/,
  /(?:frontend|amdgcn-link|llc) command failed (?:with exit code (?!1\b)|due to signal)|' core dumped/,
];

/** The place of a line in that order, or `undefined` for any other line. */
function partOf({ text }: LogLine): number | undefined {
  const at = CRASH_PARTS.findIndex((pattern) => pattern.test(text));
  if (at >= 0) return at + 1;
  return /rror|ERROR|Assertion|UNREACHABLE/.test(text) && fatalError(text) ? 0 : undefined;
}

/** GCC says where it was before it says that it crashed, and `llvm_unreachable` prints its message first. */
const PREAMBLE = /during \w+ pass: |: In [\w ]+ [‘']|^FAILED: /;
const PREAMBLE_LINES = 12;
/** Apart from a stack, the parts of one crash lie closer together than this. */
const MAX_GAP = 60;
const isStackLine = ({ text }: LogLine) => nativeFrame(text) !== undefined || /^\s+\S+:\d+$|^\s*\d+\.\s/.test(text);

/** The lines up to the next part of a crash, or as far as one could be. */
function reach(lines: LogLine[]): { passed: LogLine[]; part?: number } {
  let gap = 0;
  for (const [at, line] of lines.entries()) {
    const part = partOf(line);
    if (part === undefined && !isStackLine(line)) gap++;
    if (part !== undefined || gap > MAX_GAP) return { passed: lines.slice(0, at), part };
  }
  return { passed: lines };
}

/** Whether any of these lines is part of a crash. */
export function holdsCrash(lines: LogLine[]): boolean {
  return lines.some((line) => partOf(line) !== undefined);
}

export interface CrashLines {
  /** The first line that shows the crash. */
  first: LogLine;
  lines: LogLine[];
}

/** `undefined` unless the matched line is the first that shows its crash. */
export function crashLinesAt({ line, before, after }: LogMatch): CrashLines | undefined {
  let part = partOf(line);
  const earlier = reach(before.toReversed());
  if (part === undefined || (earlier.part !== undefined && earlier.part < part)) return undefined;
  const near = earlier.passed.slice(0, PREAMBLE_LINES).reverse();
  const start = near.findIndex(({ text }) => PREAMBLE.test(text));
  const lines = [...near.slice(start >= 0 ? start : line.text.includes("UNREACHABLE") ? -1 : near.length), line];
  for (let rest = after; ; ) {
    const next = reach(rest);
    const continues: boolean = next.part !== undefined && next.part > part;
    const count: number = next.passed.length + Number(continues);
    lines.push(...rest.slice(0, count));
    if (!continues) break;
    [part, rest] = [next.part ?? part, rest.slice(count)];
  }
  const whole = unwrapped(lines);
  return {
    first: whole.findLast(({ number, text }) => number <= line.number && text.includes(line.text)) ?? line,
    lines: whole,
  };
}

const MIN_TERMINAL_WIDTH = 72;
const STARTS_AFRESH = /^(?:\s\s|\t|$| ?#\d|0x[0-9a-f]+ |\d+\.\s|\/\S+\(|\S*make(?:\[\d+\])?: |\[ *\d)/;

/** Joins the lines that a terminal broke: several of the greatest length, each followed by the rest of itself. */
function unwrapped(lines: LogLine[]): LogLine[] {
  // What follows the crash's own lines may have been pasted from elsewhere.
  const own = lines.slice(0, lines.findLastIndex((line) => partOf(line) !== undefined || isStackLine(line)) + 1);
  const width = own.reduce((widest, { text }) => Math.max(widest, text.length), MIN_TERMINAL_WIDTH);
  const continues = (line: LogLine, at: number) =>
    own[at - 1]?.text.length === width && !STARTS_AFRESH.test(line.text) && partOf(line) === undefined;
  if (lines.filter(continues).length < 2) return lines;
  const joined: LogLine[] = [];
  for (const [at, line] of lines.entries()) {
    const last = continues(line, at) ? joined.pop() : undefined;
    joined.push(last ? { ...last, text: last.text + line.text } : line);
  }
  return joined;
}
