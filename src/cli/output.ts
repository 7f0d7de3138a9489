import { printable } from "../render/safe-text.js";

export const EXIT_CHECK_FAILED = 1;
export const EXIT_BAD_INPUT = 2;

export function wantsColour(stream: NodeJS.WriteStream): boolean {
  return stream.isTTY === true && !process.env.NO_COLOR && process.env.TERM !== "dumb";
}

/** Prints a command's result: as JSON under `--json`, and otherwise through its view. */
export function show<Result>(
  result: Result,
  options: { json?: boolean },
  view: (result: Result, style: { colour: boolean }) => string,
): void {
  process.stdout.write(
    options.json ? `${JSON.stringify(result, null, 2)}\n` : view(result, { colour: wantsColour(process.stdout) }),
  );
}

export function warn(text: string): void {
  process.stderr.write(`faultscene: ${printable(text)}\n`);
}
