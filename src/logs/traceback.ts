import type { Frame } from "../model/common.js";
import type { LogLine } from "./rule.js";

const FRAME = /^[\s|]*File "(?<file>[^"]+)", line (?<line>\d{1,9})(?:, in (?<name>.+))?/;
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
    if (frames.length === 0 && /^[\w.]+(?:Error|Exception)\b/.test(text)) break;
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
