/** A fat binary holds one module as it was built for several GPUs, often compressed. */
import { decompress as unpackZstd } from "fzstd";
import { type ByteSource, headOf, memorySource } from "../../../formats/bytes.js";
import { elfHeader } from "../../../formats/elf/elf.js";
import { unpackLz4Block } from "../../../formats/lz4.js";
import { InputError, orRefuse } from "../../../util/errors.js";
import { sumOf } from "../../../util/lists.js";
import { isCubin } from "./cubin.js";

const MAGIC = 0xba55ed50;
const [HEADER_BYTES, ENTRY_BYTES] = [16, 64];
const KIND_CUBIN = 2;
const PACKING = { lz4: 0x2000, zstd: 0x8000 };
const ZSTD_MAGIC = Buffer.from("28b52ffd", "hex");
const LARGEST_CUBIN = 256 << 20;

interface Entry {
  offset: number;
  /** With its header. */
  bytes: number;
  header: Buffer;
}

const smOf = ({ header }: Entry): number => header.readUInt32LE(28);

function isFatBinary(source: ByteSource): boolean {
  return source.size >= HEADER_BYTES && source.read(0, 4).readUInt32LE() === MAGIC;
}

function cubinEntries(source: ByteSource): Entry[] {
  const head = source.read(0, HEADER_BYTES);
  const end = Math.min(source.size, head.readUInt16LE(6) + Number(head.readBigUInt64LE(8)));
  const entries: Entry[] = [];
  for (let offset = head.readUInt16LE(6); offset + ENTRY_BYTES <= end; ) {
    const header = source.read(offset, ENTRY_BYTES);
    const bytes = header.readUInt32LE(4) + Number(header.readBigUInt64LE(8));
    if (bytes < ENTRY_BYTES) throw new InputError(`${source.name} is a damaged fat binary`);
    if (header.readUInt16LE(0) === KIND_CUBIN) entries.push({ offset, bytes, header });
    offset += bytes;
  }
  return entries;
}

/** Code runs on later GPUs of its own major version, and the driver takes the newest that fits. */
function entriesFor(source: ByteSource, sm: number): Entry[] {
  const fitting = cubinEntries(source).filter((entry) => smOf(entry) <= sm && smOf(entry) >= sm - (sm % 10));
  const newest = fitting.reduce((most, entry) => Math.max(most, smOf(entry)), 0);
  return fitting.filter((entry) => smOf(entry) === newest);
}

/** A module's image with only the machine code that this GPU runs. Undefined if it has none, as PTX has not. */
export function imageFor(source: ByteSource, sm: number): Buffer | undefined {
  if (!isFatBinary(source)) return isCubin(elfHeader(headOf(source, 64))) ? source.read(0, source.size) : undefined;
  const entries = entriesFor(source, sm);
  if (entries.length === 0) return undefined;
  const head = Buffer.from(source.read(0, HEADER_BYTES));
  head.writeUInt16LE(HEADER_BYTES, 6);
  head.writeBigUInt64LE(BigInt(sumOf(entries, ({ bytes }) => bytes)), 8);
  return Buffer.concat([head, ...entries.map(({ offset, bytes }) => source.read(offset, bytes))]);
}

/** Whether it is one Zstandard frame that states this size. fzstd is then bounded with no buffer of ours, and faster. */
function isFrameOf(packed: Buffer, size: number): boolean {
  const descriptor = packed[4] ?? 0;
  const sizeAt = descriptor & 0x20 ? 5 : 6;
  const isPlain = (descriptor & 0xc3) === 0x80 && packed.length > sizeAt + 4;
  return isPlain && packed.readUInt32LE(sizeAt) === size && packed.lastIndexOf(ZSTD_MAGIC) === 0;
}

function unpacked(source: ByteSource, { offset, bytes, header }: Entry): Uint8Array {
  const [start, flags, size] = [header.readUInt32LE(4), header.readUInt32LE(40), Number(header.readBigUInt64LE(56))];
  if (!(flags & (PACKING.lz4 | PACKING.zstd))) return source.read(offset + start, bytes - start);
  if (size > LARGEST_CUBIN) throw new InputError(`${source.name} claims more code than any module has`);
  const packed = source.read(offset + start, header.readUInt32LE(16));
  return orRefuse(
    () =>
      flags & PACKING.lz4
        ? unpackLz4Block(packed, size)
        : unpackZstd(packed, isFrameOf(packed, size) ? undefined : new Uint8Array(size)),
    (why) => `${source.name} is a damaged fat binary: ${why}`,
  );
}

/** The cubins that this GPU would run of an image, each unpacked as it is asked for. */
export function* cubinsIn(source: ByteSource, sm: number): Generator<ByteSource> {
  if (!isFatBinary(source)) return yield source;
  for (const entry of entriesFor(source, sm)) yield memorySource(unpacked(source, entry), source.name);
}
