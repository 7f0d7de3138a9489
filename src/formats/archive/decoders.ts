/** The compressed streams that we open, each by its first bytes. All but zlib load only when they are met. */
import { Readable, Writable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { createGunzip } from "node:zlib";
import { attempt } from "es-toolkit/util";

/** `write` may keep its chunk. Throws what it throws, or the library's error for a damaged stream. */
export type Decoder = (packed: Iterable<Buffer>, write: (chunk: Buffer) => void) => Promise<void>;

export const gzip: Decoder = (packed, write) =>
  pipeline(
    Readable.from(packed, { highWaterMark: 1 }),
    createGunzip({ chunkSize: 1 << 18 }),
    // Iterating over the stream would drop what it has buffered when it fails.
    new Writable({ write: (chunk: Buffer, _encoding, done) => done(attempt<void, Error>(() => write(chunk))[0]) }),
  );

const zstd: Decoder = async (packed, write) => {
  const stream = new (await import("fzstd")).Decompress((chunk) => write(Buffer.from(chunk)));
  for (const chunk of packed) stream.push(chunk);
  stream.push(Buffer.alloc(0), true);
};

const bzip2: Decoder = async (packed, write) => {
  const stream = (await import("unbzip2-stream")).default().on("data", write);
  for (const chunk of packed) stream.write(chunk);
  stream.end();
};

/** The last bytes of one xz stream, and the first of the next. */
const XZ_SEAM = Buffer.from("595afd377a585a00", "hex");

const xz: Decoder = async (packed, write) => {
  const { XzReadableStream } = await import("xz-decompress");
  // The library stops at the end of a stream, and `xz >> old.xz` leaves several.
  const whole = Buffer.concat([...packed]);
  for (let start = 0, end = 0; start < whole.length; start = end) {
    const seam = whole.indexOf(XZ_SEAM, start);
    end = seam < 0 ? whole.length : seam + 2;
    const input = Readable.toWeb(Readable.from([whole.subarray(start, end)]));
    for await (const chunk of new XzReadableStream(input)) write(Buffer.from(chunk));
  }
};

const DECODERS: [RegExp, Decoder][] = [
  [/^1f8b08/, gzip],
  [/^(?:28b52ffd|5.2a4d18)/, zstd],
  [/^fd377a585a00/, xz],
  [/^425a683[1-9](?:314159265359|177245385090)/, bzip2],
];

export function decoderOf(head: Buffer): Decoder | undefined {
  const start = head.toString("hex", 0, 10);
  return DECODERS.find(([magic]) => magic.test(start))?.[1];
}
