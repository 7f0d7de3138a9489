/** Zip and zip64. A stored entry stays a slice of the archive, since a `.pt` file may be larger than memory. */
import type { Entry, ZipFile } from "yauzl";
import { InputError, messageOf } from "../../util/errors.js";
import { type ByteSource, chunksOf, sliceSource } from "../bytes.js";
import { type Archive, checkEntryCount, entryPath } from "./archive.js";
import { gzip } from "./decoders.js";
import { Inflater } from "./inflater.js";

const MAX_DIRECTORY_BYTES = 64 << 20;
const END_BYTES = { record: 22, locator: 20, record64: 56 };
const STORED = 0;
const FILE_TYPE = { mask: 0o170000, link: 0o120000 };
const GZIP_HEADER = Buffer.from([0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff]);

export function isZip(head: Buffer): boolean {
  return ["PK\x03\x04", "PK\x05\x06"].includes(head.toString("latin1", 0, 4));
}

/** Reads only the directory. The sizes that it declares are checked against the limit before anything is inflated. */
export function openZip(source: ByteSource, inflater = new Inflater(source)): Promise<Archive> {
  return listEntries(source, inflater).catch((error) => refuse(`${source.name} is not a sound zip file`, error));
}

function refuse(what: string, error: unknown): never {
  throw error instanceof InputError ? error : new InputError(`${what}: ${messageOf(error)}`);
}

async function listEntries(source: ByteSource, inflater: Inflater): Promise<Archive> {
  const { fromRandomAccessReaderPromise, RandomAccessReader } = await import("yauzl");
  class Reader extends RandomAccessReader {
    override read(into: Buffer, at: number, length: number, position: number, done: (error: null) => void): void {
      source.read(position, length).copy(into, at);
      done(null);
    }
  }
  // Most tools write names in UTF-8 without saying so, and yauzl would take those for code page 437.
  const options = { autoClose: false, decodeStrings: false, validateEntrySizes: false };
  const zip = await fromRandomAccessReaderPromise(new Reader(), source.size, options);
  checkEntryCount(zip.entryCount, source);
  const archive: Archive = { entries: [], links: [], notes: [] };
  let [packedBytes, directoryBytes, firstEntryAt] = [0, 0, source.size];
  for await (const entry of zip.eachEntry()) {
    const name = entry.fileNameRaw.toString();
    const path = entryPath(name, source);
    firstEntryAt = Math.min(firstEntryAt, entry.relativeOffsetOfLocalHeader);
    packedBytes += entry.compressedSize;
    directoryBytes += entry.fileNameLength + entry.extraFieldLength + entry.fileCommentLength;
    if (packedBytes > source.size) throw new Error("its entries overlap, as in a zip bomb");
    if (directoryBytes > MAX_DIRECTORY_BYTES) throw new Error("its directory is larger than 64 MiB");
    const size = entry.compressionMethod === STORED ? entry.compressedSize : entry.uncompressedSize;
    if (entry.compressionMethod !== STORED) inflater.spend(size);
    const full = `${source.name}/${path}`;
    const read = () => readEntry(zip, entry, source, full, inflater).catch((why) => refuse(`${full} is damaged`, why));
    let opened: Promise<ByteSource> | undefined;
    if (((entry.externalFileAttributes >>> 16) & FILE_TYPE.mask) === FILE_TYPE.link) archive.links.push(path);
    else if (path && !/[\\/]$/.test(name)) archive.entries.push({ path, size, open: () => (opened ??= read()) });
  }
  return { ...archive, strayBytes: zip.entryCount > 0 ? firstEntryAt + bytesPastDeclaredEnd(source) : 0 };
}

/** The end record says where the directory ends, and so where it should itself be. */
function bytesPastDeclaredEnd(source: ByteSource): number {
  const { record, locator, record64 } = END_BYTES;
  const tail = source.read(source.size - locator - record, locator + record);
  if (tail.toString("latin1", locator, locator + 4) !== "PK\x05\x06") return 0;
  const directoryEnd =
    tail.toString("latin1", 0, 4) === "PK\x06\x07"
      ? Number(tail.readBigUInt64LE(8)) + record64 + locator
      : tail.readUInt32LE(locator + 12) + tail.readUInt32LE(locator + 16);
  return Math.max(0, source.size - record - directoryEnd);
}

async function readEntry(zip: ZipFile, entry: Entry, archive: ByteSource, name: string, inflater: Inflater) {
  if (!entry.canDecodeFileData()) {
    const how = entry.isEncrypted() ? "is encrypted" : `uses zip method ${entry.compressionMethod}, and not deflate`;
    throw new InputError(`${name} ${how}: unpack the zip yourself`);
  }
  const { fileDataStart } = await zip.readLocalFileHeaderPromise(entry, { minimal: true });
  const packed = sliceSource(archive, fileDataStart, entry.compressedSize, name);
  if (entry.compressionMethod === STORED) return packed;
  const { source, damage } = await inflater.decode(gzip, asGzip(packed, entry), name, (_, total) => {
    if (total > entry.uncompressedSize) throw new Error("it is larger than it claims, as in a zip bomb");
  });
  if (damage !== undefined) throw new Error(damage);
  return source;
}

/** yauzl checks no checksum. Gzip frames the same deflate stream with the same one, so zlib does it. */
function* asGzip(packed: ByteSource, { crc32, uncompressedSize }: Entry): Generator<Buffer> {
  yield GZIP_HEADER;
  yield* chunksOf(packed);
  yield Buffer.from(Uint32Array.of(crc32, uncompressedSize).buffer);
}
