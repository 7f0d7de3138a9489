/** Little-endian ELF32 and ELF64. Opening reads the header alone; tables are read when they are asked for. */
import { InputError } from "../../util/errors.js";
import { type ByteSource, headOf, holds, memorySource, readAll, sliceSource } from "../bytes.js";
import { Cursor } from "./cursor.js";

export const ElfType = { relocatable: 1, core: 4 } as const;
export const Machine = { x86_64: 62, aarch64: 183, cuda: 190, amdgpu: 224 } as const;
export const SectionType = {
  symbols: 2,
  strings: 3,
  rela: 4,
  dynamic: 6,
  note: 7,
  noBits: 8,
  rel: 9,
  dynamicSymbols: 11,
} as const;
export const SegmentType = { note: 4 } as const;

export interface ElfHeader {
  /** 4 or 8. */
  wordSize: number;
  abiVersion: number;
  type: number;
  machine: number;
  flags: number;
  segmentTable: TablePlace;
  sectionTable: TablePlace;
  namesIndex: number;
}

interface TablePlace {
  offset: number;
  entrySize: number;
  count: number;
}

export interface Section {
  index: number;
  nameOffset: number;
  type: number;
  flags: number;
  address: bigint;
  offset: number;
  size: number;
  link: number;
  info: number;
  alignment: number;
  entrySize: number;
}

/** Its `size` is that in the file. */
export type Segment = Pick<Section, "type" | "offset" | "size" | "alignment">;

/** The flag of a section of code. */
export const EXECUTABLE = 4;
const MAGIC = 0x464c457f;
const EXTENDED_INDEX = 0xffff;
const SECTIONS_PER_READ = 4096;
const MAX_STRING_BYTES = 1 << 16;

/** The header of a little-endian ELF file, from its first 64 bytes; undefined for anything else. */
export function elfHeader(head: Buffer): ElfHeader | undefined {
  if (head.length < 52 || head.readUInt32LE(0) !== MAGIC || head[5] !== 1) return undefined;
  const wordSize = head[4] === 2 ? 8 : 4;
  if (wordSize === 8 && head.length < 64) return undefined;
  const cursor = new Cursor(head, "the ELF header", 24 + wordSize);
  const [segmentsAt, sectionsAt, flags] = [cursor.size(wordSize), cursor.size(wordSize), cursor.u32()];
  cursor.skip(2);
  return {
    wordSize,
    abiVersion: head.readUInt8(8),
    type: head.readUInt16LE(16),
    machine: head.readUInt16LE(18),
    flags,
    segmentTable: { offset: segmentsAt, entrySize: cursor.u16(), count: cursor.u16() },
    sectionTable: { offset: sectionsAt, entrySize: cursor.u16(), count: cursor.u16() },
    namesIndex: cursor.u16(),
  };
}

/** The string at `offset` of a string table; "" when there is none. */
export function stringAt(table: ByteSource, offset: number): string {
  if (!holds(table, offset, 1)) return "";
  for (let length = 256; ; length *= 16) {
    const bytes = table.read(offset, Math.min(length, table.size - offset));
    const end = bytes.indexOf(0);
    if (end >= 0) return bytes.toString("utf8", 0, end);
    if (bytes.length < length || length >= MAX_STRING_BYTES) return bytes.toString("utf8");
  }
}

export class Elf {
  readonly header: ElfHeader;
  /** The sections whose headers the file holds: fewer than it promises, or none, when it was cut short. */
  readonly sectionCount: number;
  /** The header promises a section table, and the file does not hold it all. */
  readonly cutShort: boolean;
  #named: Map<string, Section> | undefined;

  constructor(readonly source: ByteSource) {
    const header = elfHeader(headOf(source, 64));
    if (!header) throw new InputError(`${source.name} is not a little-endian ELF file`);
    this.header = header;
    const { offset, entrySize, count } = header.sectionTable;
    const readable = offset > 0 && entrySize >= 16 + 6 * header.wordSize && holds(source, offset, entrySize);
    // A count that does not fit 16 bits is kept in section 0.
    const fullCount = readable ? count || this.#readSection(0).size : 0;
    this.sectionCount = readable ? Math.min(fullCount, Math.floor((source.size - offset) / entrySize)) : 0;
    this.cutShort = offset > 0 && (!readable || this.sectionCount < fullCount);
  }

  /** The section that holds the sections' names. */
  get namesIndex(): number {
    const { namesIndex } = this.header;
    return namesIndex === EXTENDED_INDEX ? (this.section(0)?.link ?? 0) : namesIndex;
  }

