/** A text file as blocks of plain UTF-8, so that it can be searched without decoding or splitting its lines. */
import { type ByteSource, headOf } from "../bytes.js";
import { detectEncoding, type TextEncoding } from "./encoding.js";

export const LF = 0x0a;
export const CR = 0x0d;
const BELL = 0x07;
const ESCAPE = 0x1b;
const BLOCK_BYTES = 1 << 20;

export interface TextBlock {
  /** Without colour codes. Whole lines, unless one line is longer than a block. */
  bytes: Buffer;
  /** How many bytes of the source have been read. */
  sourceOffset: number;
}

export function* textBlocks(source: ByteSource, blockBytes = BLOCK_BYTES): Generator<TextBlock> {
  const { encoding, start } = detectEncoding(headOf(source, 4096)) ?? { encoding: "utf-8", start: 0 };
  let returnsEndLines: boolean | undefined;
  for (let offset = start; offset < source.size; ) {
    const raw = source.read(offset, Math.min(blockBytes, source.size - offset));
    const { bytes, used } = wholeLines(raw, encoding, offset + raw.length === source.size);
    offset += used;
    returnsEndLines ??= !bytes.includes(LF);
    const lines = returnsEndLines && !bytes.includes(LF) ? returnsToFeeds(bytes) : bytes;
    yield { bytes: withoutEscapes(lines), sourceOffset: offset };
  }
}

function wholeLines(raw: Buffer, encoding: TextEncoding, last: boolean): { bytes: Buffer; used: number } {
  if (encoding === "utf-8") {
    const used = last ? raw.length : raw.lastIndexOf(LF) + 1 || raw.lastIndexOf(CR) + 1 || raw.length;
    return { bytes: raw.subarray(0, used), used };
  }
  const units = raw.subarray(0, raw.length & ~1);
  const text = (encoding === "utf-16be" ? Buffer.from(units).swap16() : units).toString("utf16le");
  const end = last ? text.length : text.lastIndexOf("\n") + 1 || text.lastIndexOf("\r") + 1 || text.length;
  return { bytes: Buffer.from(text.slice(0, end)), used: last ? raw.length : end * 2 };
}

function returnsToFeeds(bytes: Buffer): Buffer {
  return bytes.includes(CR) ? Buffer.from(bytes.toString("latin1").replaceAll("\r", "\n"), "latin1") : bytes;
}

/** Works on bytes: a regular expression would need the block decoded, which takes three times as long. */
function withoutEscapes(original: Buffer): Buffer {
  let code = original.indexOf(ESCAPE);
  if (code < 0) return original;
  const bytes = Buffer.from(original);
  let length = code;
  while (code >= 0) {
    const from = endOfEscape(bytes, code);
    code = bytes.indexOf(ESCAPE, from);
    const to = code < 0 ? bytes.length : code;
    bytes.copyWithin(length, from, to);
    length += to - from;
  }
  return bytes.subarray(0, length);
}

/** Colour and cursor codes, links and titles, and the character-set reset that `tput sgr0` writes (ECMA-48). */
function endOfEscape(bytes: Buffer, start: number): number {
  const kind = String.fromCharCode(bytes[start + 1] ?? 0);
  if (kind !== "[" && kind !== "]" && kind !== "(") return start + (kind === "\\" ? 2 : 1);
  const isInside = (byte = 0) => byte >= 0x20 && (kind === "]" || (kind === "[" && byte < 0x40));
  let end = start + 2;
  while (isInside(bytes[end])) end++;
  const last = bytes[end] ?? 0;
  return last >= 0x20 || last === BELL ? end + 1 : end;
}

export function countFeeds(bytes: Buffer, from = 0, to = bytes.length): number {
  let count = 0;
  for (let at = bytes.indexOf(LF, from); at >= 0 && at < to; at = bytes.indexOf(LF, at + 1)) count++;
  return count;
}
