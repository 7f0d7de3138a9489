/** Tar. Every entry is a slice of the archive. */
import { pipeline } from "node:stream/promises";
import { InputError } from "../../util/errors.js";
import { type ByteSource, headOf, sliceSource } from "../bytes.js";
import { type Archive, checkEntryCount, entryPath } from "./archive.js";

const BLOCK_BYTES = 512;
const CHUNK_BYTES = 64 << 10;

export function isTar(head: Buffer): boolean {
  return /^ustar(?: {2})?\0/.test(head.toString("latin1", 257, 265));
}

/** An archive that is cut short or damaged gives the entries before that point, and a note. */
export async function openTar(tar: ByteSource): Promise<Archive> {
  const members: { name: string; size: number; type: string | null; start: number }[] = [];
  let next = 0;
  const parser = (await import("tar-stream")).extract().on("entry", ({ name, size, type }, body, done) => {
    const start = body.offset + BLOCK_BYTES;
    members.push({ name, size, type, start });
    next = Math.min(start + (type === "directory" ? 0 : Math.ceil(size / BLOCK_BYTES) * BLOCK_BYTES), tar.size);
    body.resume();
    done();
  });
  const hasEnded = () => headOf(sliceSource(tar, next, tar.size - next), BLOCK_BYTES).every((byte) => byte === 0);
  // The parser cannot seek, so it is given zeros in place of the entries' contents, which may be gigabytes.
  function* headers(zeros = Buffer.alloc(CHUNK_BYTES)): Generator<Buffer> {
    for (let at = 0; at < tar.size && !(at > next && hasEnded()); at += CHUNK_BYTES) {
      checkEntryCount(members.length, tar);
      yield at + CHUNK_BYTES <= next ? zeros : tar.read(at, Math.min(CHUNK_BYTES, tar.size - at));
    }
  }
  await pipeline(headers(), parser as unknown as NodeJS.WritableStream).catch((error) => {
    if (error instanceof InputError) throw error;
  });
  checkEntryCount(members.length, tar);
  const archive: Archive = { entries: [], links: [], notes: [] };
  for (const { name, size, type, start } of members) {
    const path = entryPath(name, tar);
    const source = sliceSource(tar, start, Math.min(size, tar.size - start), `${tar.name}/${path}`);
    if (type === null) archive.notes.push(`${source.name} is a sparse or special file, and was not read.`);
    else if (type.endsWith("file")) archive.entries.push({ path, size: source.size, open: async () => source });
    else if (type !== "directory") archive.links.push(path);
    if (source.size < size)
      archive.notes.push(`${source.name} is cut short: ${source.size} of ${size} bytes are there.`);
  }
  if (!hasEnded())
    archive.notes.push(`${tar.name} is cut short or damaged at byte ${next}: later entries were not read.`);
  return archive;
}
