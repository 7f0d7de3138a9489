import { Cursor } from "./cursor.js";
import { type Elf, type Section, SectionType } from "./elf.js";

export interface Relocation {
  /** In the section that it patches. */
  offset: number;
  type: number;
  /** An index into the symbol table. */
  symbol: number;
  /** Absent where the addend is kept in the patched bytes. */
  addend?: bigint;
}

function parseRelocation(cursor: Cursor, wordSize: number, hasAddend: boolean): Relocation {
  const offset = cursor.size(wordSize);
  const [type, symbol] = wordSize === 8 ? [cursor.u32(), cursor.u32()] : [cursor.u8(), cursor.size(3)];
  return {
    offset,
    type,
    symbol,
    addend: hasAddend ? BigInt.asIntN(8 * wordSize, cursor.unsigned(wordSize)) : undefined,
  };
}

/** The relocations that patch one section. */
export function relocationsOf(elf: Elf, target: Section): Relocation[] {
  const { wordSize } = elf.header;
  const relocations: Relocation[] = [];
  for (const section of elf.sections()) {
    const hasAddend = section.type === SectionType.rela;
    if (section.info !== target.index || !(hasAddend || section.type === SectionType.rel)) continue;
    const cursor = new Cursor(elf.bytes(section), elf.source.name);
    while (cursor.left >= (hasAddend ? 3 : 2) * wordSize)
      relocations.push(parseRelocation(cursor, wordSize, hasAddend));
  }
  return relocations;
}
