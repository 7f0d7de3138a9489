/** Debug sections, ready to parse: decompressed, and with the relocations of an unlinked file at hand. */
import { inflateSync } from "node:zlib";
import { InputError, orRefuse } from "../../util/errors.js";
import { type ByteSource, memorySource } from "../bytes.js";
import { Cursor } from "../elf/cursor.js";
import { type Elf, ElfType, type Section } from "../elf/elf.js";
import { type Relocation, relocationsOf } from "../elf/relocations.js";
import { type ElfSymbol, readSymbols } from "../elf/symbols.js";

const COMPRESSED = 0x800;
const ZLIB = 1;
const MAX_INFLATED_BYTES = 256 << 20;

export interface DebugOptions {
  /** Whether relocations are still to be applied. By default they are in an object file, and in no other. */
  relocate?: boolean;
}

/** An address, and in an unlinked file the section that it counts from. */
export interface SectionAddress {
  value: bigint;
  section?: number;
}

function plainBytes(elf: Elf, section: Section): Buffer {
  const bytes = elf.bytes(section);
  if (!(section.flags & COMPRESSED)) return bytes;
  const cursor = new Cursor(bytes, elf.source.name);
  if (cursor.u32() !== ZLIB) {
    throw new InputError(`${elf.source.name} has debug sections compressed with other than zlib`);
  }
  const inflate = () => inflateSync(bytes.subarray(3 * elf.header.wordSize), { maxOutputLength: MAX_INFLATED_BYTES });
  return orRefuse(inflate, (why) => `${elf.source.name} has a debug section that does not inflate: ${why}`);
}

export class DebugSection extends Cursor {
  readonly #relocations = new Map<number, Relocation>();
  readonly #symbols: ElfSymbol[] = [];
  /** The size of an offset in the current unit: 8 in 64-bit DWARF. */
  offsetSize = 4;

  /** A section that the file lacks reads as empty. */
  constructor(elf: Elf, name: string, { relocate = elf.header.type === ElfType.relocatable }: DebugOptions = {}) {
    const section = elf.sectionNamed(name);
    super(section ? plainBytes(elf, section) : Buffer.alloc(0), `${name} of ${elf.source.name}`);
    if (!section || !relocate) return;
    for (const relocation of relocationsOf(elf, section)) this.#relocations.set(relocation.offset, relocation);
    if (this.#relocations.size > 0) this.#symbols = readSymbols(elf);
  }

  /** Debug sections use only "symbol plus addend", so the field's own width serves for every machine. */
  place(size: number): SectionAddress {
    const relocation = this.#relocations.get(this.position);
    const stored = this.unsigned(size);
    const symbol = relocation && this.#symbols[relocation.symbol];
    if (!symbol) return { value: stored };
    return { value: symbol.value + (relocation.addend ?? stored), section: symbol.sectionIndex };
  }

  offset(): number {
    return Number(this.place(this.offsetSize).value);
  }

  /** Reads a unit's length, and returns where the unit ends. */
  startUnit(): number {
    const length = this.u32();
    this.offsetSize = length === 0xffffffff ? 8 : 4;
    const end = (this.offsetSize === 8 ? this.size(8) : length) + this.position;
    if (end > this.bytes.length) throw this.damaged("a unit runs past the end");
    return end;
  }
}

export interface DebugStrings {
  general: ByteSource;
  line: ByteSource;
}

export function debugStrings(elf: Elf): DebugStrings {
  const load = (name: string) => memorySource(new DebugSection(elf, name, { relocate: false }).bytes, name);
  return { general: load(".debug_str"), line: load(".debug_line_str") };
}
