import { minBy } from "es-toolkit/array";
import { Cursor } from "./cursor.js";
import { type Elf, type Section, SectionType, stringAt } from "./elf.js";

export const SymbolType = { object: 1, function: 2, section: 3 } as const;

export interface ElfSymbol {
  name: string;
  value: bigint;
  size: number;
  type: number;
  other: number;
  /** 0 for a symbol that the file imports. */
  sectionIndex: number;
}

const EXTENDED_INDEX = 0xffff;
const EXTENDED_INDEX_TABLE = 18;

function parseSymbol(cursor: Cursor, wordSize: number): Omit<ElfSymbol, "name"> {
  const place = () => ({ value: cursor.unsigned(wordSize), size: cursor.size(wordSize) });
  const narrowPlace = wordSize === 4 ? place() : undefined;
  const [info, other, sectionIndex] = [cursor.u8(), cursor.u8(), cursor.u16()];
  const { value, size } = narrowPlace ?? place();
  return { value, size, type: info & 15, other, sectionIndex };
}

function extendedIndexes(elf: Elf, table: Section): Buffer {
  for (const section of elf.sections()) {
    if (section.type === EXTENDED_INDEX_TABLE && section.link === table.index) return elf.bytes(section);
  }
  return Buffer.alloc(0);
}

/** The symbols of one table, by index. */
function symbolsIn(elf: Elf, table: Section): ElfSymbol[] {
  const { wordSize } = elf.header;
  const entrySize = 8 + 2 * wordSize;
  const cursor = new Cursor(elf.bytes(table), elf.source.name);
  const names = elf.strings(table.link);
  const symbols: ElfSymbol[] = [];
  let extended: Buffer | undefined;
  while (cursor.left >= entrySize) {
    const symbol = { name: stringAt(names, cursor.u32()), ...parseSymbol(cursor, wordSize) };
    if (symbol.sectionIndex === EXTENDED_INDEX) {
      extended ??= extendedIndexes(elf, table);
      symbol.sectionIndex = new Cursor(extended, elf.source.name, 4 * symbols.length).u32();
    }
    symbols.push(symbol);
  }
  return symbols;
}

/** The full symbol table or the dynamic one; empty when the file has no such table. */
export function readSymbols(elf: Elf, which: "symbols" | "dynamicSymbols" = "symbols"): ElfSymbol[] {
  for (const section of elf.sections()) {
    if (section.type === SectionType[which]) return symbolsIn(elf, section);
  }
  return [];
}

/** The name of a function that holds each address. One pass that keeps nothing, for a library with a million symbols. */
export function functionsAt(elf: Elf, addresses: number[]): (string | undefined)[] {
  const tables = [...elf.sections()];
  const table = [SectionType.symbols, SectionType.dynamicSymbols].flatMap((wanted) =>
    tables.filter(({ type }) => type === wanted),
  )[0];
  const names = table && elf.section(table.link);
  if (!table || !names || elf.header.wordSize !== 8) return [];
  const [bytes, found] = [elf.bytes(table), addresses.map((): number | undefined => undefined)];
  for (let at = 0; at + 24 <= bytes.length; at += 24) {
    if ((bytes.readUInt8(at + 4) & 15) !== SymbolType.function) continue;
    const [start, size] = [bytes.readUIntLE(at + 8, 6), bytes.readUInt32LE(at + 16)];
    addresses.forEach((address, which) => {
      if (address >= start && address - start < size) found[which] = bytes.readUInt32LE(at);
    });
  }
  return found.map((offset) => (offset === undefined ? undefined : stringAt(elf.contents(names), offset)));
}

/** The smallest function that holds the address. */
export function functionAt(symbols: readonly ElfSymbol[], address: bigint): ElfSymbol | undefined {
  const functions = symbols.filter(
    ({ type, value, size }) => type === SymbolType.function && address >= value && address - value < size,
  );
  return minBy(functions, ({ size }) => size);
}
