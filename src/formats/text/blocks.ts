/** A text file as blocks of plain UTF-8, so that it can be searched without decoding or splitting its lines. */
import type { ByteSource } from "../bytes.js";
import { utf8Transcoder } from "./encoding.js";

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
  const toUtf8 = utf8Transcoder();
  let returnsEndLines: boolean | undefined;
  let rest: Buffer = Buffer.alloc(0);
  for (let offset = 0; offset < source.size; ) {
    const raw = source.read(offset, Math.min(blockBytes, source.size - offset));
    const isLast = offset + raw.length === source.size;
    const piece = isLast ? raw : wholeLines(raw);
    offset += piece.length;
    // In UTF-16, the piece has ended in the middle of a character, and so of a line.
    const text = rest.length > 0 ? Buffer.concat([rest, toUtf8(piece, isLast)]) : toUtf8(piece, isLast);
    const bytes = isLast ? text : wholeLines(text);
    rest = text.subarray(bytes.length);
    returnsEndLines ??= !bytes.includes(LF);
    const lines = returnsEndLines && !bytes.includes(LF) ? returnsToFeeds(bytes) : bytes;
    yield { bytes: withoutEscapes(lines), sourceOffset: offset };
  }
}

function wholeLines(bytes: Buffer): Buffer {
  return bytes.subarray(0, bytes.lastIndexOf(LF) + 1 || bytes.lastIndexOf(CR) + 1 || bytes.length);
}

function returnsToFeeds(bytes: Buffer): Buffer {
  return bytes.includes(CR) ? Buffer.from(bytes.toString("latin1").replaceAll("\r", "\n"), "latin1") : bytes;
}

/** Works on bytes: `stripVTControlCharacters` needs a string, and would add a third to the `logs` benchmark. */
export function withoutEscapes(original: Buffer): Buffer {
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
