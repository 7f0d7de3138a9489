/** A text file as blocks of plain UTF-8, so that it can be searched without decoding or splitting its lines. */
import { type ByteSource, headOf } from "../bytes.js";
import { detectEncoding, type TextEncoding } from "./encoding.js";

export const LF = 0x0a;
export const CR = 0x0d;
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

/** Colour and cursor codes, links and titles, and the character-set reset that `tput sgr0` writes. */
export const ESCAPE_CODES = /\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]{0,2048}(?:\x07|\x1b\\)|\([A-B0-2])/g;

function withoutEscapes(bytes: Buffer): Buffer {
  return bytes.includes(ESCAPE) ? Buffer.from(bytes.toString("latin1").replace(ESCAPE_CODES, ""), "latin1") : bytes;
}

/** Counts line feeds four bytes at a time: a call to `indexOf` for each would cost more than the search of a log. */
export function countFeeds(bytes: Buffer, from = 0, to = bytes.length): number {
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  let count = 0;
  let at = from;
  for (; at + 4 <= to; at += 4) {
    const word = view.getInt32(at, true) ^ 0x0a0a0a0a;
    const zeroBytes = ~(((word & 0x7f7f7f7f) + 0x7f7f7f7f) | word | 0x7f7f7f7f);
    count += Math.imul(zeroBytes >>> 7, 0x01010101) >>> 24;
  }
  for (; at < to; at++) count += Number(bytes[at] === LF);
  return count;
}
