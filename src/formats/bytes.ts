/** Lazy, bounds-checked access to bytes, so that a reader costs what it reads and not what the file holds. */
import { closeSync, openSync, readFileSync, readSync, statSync } from "node:fs";
import { InputError, orRefuse } from "../util/errors.js";

export interface ByteSource {
  /** For messages. */
  readonly name: string;
  readonly size: number;
  /** Exactly `length` bytes. Throws `InputError`, before allocating, if they are not all there. */
  read(offset: number, length: number): Buffer;
}

export function holds(source: { size: number }, offset: number, length: number): boolean {
  return (
    Number.isSafeInteger(offset) &&
    Number.isSafeInteger(length) &&
    offset >= 0 &&
    length >= 0 &&
    offset + length <= source.size
  );
}

function checkRange(source: { name: string; size: number }, offset: number, length: number): void {
  if (!holds(source, offset, length)) {
    throw new InputError(
      `${source.name} is cut short or damaged: it has ${source.size} bytes, and ${length} are needed at ${offset}`,
    );
  }
}

/** A source whose `read` is asked only for bytes that are there. */
export function checkedSource(name: string, size: number, read: ByteSource["read"]): ByteSource {
  return {
    name,
    size,
    read(offset, length) {
      checkRange({ name, size }, offset, length);
      return read(offset, length);
    },
  };
}

const MAX_OPEN_FILES = 16;
// Sources share a few descriptors, so that none needs closing and a folder of 10,000 files opens.
const openFiles = new Map<ByteSource, number>();

function descriptorOf(source: ByteSource, path: string): number {
  const known = openFiles.get(source);
  if (known !== undefined) return known;
  for (const [oldest, descriptor] of openFiles) {
    if (openFiles.size < MAX_OPEN_FILES) break;
    closeSync(descriptor);
    openFiles.delete(oldest);
  }
  const descriptor = openSync(path, "r");
  openFiles.set(source, descriptor);
  return descriptor;
}

const reading = <T>(name: string, read: () => T): T => orRefuse(read, (why) => `cannot read ${name}: ${why}`);

export function readExactly(descriptor: number, offset: number, length: number): Buffer {
  const bytes = Buffer.allocUnsafeSlow(length);
  for (let done = 0; done < length; ) {
    const count = readSync(descriptor, bytes, done, Math.min(length - done, 1 << 30), offset + done);
    if (count === 0) throw new Error("it shrank while it was being read");
    done += count;
  }
  return bytes;
}

export function fileSource(path: string, name = path): ByteSource {
  const stats = reading(name, () => statSync(path));
  if (!stats.isFile()) throw new InputError(`${name} is not a regular file`);
  const source: ByteSource = checkedSource(name, stats.size, (offset, length) =>
    reading(name, () => readExactly(descriptorOf(source, path), offset, length)),
  );
  return source;
}

/** A file that may be replaced at any moment, read through one descriptor. One past `maxBytes` is left on the disk. */
export function snapshotSource(path: string, maxBytes: number): ByteSource {
  const file = fileSource(path);
  if (file.size > maxBytes) return file;
  const bytes = reading(path, () => readFileSync(path));
  return memorySource(bytes, path);
}

export function memorySource(bytes: Uint8Array, name: string): ByteSource {
  const buffer = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength);
  return checkedSource(name, buffer.length, (offset, length) => buffer.subarray(offset, offset + length));
}

export function sliceSource(parent: ByteSource, start: number, size: number, name = parent.name): ByteSource {
  checkRange(parent, start, size);
  return checkedSource(name, size, (offset, length) => parent.read(start + offset, length));
}

export function readAll(source: ByteSource): Buffer {
  return source.read(0, source.size);
}

/** The first `length` bytes, or all of a shorter source. */
export function headOf(source: ByteSource, length: number): Buffer {
  return source.read(0, Math.min(length, source.size));
}

export function* chunksOf(source: ByteSource, chunkBytes = 1 << 20): Generator<Buffer> {
  for (let offset = 0; offset < source.size; offset += chunkBytes) {
    yield source.read(offset, Math.min(chunkBytes, source.size - offset));
  }
}

/** The same pieces. Before each, `tell` gets the bytes so far, with that piece. */
export function* counted<Piece extends Uint8Array>(pieces: Iterable<Piece>, tell: (bytes: number) => void) {
  let bytes = 0;
  for (const piece of pieces) {
    bytes += piece.length;
    tell(bytes);
    yield piece;
  }
}

/** Every aligned, little-endian 64-bit word. */
export function wordsIn(bytes: Buffer | undefined): bigint[] {
  return bytes ? Array.from({ length: bytes.length >> 3 }, (_, at) => bytes.readBigUInt64LE(8 * at)) : [];
}
