/** Text as people really save it: with a BOM, in UTF-16 or GBK, with CRLF, colour codes and progress bars. */
import { InputError } from "../../util/errors.js";
import { formatBytes } from "../../util/units.js";
import { type ByteSource, memorySource, readAll } from "../bytes.js";
import { isText } from "./binary.js";
import { textBlocks, withoutEscapes } from "./blocks.js";
import { decodeText } from "./encoding.js";

export const MAX_LINE_LENGTH = 16 << 10;

export interface TextLine {
  /** 1-based. The parts of a line that a progress bar's returns divide share one number. */
  number: number;
  text: string;
}

/** A colour code out of a JSON record, or one whose first character a paste, a pager or syslog has dropped or spelt out. No library knows those. */
const COLOUR_CODES =
  /(?:\x1b|\^\[|\ufffd|\u241b|#033|\\(?:033|x1b|u001b|e))\[[\d;]*[mK]|\[\d{1,2}(?:;\d{1,3}){0,4}m(?![a-z]?\])/g;

export function withoutColour(text: string): string {
  return text.includes("[") ? text.replace(COLOUR_CODES, "") : text;
}

/** Streams the lines of a file of any size. A line is cut at `maxLength` characters, and at 1 MiB at most. */
export function* linesOf(source: ByteSource, maxLength = MAX_LINE_LENGTH): Generator<TextLine> {
  let number = 1;
  let insideLongLine = false;
  for (const { bytes } of textBlocks(source)) {
    const lines = bytes.toString().split("\n");
    for (const [index, line] of lines.entries()) {
      const ended = index < lines.length - 1;
      const parts = line.split("\r").slice(insideLongLine ? 1 : 0);
      const texts = parts.filter((part) => part !== "");
      if (texts.length === 0 && ended && !insideLongLine) texts.push("");
      for (const text of texts) yield { number, text: withoutColour(text.slice(0, maxLength)) };
      insideLongLine = !ended && line !== "" && !line.endsWith("\r");
      if (ended) number++;
    }
  }
}

/** A whole small text file, with `\n` line ends and no colour codes. */
export function readText(source: ByteSource, maxBytes = 64 << 20): string {
  if (source.size > maxBytes) {
    throw new InputError(`${source.name} has ${formatBytes(source.size)}, and the limit is ${formatBytes(maxBytes)}`);
  }
  const bytes = readAll(source);
  const text = decodeText(bytes);
  // Most files need no more, and `group` reads thousands.
  if (!/[\0-\x08\x0b-\x1f]/.test(text)) return text;
  if (!isText(bytes.subarray(0, 4096))) throw new InputError(`${source.name} is binary data, not text`);
  const plain = withoutEscapes(Buffer.from(text)).toString();
  return plain.replace(plain.includes("\n") ? /\r+\n?/g : /\r/g, "\n");
}

/** The start of a file as text, for telling its kind. Empty for binary data. */
export function headText(head: Buffer): string {
  // A character that the end cuts in two would make UTF-8 look like another encoding.
  const whole = head.subarray(0, head.findLastIndex((byte) => byte < 0x80) + 1);
  return isText(head) ? readText(memorySource(whole, "head")) : "";
}
