/** Tar, in its ustar, pax and GNU forms. Every entry is a slice of the archive. */
import { InputError } from "../../util/errors.js";
import { type ByteSource, holds, sliceSource } from "../bytes.js";
import { type Archive, checkEntryCount, entryPath } from "./archive.js";

const BLOCK = 512;
const SPACE = 0x20;
const MAX_EXTENSION_BYTES = 1 << 20;
const REGULAR_TYPES = "0\u00007";
const LINK_TYPES = "12346";

/** The start and length of a header's fields. */
const Field = {
  name: [0, 100],
  size: [124, 12],
  checksum: [148, 8],
  type: [156, 1],
  magic: [257, 6],
  prefix: [345, 155],
} as const;

function field(block: Buffer, name: keyof typeof Field): Buffer {
  const [start, length] = Field[name];
  return block.subarray(start, start + length);
}

interface Header {
  name: string;
  size: number;
  type: string;
}

export function isTar(head: Buffer): boolean {
  return head.length >= BLOCK && text(field(head, "magic")).startsWith("ustar") && readHeader(head) !== undefined;
}

/** An archive that is cut short or damaged gives the entries before that point, and a note. */
export function openTar(tar: ByteSource): Archive {
  const archive: Archive = { entries: [], links: [], notes: [] };
  let overrides: Partial<Header> = {};
  for (let offset = 0, count = 1; offset < tar.size; count++) {
    checkEntryCount(count, tar);
    const block = tar.read(offset, Math.min(BLOCK, tar.size - offset));
    if (block.every((byte) => byte === 0)) break;
    const own = readHeader(block);
    if (!own && offset === 0) throw new InputError(`${tar.name} is not a tar file`);
    if (!own) {
      archive.notes.push(`${tar.name} is cut short or damaged at byte ${offset}: later entries were not read.`);
      break;
    }
    const start = offset + BLOCK;
    const extension = readExtension(tar, own, start);
    const header = extension ? own : { ...own, ...overrides };
    overrides = extension ? { ...overrides, ...extension } : {};
    if (!extension) addEntry(archive, tar, header, start);
    offset = start + Math.ceil(header.size / BLOCK) * BLOCK;
  }
  return archive;
}

function addEntry(archive: Archive, tar: ByteSource, header: Header, start: number): void {
  const path = entryPath(header.name, tar);
  if (LINK_TYPES.includes(header.type)) archive.links.push(path);
  if (header.type === "S") archive.notes.push(`${tar.name}/${path} is a sparse file, and was not read.`);
  if (!REGULAR_TYPES.includes(header.type) || !path) return;
  const size = Math.min(header.size, tar.size - start);
  const source = sliceSource(tar, start, size, `${tar.name}/${path}`);
  if (size < header.size) archive.notes.push(`${source.name} is cut short: ${size} of ${header.size} bytes are there.`);
  archive.entries.push({ path, size, open: async () => source });
}

function text(bytes: Buffer): string {
  return bytes.toString().split("\0", 1)[0] ?? "";
}

function number(bytes: Buffer): number {
  // GNU tar writes a size that octal cannot hold in binary, and marks it with the top bit.
  if (bytes[0] === 0x80) return Number(bytes.readBigUInt64BE(bytes.length - 8));
  return Number.parseInt(text(bytes).trim() || "0", 8);
}

const sumOfBytes = (bytes: Buffer): number => bytes.reduce((sum, byte) => sum + byte, 0);

function readHeader(bytes: Buffer): Header | undefined {
  if (bytes.length < BLOCK) return undefined;
  const block = bytes.subarray(0, BLOCK);
  const stated = field(block, "checksum");
  // The checksum counts its own field as spaces.
  const checksum = sumOfBytes(block) - sumOfBytes(stated) + SPACE * stated.length;
  const size = number(field(block, "size"));
  if (checksum !== number(stated) || !Number.isSafeInteger(size) || size < 0) return undefined;
  // GNU's header, whose magic ends in a space, keeps times where ustar keeps the start of the name.
  const prefix = field(block, "magic").at(-1) === 0 ? text(field(block, "prefix")) : "";
  return {
    name: (prefix && `${prefix}/`) + text(field(block, "name")),
    size,
    type: field(block, "type").toString("latin1"),
  };
}

/** What a pax or GNU extension says of the next entry; `undefined` for any other header. */
function readExtension(tar: ByteSource, { type, size }: Header, start: number): Partial<Header> | undefined {
  if (!"xgLK".includes(type)) return undefined;
  if (type === "g" || type === "K" || size > MAX_EXTENSION_BYTES || !holds(tar, start, size)) return {};
  const body = text(tar.read(start, size));
  if (type === "L") return { name: body };
  const name = /^\d+ path=(.*)$/m.exec(body)?.[1];
  const paxSize = /^\d+ size=(\d{1,15})$/m.exec(body)?.[1];
  return { ...(name && { name }), ...(paxSize && { size: Number(paxSize) }) };
}
