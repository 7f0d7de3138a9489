/** MLIR's diagnostics: the operation, and its place in the Python source. */
import type { LogLine } from "../../logs/rule.js";
import type { Frame } from "../../model/common.js";
import { fatalError, ordinaryError } from "../crash/error-line.js";

const PLACE = /(?<file>[^\s"(]+\.py)"?:(?<line>\d{1,9}):\d+/g;
const OPERATION =
  /'([a-z_]+\.[\w.]+)' op |operation '([a-z_]+\.[\w.]+)'|current operation: (?:[^"]*= )?"([a-z_]+\.[\w.]+)"/;

/** Whether a line is a diagnostic of MLIR's, and not merely some error that was printed earlier. */
export function isDiagnostic({ text }: LogLine): boolean {
  const isPlaced =
    /(?:\.py|\.mlir|\.tt\w+|<unknown>):\d+(?::\d+)?: error: |loc\(.*\): error: |(?:^|:\d+: )error: (?:'\w+\.[\w.]+' op |failed to legalize)|^error: '\w+\./.test(
      text,
    );
  return (isPlaced && ordinaryError(text) !== undefined) || fatalError(text) !== undefined;
}

export function wordsOf({ text }: LogLine): string {
  const cause = fatalError(text);
  if (cause?.kind === "assertion") return `assertion \`${cause.text}\` failed at ${cause.site}`;
  return cause?.text ?? text.slice(text.indexOf("error: ") + "error: ".length).trim();
}

/** Innermost first. `lines` start with the diagnostic; its notes name the callers of an inlined function. */
export function placesIn([first, ...rest]: LogLine[]): Frame[] {
  const callers = rest.filter(({ text }) => text.includes(": note: called from"));
  return [first, ...callers].flatMap((line) => {
    const [location = ""] = line?.text.split(/: (?:error|note): /) ?? [];
    const frames = [...location.matchAll(PLACE)].map(({ groups }) => ({
      file: groups?.file,
      line: Number(groups?.line),
    }));
    // A fused location lists several operations, not calls.
    return location.includes("fused") ? frames.slice(0, 1) : frames;
  });
}

export function operationIn(lines: LogLine[]): string | undefined {
  return lines.flatMap(({ text }) => OPERATION.exec(text)?.slice(1).find(Boolean) ?? [])[0];
}
