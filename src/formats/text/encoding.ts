/** The one place where bytes that others wrote become text: jschardet names the encoding, and iconv-lite decodes it. */
import { isUtf8 } from "node:buffer";
import { createRequire } from "node:module";
import type iconv from "iconv-lite";
import type * as jschardet from "jschardet";

/** With a single-byte encoding in this list, UTF-8 that has one damaged character would be taken for it. */
const DETECTION = {
  includeEncodings: ["utf-8", "utf-16", "utf-16-le", "utf-16-be", "gb18030"],
  noMatchEncoding: "utf-8",
  maxBytes: 16 << 10,
};
const UTF8_MARK = "efbbbf";

/** Outside the bundle, which their tables would double. */
const load = createRequire(import.meta.url);

/** jschardet takes colour codes for binary data, and zeros for UTF-16 even where they do not alternate with letters. */
const MISLEADING = /((?:[^\0]\0){3,999})|\0+|\x1b/g;

function encodingOf(bytes: Buffer): string {
  const text = bytes.toString("latin1").replace(MISLEADING, (found, wide) => wide ?? " ".repeat(found.length));
  // A log's ASCII lines would outvote its few others.
  const sample = text.split("\n").filter((line) => !/^[\x01-\x7f]+$/.test(line));
  const { chardet } = load("jschardet") as typeof jschardet;
  const { encoding } = chardet.detect(Buffer.from(sample.join("\n"), "latin1"), DETECTION);
  // It gets the byte order of text with many digits wrong, so that is left to iconv-lite.
  return encoding?.replace(/-[lb]e$/, "") ?? "utf-8";
}

/** Turns the successive pieces of one file into UTF-8. */
export function utf8Transcoder(): (piece: Buffer, isLast: boolean) => Buffer {
  let encoding: string | undefined;
  let decoder: iconv.DecoderStream | undefined;
  return (piece, isLast) => {
    // jschardet takes 0.1 s to load and 1 ms a file, which would double the `explain-core` and `group` benchmarks.
    encoding ??= isUtf8(piece) && !piece.includes(0) ? undefined : encodingOf(piece);
    if (!encoding || encoding === "utf-8") return piece.subarray(piece.toString("hex", 0, 3) === UTF8_MARK ? 3 : 0);
    decoder ??= (load("iconv-lite") as typeof iconv).getDecoder(encoding as iconv.Encoding);
    return Buffer.from(decoder.write(piece) + ((isLast && decoder.end()) || ""));
  };
}

export function decodeText(bytes: Buffer): string {
  return utf8Transcoder()(bytes, true).toString();
}
