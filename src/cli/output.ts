import { relative } from "node:path";
import type { TerminalStyle } from "../render/terminal/style.js";
import { printable } from "../wording/safe-text.js";

export const EXIT_CHECK_FAILED = 1;
export const EXIT_BAD_INPUT = 2;

function wantsColour(stream: NodeJS.WriteStream): boolean {
  return stream.isTTY === true && !process.env.NO_COLOR && process.env.TERM !== "dumb";
}

export function styleOf(stream: NodeJS.WriteStream): TerminalStyle {
  return { colour: wantsColour(stream), width: stream.columns || undefined };
}

/** Prints a command's result: as JSON under `--json`, and otherwise through its view. */
export function show<Result>(
  result: Result,
  options: { json?: boolean },
  view: (result: Result, style: TerminalStyle) => string,
): void {
  process.stdout.write(options.json ? `${JSON.stringify(result, null, 2)}\n` : view(result, styleOf(process.stdout)));
}

export function warn(text: string): void {
  process.stderr.write(`faultscene: ${printable(text)}\n`);
}

/** Relative where it lies under the working folder, as the user would type it. */
export function asTyped(folder: string): string {
  const near = relative(".", folder);
  return near.startsWith("..") ? folder : near;
}
