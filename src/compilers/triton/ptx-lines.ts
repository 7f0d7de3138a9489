import type { Frame } from "../../model/common.js";

/** The source line that a line of PTX was made from, by its `.loc` and `.file` directives. */
export function sourceOfPtxLine(ptx: string, number: number): Frame | undefined {
  const directive = ptx.split("\n", number || 0).findLast((text) => /^\s*\.loc\s/.test(text));
  const [, index, line] = /\.loc\s+(\d+) (\d+)/.exec(directive ?? "") ?? [];
  const file = [...ptx.matchAll(/^\s*\.file\s+(\d+) "([^"]+)"/gm)].find((match) => match[1] === index)?.[2];
  return file && Number(line) > 0 ? { file, line: Number(line) } : undefined;
}
