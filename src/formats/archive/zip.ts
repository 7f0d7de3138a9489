/** Zip and zip64, from the central directory. The layouts are those of PKWARE's APPNOTE.TXT. */
import { InputError } from "../../util/errors.js";
import { type ByteSource, chunksOf, holds, sliceSource } from "../bytes.js";
import { type Archive, type ArchiveEntry, checkEntryCount, entryPath } from "./archive.js";
import { Inflater } from "./inflater.js";

const LOCAL_HEADER = { magic: 0x04034b50, bytes: 30 };
const CENTRAL_HEADER = { magic: 0x02014b50, bytes: 46 };
const END = { magic: 0x06054b50, bytes: 22 };
const END64_LOCATOR = { magic: 0x07064b50, bytes: 20 };
const END64 = { magic: 0x06064b50, bytes: 56 };

// Offsets of the fields that are read, by record.
const Local = { nameBytes: 26, extraBytes: 28 };
const Central = {
  flags: 8,
  method: 10,
  crc: 16,
  packedSize: 20,
  size: 24,
  nameBytes: 28,
  extraBytes: 30,
  commentBytes: 32,
  mode: 40,
  offset: 42,
};
const End = { directoryBytes: 12, directoryOffset: 16 };
const End64 = { directoryBytes: 40, directoryOffset: 48 };
const Locator = { end64: 8 };

const IN_ZIP64_FIELD = 0xffffffff;
const MAX_DIRECTORY_BYTES = 64 << 20;
const STORED = 0;
const DEFLATED = 8;
const FILE_TYPE = { mask: 0o170000, link: 0o120000 };
const GZIP_HEADER = Buffer.from([0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff]);

interface Member {
  name: string;
  encrypted: boolean;
  method: number;
  crc: number;
  size: number;
  packedSize: number;
  offset: number;
  fileType: number;
}

export function isZip(head: Buffer): boolean {
  return head.length >= 4 && [LOCAL_HEADER.magic, END.magic].includes(head.readUInt32LE(0));
}

/** Reads only the directory. The sizes that it declares are checked against the limit before anything is inflated. */
export function openZip(zip: ByteSource, inflater = new Inflater(zip)): Archive {
  const archive: Archive = { entries: [], links: [], notes: [] };
  let packedBytes = 0;
  for (const member of members(zip)) {
    const path = entryPath(member.name, zip);
    packedBytes += member.packedSize;
    if (packedBytes > zip.size) throw damaged(zip, "its entries overlap, as in a zip bomb");
    if (member.method !== STORED) inflater.spend(member.size);
    if (member.fileType === FILE_TYPE.link) archive.links.push(path);
    else if (path && !/[\\/]$/.test(member.name)) archive.entries.push(lazyEntry(zip, member, path, inflater));
  }
  return archive;
}

function damaged(zip: ByteSource, why: string): InputError {
  return new InputError(`${zip.name} is not a sound zip file: ${why}`);
}

const uint64 = (bytes: Buffer, at: number): number => Number(bytes.readBigUInt64LE(at));

function readRecord(zip: ByteSource, offset: number, kind: { magic: number; bytes: number }): Buffer | undefined {
  const record = holds(zip, offset, kind.bytes) ? zip.read(offset, kind.bytes) : undefined;
  return record?.readUInt32LE(0) === kind.magic ? record : undefined;
}

function findDirectory(zip: ByteSource): { offset: number; bytes: number } {
  const tailStart = Math.max(0, zip.size - END.bytes - 0xffff);
  const tail = zip.read(tailStart, zip.size - tailStart);
  const at = tail.length < END.bytes ? -1 : tail.lastIndexOf("PK\x05\x06", tail.length - END.bytes, "latin1");
  if (at < 0) throw damaged(zip, "its directory is missing, so it was probably cut short");
  const locator = readRecord(zip, tailStart + at - END64_LOCATOR.bytes, END64_LOCATOR);
  const end64 = locator && readRecord(zip, uint64(locator, Locator.end64), END64);
  if (end64) return { offset: uint64(end64, End64.directoryOffset), bytes: uint64(end64, End64.directoryBytes) };
  return { offset: tail.readUInt32LE(at + End.directoryOffset), bytes: tail.readUInt32LE(at + End.directoryBytes) };
}

