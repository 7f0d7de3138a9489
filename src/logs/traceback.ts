import type { Fact, Frame } from "../model/common.js";
import { factsOf } from "../model/facts.js";
import { isLibraryFrame, userFrame } from "../model/frames.js";
import type { Finding } from "../model/report.js";
import type { LogLine } from "./rule.js";

/** How many lines before an exception a rule should ask for, to see its traceback. */
export const TRACEBACK_LINES = 120;

const FRAME = /^[\s|]*File "(?<file>[^"]+)", line (?<line>\d{1,9})(?:, in (?<name>.+))?/;
const EXCEPTION = /^[\w.]+(?:Error|Exception)\b/;
/** A frame's source text and its markers, which stand between it and the next frame or the exception. */
const MAX_LINES_BETWEEN = 8;

/** The frames of the Python traceback that ends these lines, innermost first. */
export function tracebackIn(before: LogLine[]): Frame[] {
  const frames: Frame[] = [];
  let gap = 0;
  for (let at = before.length - 1; at >= 0 && gap <= MAX_LINES_BETWEEN; at--) {
    const text = before[at]?.text ?? "";
    if (text.includes("Traceback (most recent call last)")) break;
    const { file, line, name } = FRAME.exec(text)?.groups ?? {};
    // An exception before any frame: that traceback is its own.
    if (frames.length === 0 && EXCEPTION.test(text)) break;
    if (!file) gap++;
    else {
      const next = before[at + 1]?.text ?? "";
      const source = gap > 0 && /^\s{3,}\S/.test(next) ? next.trim() : undefined;
      frames.push({ ...(name && { function: name.trim() }), file, line: Number(line), ...(source && { source }) });
      gap = 0;
    }
  }
  return frames;
}

/** Whether the exception whose traceback starts with this frame was caught by nothing. */
export function endsProcess(outermost: Frame | undefined): boolean {
  // A package that is being imported may print an exception and go on.
  if (outermost?.function === "<module>") return !isLibraryFrame(outermost);
  return (
    /^(?:_run_module_as_main|_wrap)$/.test(outermost?.function ?? "") ||
    /multiprocessing.process/.test(outermost?.file ?? "")
  );
}

export interface TracebackPlace {
  outermost: Frame;
  /** The line on which the first of the chained tracebacks starts, or 0 if that is out of sight. */
  chainStart: number;
}

const CHAIN_LINK = /^(?:During handling of the above exception|The above exception was the direct cause)/;
const MAX_CHAIN_LINES = 1024;

/** Of the traceback that `line` ends. `linesBefore` is asked for little more than is needed. */
export function placeOfTraceback(line: LogLine, linesBefore: (count: number) => LogLine[]): TracebackPlace | undefined {
  if (!EXCEPTION.test(line.text)) return undefined;
  for (let count = 2 * MAX_LINES_BETWEEN; ; count *= 4) {
    const before = linesBefore(count);
    const outermost = tracebackIn(before).at(-1);
    if (!outermost) return undefined;
    const lines = before.filter(({ text }) => text.trim());
    const isStart = (at: number) => lines[at]?.text.includes("Traceback (most recent call last)") === true;
    const start = lines.findLastIndex((_, at) => isStart(at) && !CHAIN_LINK.test(lines[at - 1]?.text ?? ""));
    const isAll = before.length < count;
    if (start > 0 || (start === 0 && isAll)) return { outermost, chainStart: lines[start]?.number ?? 0 };
    if (isAll || count >= MAX_CHAIN_LINES)
      return lines.some((_, at) => isStart(at)) ? { outermost, chainStart: 0 } : undefined;
  }
}

/** For an error that the failing call itself raised: that call is the top of the traceback. */
export function raisedAt(before: LogLine[]): Pick<Finding, "process"> {
  const stack = tracebackIn(before);
  return stack.length > 0 ? { process: { stack } } : {};
}

/** For an error that the device reported late: the traceback is only where the host next looked. */
export function noticedAt(before: LogLine[]): Fact[] {
  const frames = tracebackIn(before);
  const places = [...new Set([frames[0], userFrame(frames)])].flatMap((frame) =>
    frame ? [`${frame.file}:${frame.line}`, frame.function].filter(Boolean).join(" in ") : [],
  );
  return factsOf({ "noticed at": places[0], "called from": places[1] }, "symbols");
}