  section(index: number): Section | undefined {
    return index >= 0 && index < this.sectionCount ? this.#readSection(index) : undefined;
  }

  *sections(): Generator<Section> {
    const { entrySize } = this.header.sectionTable;
    for (const { first, bytes } of this.#sectionChunks()) {
      for (let at = 0; at < bytes.length; at += entrySize) {
        yield this.#parseSection(new Cursor(bytes, this.source.name, at), first + at / entrySize);
      }
    }
  }

  /** Visits every section and allocates nothing for it, for tables with millions of rows. */
  scanSections(visit: (index: number, type: number, link: number, info: number) => void): void {
    const { entrySize } = this.header.sectionTable;
    const linkAt = 8 + 4 * this.header.wordSize;
    for (const { first, bytes } of this.#sectionChunks()) {
      const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
      for (let at = 0, index = first; at < bytes.length; at += entrySize, index++) {
        visit(
          index,
          view.getUint32(at + 4, true),
          view.getUint32(at + linkAt, true),
          view.getUint32(at + linkAt + 4, true),
        );
      }
    }
  }

  /** The first section of each name. */
  sectionsByName(): ReadonlyMap<string, Section> {
    if (this.#named) return this.#named;
    const names = this.strings(this.namesIndex);
    this.#named = new Map();
    for (const section of this.sections()) {
      const name = stringAt(names, section.nameOffset);
      if (!this.#named.has(name)) this.#named.set(name, section);
    }
    return this.#named;
  }

  sectionNamed(name: string): Section | undefined {
    return this.sectionsByName().get(name);
  }

  /** A section's bytes, lazily. Throws `InputError` if they lie outside the file. */
  contents(section: Section): ByteSource {
    if (section.type === SectionType.noBits) return memorySource(Buffer.alloc(0), this.source.name);
    return sliceSource(this.source, section.offset, section.size);
  }

  bytes(section: Section): Buffer {
    return readAll(this.contents(section));
  }

  /** The string table in that section, read whole; empty when there is none. */
  strings(sectionIndex: number): ByteSource {
    const section = this.section(sectionIndex);
    const usable = section?.type === SectionType.strings && holds(this.source, section.offset, section.size);
    return memorySource(usable ? this.bytes(section) : Buffer.alloc(0), this.source.name);
  }

  segments(): Segment[] {
    const { offset, entrySize, count: shortCount } = this.header.segmentTable;
    const count = shortCount === EXTENDED_INDEX ? (this.section(0)?.info ?? shortCount) : shortCount;
    if (offset === 0 || entrySize === 0) return [];
    const bytes = this.source.read(offset, count * entrySize);
    return Array.from({ length: count }, (_, at) =>
      this.#parseSegment(new Cursor(bytes.subarray(at * entrySize, (at + 1) * entrySize), this.source.name)),
    );
  }

  *#sectionChunks(): Generator<{ first: number; bytes: Buffer }> {
    const { offset, entrySize } = this.header.sectionTable;
    for (let first = 0; first < this.sectionCount; first += SECTIONS_PER_READ) {
      const count = Math.min(SECTIONS_PER_READ, this.sectionCount - first);
      yield { first, bytes: this.source.read(offset + first * entrySize, count * entrySize) };
    }
  }

  #readSection(index: number): Section {
    const { offset, entrySize } = this.header.sectionTable;
    return this.#parseSection(
      new Cursor(this.source.read(offset + index * entrySize, entrySize), this.source.name),
      index,
    );
  }

  #parseSection(cursor: Cursor, index: number): Section {
    const { wordSize } = this.header;
    return {
      index,
      nameOffset: cursor.u32(),
      type: cursor.u32(),
      flags: cursor.size(wordSize),
      address: cursor.unsigned(wordSize),
      offset: cursor.size(wordSize),
      size: cursor.size(wordSize),
      link: cursor.u32(),
      info: cursor.u32(),
      alignment: cursor.size(wordSize),
      entrySize: cursor.size(wordSize),
    };
  }

  #parseSegment(cursor: Cursor): Segment {
    const { wordSize } = this.header;
    const type = cursor.u32();
    if (wordSize === 8) cursor.skip(4); // the flags, which ELF32 has after the sizes
    const word = () => cursor.size(wordSize);
    const [offset, _address, _physical, size, _memorySize] = [word(), word(), word(), word(), word()];
    if (wordSize === 4) cursor.skip(4);
    return { type, offset, size, alignment: word() };
  }
}
