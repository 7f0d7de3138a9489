/** Tells logs from binary data. The libraries for this call any file with a zero binary, as a damaged log has. */
import { decodeText } from "./encoding.js";

/** Random bytes have twice this share of control characters; a damaged log has a few. */
const MAX_CONTROL_SHARE = 0.05;

function readsAsText(text: string): boolean {
  // A log that is cut back while a program holds it open, as logrotate and a second `>` do, gets a run of zeros.
  const written = text.replace(/\0{64,}|\0{2,}$/g, "");
  if (written.slice(0, 16).includes("\0") || (written !== text && !written.includes("\n"))) return false;
  return (written.match(/[\0-\x06\x0e-\x1a\x1c-\x1f]/g)?.length ?? 0) <= written.length * MAX_CONTROL_SHARE;
}

/** Every reader asks this of every file. */
const textHeads = new WeakMap<Buffer, boolean>();

export function isText(head: Buffer): boolean {
  if (!textHeads.has(head)) {
    const raw = head.toString("latin1");
    // Decoding is slow for binary data, so it is tried only on what has a word of two-byte letters.
    textHeads.set(head, readsAsText(raw) || (/(?:[\n-~]\0){3}/.test(raw) && readsAsText(decodeText(head))));
  }
  return textHeads.get(head) ?? false;
}