function* members(zip: ByteSource): Generator<Member> {
  const { offset, bytes } = findDirectory(zip);
  if (bytes > MAX_DIRECTORY_BYTES) throw damaged(zip, "its directory is larger than 64 MiB");
  const directory = sliceSource(zip, offset, bytes);
  for (let at = 0, count = 1; at < bytes; count++) {
    checkEntryCount(count, zip);
    const header = readRecord(directory, at, CENTRAL_HEADER);
    if (!header) throw damaged(zip, `its directory is damaged at entry ${count}`);
    const [nameBytes, extraBytes] = [header.readUInt16LE(Central.nameBytes), header.readUInt16LE(Central.extraBytes)];
    const rest = directory.read(at + CENTRAL_HEADER.bytes, nameBytes + extraBytes);
    yield readMember(header, rest.toString("utf8", 0, nameBytes), rest.subarray(nameBytes));
    at += CENTRAL_HEADER.bytes + rest.length + header.readUInt16LE(Central.commentBytes);
  }
}

function readMember(header: Buffer, name: string, extra: Buffer): Member {
  const wide = zip64Values(extra);
  // The zip64 field holds only the values that did not fit, in this order.
  const [size = 0, packedSize = 0, offset = 0] = [Central.size, Central.packedSize, Central.offset]
    .map((at) => header.readUInt32LE(at))
    .map((value) => (value === IN_ZIP64_FIELD ? (wide.shift() ?? value) : value));
  return {
    name,
    encrypted: (header.readUInt16LE(Central.flags) & 1) !== 0,
    method: header.readUInt16LE(Central.method),
    crc: header.readUInt32LE(Central.crc),
    size,
    packedSize,
    offset,
    fileType: header.readUInt16LE(Central.mode) & FILE_TYPE.mask,
  };
}

function zip64Values(extra: Buffer): number[] {
  for (let at = 0; at + 4 <= extra.length; at += 4 + extra.readUInt16LE(at + 2)) {
    if (extra.readUInt16LE(at) !== 1) continue;
    const field = extra.subarray(at + 4, at + 4 + extra.readUInt16LE(at + 2));
    return Array.from({ length: field.length >> 3 }, (_, index) => uint64(field, index * 8));
  }
  return [];
}

function lazyEntry(zip: ByteSource, member: Member, path: string, inflater: Inflater): ArchiveEntry {
  let opened: Promise<ByteSource> | undefined;
  const size = member.method === STORED ? member.packedSize : member.size;
  return { path, size, open: () => (opened ??= openMember(zip, member, `${zip.name}/${path}`, inflater)) };
}

async function openMember(zip: ByteSource, member: Member, name: string, inflater: Inflater): Promise<ByteSource> {
  if (member.encrypted) throw new InputError(`${name} is encrypted: unpack the zip yourself`);
  const header = readRecord(zip, member.offset, LOCAL_HEADER);
  if (!header) throw damaged(zip, `${member.name} is not where its directory says`);
  const variableBytes = header.readUInt16LE(Local.nameBytes) + header.readUInt16LE(Local.extraBytes);
  const start = member.offset + LOCAL_HEADER.bytes + variableBytes;
  const packed = sliceSource(zip, start, member.packedSize, name);
  if (member.method === STORED) return packed;
  if (member.method !== DEFLATED) {
    throw new InputError(`${name} uses zip method ${member.method}, and only deflate is read: unpack the zip yourself`);
  }
  let room = member.size;
  const { source, damage } = await inflater.gunzip(asGzip(packed, member), name, (bytes) => {
    room -= bytes;
    if (room < 0) throw damaged(zip, `${member.name} is larger than it claims, as in a zip bomb`);
  });
  if (damage !== undefined) throw damaged(zip, `${member.name} is damaged (${damage})`);
  return source;
}

/** Gzip frames the same deflate stream with the same checksum, so zlib does the checking. */
function* asGzip(packed: ByteSource, { crc, size }: Member): Generator<Buffer> {
  const trailer = Buffer.alloc(8);
  trailer.writeUInt32LE(crc, 0);
  trailer.writeUInt32LE(size % 2 ** 32, 4);
  yield GZIP_HEADER;
  yield* chunksOf(packed);
  yield trailer;
}
