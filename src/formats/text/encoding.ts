/** The one place where bytes that others wrote become text: jschardet names the encoding, and iconv-lite decodes it. */
import { isUtf8 } from "node:buffer";
import { createRequire } from "node:module";
import type iconv from "iconv-lite";

/** With a single-byte encoding in this list, UTF-8 that has one damaged character would be taken for it. */
const DETECTION = {
  includeEncodings: ["utf-8", "utf-16", "utf-16-le", "utf-16-be", "gb18030"],
  noMatchEncoding: "utf-8",
  maxBytes: 16 << 10,
};
const BYTE_ORDER_MARK = "\xef\xbb\xbf";

/** Outside the bundle, which their tables would double. */
const load = createRequire(import.meta.url);

function encodingOf(bytes: Buffer): string {
  const { chardet }: typeof import("jschardet") = load("jschardet");
  // It is shown no ASCII lines, which would outvote a log's few others, and no colour codes, which it calls binary.
  const lines = bytes.toString("latin1").replaceAll("\x1b", " ").split("\n");
  const sample = Buffer.from(lines.filter((line) => !/^[\x01-\x7f]+$/.test(line)).join("\n"), "latin1");
  return chardet.detect(sample, DETECTION).encoding ?? "utf-8";
}

/** Turns the successive pieces of one file into UTF-8. */
export function utf8Transcoder(): (piece: Buffer, isLast: boolean) => Buffer {
  let encoding: string | undefined;
  let decoder: iconv.DecoderStream | undefined;
  return (piece, isLast) => {
    // jschardet takes 0.1 s to load and 1 ms a file, which would double the `explain-core` and `group` benchmarks.
    encoding ??= isUtf8(piece) && !piece.includes(0) ? undefined : encodingOf(piece);
    if (!encoding || encoding === "utf-8")
      return piece.subarray(piece.toString("latin1", 0, 3) === BYTE_ORDER_MARK ? 3 : 0);
    decoder ??= (load("iconv-lite") as typeof iconv).getDecoder(encoding as iconv.Encoding);
    return Buffer.from(decoder.write(piece) + ((isLast && decoder.end()) || ""));
  };
}

export function decodeText(bytes: Buffer): string {
  return utf8Transcoder()(bytes, true).toString();
}
