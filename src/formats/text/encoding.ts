export type TextEncoding = "utf-8" | "utf-16le" | "utf-16be";

const MARKS: [TextEncoding, Buffer][] = [
  ["utf-8", Buffer.from([0xef, 0xbb, 0xbf])],
  ["utf-16le", Buffer.from([0xff, 0xfe])],
  ["utf-16be", Buffer.from([0xfe, 0xff])],
];
const ESCAPE = 0x1b;
/** Random bytes have twice this share of control characters; a damaged log has a few. */
const MAX_CONTROL_SHARE = 0.05;

/** How a file with these first bytes is encoded, and where its text starts. Undefined for binary data. */
export function detectEncoding(head: Buffer): { encoding: TextEncoding; start: number } | undefined {
  for (const [encoding, mark] of MARKS) {
    if (head.subarray(0, mark.length).equals(mark)) return { encoding, start: mark.length };
  }
  if (isUnmarkedUtf16(head, 0)) return { encoding: "utf-16le", start: 0 };
  if (isUnmarkedUtf16(head, 1)) return { encoding: "utf-16be", start: 0 };
  const written = withoutHoles(head);
  if (written.length < head.length && !written.includes("\n")) return undefined;
  return written.subarray(0, 16).includes(0) || hasManyControls(written) ? undefined : { encoding: "utf-8", start: 0 };
}

function hasManyControls(bytes: Buffer): boolean {
  let allowed = bytes.length * MAX_CONTROL_SHARE;
  for (let at = 0; at < bytes.length && allowed >= 0; at++) {
    if (isControl(bytes[at] ?? 0)) allowed--;
  }
  return allowed < 0;
}

/** A log that is cut back while a program holds it open, as logrotate and a second `>` do, gets a run of zeros. */
function withoutHoles(bytes: Buffer): Buffer {
  return bytes.includes(0) ? Buffer.from(bytes.toString("latin1").replace(/\0{64,}|\0{2,}$/g, ""), "latin1") : bytes;
}

/** Every reader asks this of every file. */
const textHeads = new WeakMap<Buffer, boolean>();

export function isText(head: Buffer): boolean {
  const known = textHeads.get(head) ?? detectEncoding(head) !== undefined;
  textHeads.set(head, known);
  return known;
}

function isControl(byte: number): boolean {
  return byte < 0x07 || (byte > 0x0d && byte < 0x20 && byte !== ESCAPE);
}

/** Mostly ASCII, with each character's low byte at `low`. The rest may be a progress bar's blocks. */
function isUnmarkedUtf16(head: Buffer, low: 0 | 1): boolean {
  let ascii = 0;
  for (let at = 0; at + 1 < head.length; at += 2) {
    if (head[at + 1 - low] !== 0) continue;
    if (isControl(head[at + low] ?? 0)) return false;
    ascii++;
  }
  return ascii >= 2 && ascii > head.length * 0.3;
}
