/** The user's code, gathered so that it can be recognised where a log line or a sentence repeats it. */

import { headOf } from "../formats/bytes.js";
import { isText } from "../formats/text/binary.js";
import { decodeText } from "../formats/text/encoding.js";
import { framesOf, isLibraryFrame } from "../model/frames.js";
import type { Report } from "../model/report.js";
import type { Scene } from "../scene/open.js";

/** Not a compiler's output, whose error text every level keeps. */
const CODE_ROLES = ["source", "reproducer", "ir"];
const MAX_CODE_BYTES = 16 << 20;
const MIN_LINE_LENGTH = 8;
/** The line number before a quoted source line, as compilers and debuggers print it. */
const GUTTER = /^\s*\d+(?: \||\t| {2})\s*/;
const CARET = /^[\s|]*[~^]+[\s~^]*$/;
const TRACEBACK_FRAME = /^[\s|]*File ".*", line \d+/;

/** Lines of source, IR and machine code, and of LLVM's operand trees, where no file is at hand to compare with. */
const LOOKS_LIKE_CODE = [
  /^\s*\d+ \| /,
  /(?:^\s*|operation: )%[\w.#:]+(?:, %[\w.#:]+)* = /,
  /^\s+(?:t\d+|0x[\da-f]+): [\w,]+ = /,
  /^\s*(?:=> )?0x[\da-f]+ <\+\d+>:/,
  /^\s*(?:tt\.func|func\.func|define|\.visible \.entry) /,
];

export class OwnCode {
  readonly text: string;
  readonly #lines: Set<string>;

  /** `listings` are the cells of withheld facts and tables. */
  constructor(report: Report, scenes: Scene[], listings: string[]) {
    this.text = [...quotedLines(report), ...codeFiles(scenes)].join("\n");
    const lines = [...this.text.split("\n"), ...listings].map((line) => line.trim());
    this.#lines = new Set(lines.filter((line) => line.length >= MIN_LINE_LENGTH));
  }

  /** Whether a line of a log is code, by its text, its shape or its neighbours. */
  isLine(line: string, before = "", after = ""): boolean {
    if (this.#lines.has(line.trim()) || this.#lines.has(line.replace(GUTTER, "").trim())) return true;
    const inTraceback = TRACEBACK_FRAME.test(before) && /^\s{3}/.test(line) && !TRACEBACK_FRAME.test(line);
    return inTraceback || CARET.test(after) || LOOKS_LIKE_CODE.some((shape) => shape.test(line));
  }

  /** Whether quoted text is an expression of the user's. A name alone, or one element of a tensor, is not. */
  isExpression(quoted: string): boolean {
    return !/^[\w.:<>, ]*(?:\[[\d, ]*\])?$/.test(quoted.replace(/ [<>] /, "?")) && this.text.includes(quoted);
  }
}

function quotedLines({ findings }: Report): string[] {
  return findings
    .flatMap(framesOf)
    .filter((frame) => !frame.file || !isLibraryFrame(frame))
    .flatMap(({ source = "", excerpt }) => [source, ...(excerpt?.lines ?? [])]);
}

function codeFiles(scenes: Scene[]): string[] {
  let room = MAX_CODE_BYTES;
  const files = scenes.flatMap((scene) => scene.files).filter(({ role }) => CODE_ROLES.includes(role));
  return files.flatMap(({ role, origin, source }) => {
    if ((role === "source" && origin && isLibraryFrame({ file: origin })) || !isText(headOf(source, 4096))) return [];
    const bytes = headOf(source, room);
    room -= bytes.length;
    return decodeText(bytes);
  });
}
