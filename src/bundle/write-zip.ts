import { createWriteStream, renameSync, rmSync, statSync } from "node:fs";
import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { deflateRawSync } from "node:zlib";
import { ALWAYS_ALLOWED_BYTES } from "../formats/archive/inflater.js";
import { counted } from "../formats/bytes.js";
import { InputError, messageOf } from "../util/errors.js";

const LARGE_BYTES = 8 << 20;
const WORTHWHILE_RATIO = 0.9;

export interface ZipItem {
  path: string;
  size: number;
  chunks(): Iterable<Buffer>;
}

/** Streams the items to a private file, which takes its name only when it is whole. Returns its size. */
export async function writeZip(items: ZipItem[], out: string, onProgress?: (text: string) => void): Promise<number> {
  const { ZipFile } = await import("yazl");
  const zip = new ZipFile();
  const output = zip.outputStream as Readable;
  let inflated = 0;
  for (const { path, size, chunks } of items) {
    // Tensors of zeros pack as tightly as a bomb does, and a reader would refuse too many of them.
    const compress = inflated + size <= ALWAYS_ALLOWED_BYTES && (size <= LARGE_BYTES || shrinks(chunks));
    if (compress) inflated += size;
    const announced = counted(chunks(), () => onProgress?.(`writing ${path}`));
    const content = Readable.from(announced, { objectMode: false });
    content.on("error", (error) => output.destroy(error));
    zip.addReadStream(content, path, {
      size,
      mode: 0o100600,
      compressionLevel: compress ? (size > LARGE_BYTES ? 1 : 6) : 0,
    });
  }
  zip.on("error", (error: Error) => output.destroy(error));
  zip.end();
  const partial = `${out}.${process.pid}.partial`;
  try {
    await pipeline(output, createWriteStream(partial, { mode: 0o600 }));
    renameSync(partial, out);
  } catch (error) {
    rmSync(partial, { force: true });
    throw new InputError(`cannot write ${out}: ${messageOf(error).replace(/, \w+ '.*/, "")}`);
  }
  return statSync(out).size;
}

/** Weights hardly do, and deflating them would take most of the time. */
function shrinks(chunks: ZipItem["chunks"]): boolean {
  const [start = Buffer.alloc(0)] = chunks();
  return deflateRawSync(start, { level: 1 }).length < WORTHWHILE_RATIO * start.length;
}
