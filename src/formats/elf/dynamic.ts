import { Cursor } from "./cursor.js";
import { type Elf, SectionType, stringAt } from "./elf.js";

export interface DynamicInfo {
  /** The libraries that it links to. */
  needed: string[];
  /** `DT_RUNPATH` and `DT_RPATH`, split at the colons. */
  searchPaths: string[];
}

const Tag = { end: 0, needed: 1, rpath: 15, runpath: 29 } as const;

/** Undefined for a static program, an object file, or a file without its section table. */
export function readDynamic(elf: Elf): DynamicInfo | undefined {
  const section = [...elf.sections()].find(({ type }) => type === SectionType.dynamic);
  if (!section) return undefined;
  const { wordSize } = elf.header;
  const strings = elf.strings(section.link);
  const info: DynamicInfo = { needed: [], searchPaths: [] };
  for (const cursor = new Cursor(elf.bytes(section), elf.source.name); cursor.left >= 2 * wordSize; ) {
    const [tag, value] = [cursor.size(wordSize), cursor.size(wordSize)];
    if (tag === Tag.end) break;
    if (tag === Tag.needed) info.needed.push(stringAt(strings, value));
    if (tag === Tag.rpath || tag === Tag.runpath) info.searchPaths.push(...stringAt(strings, value).split(":"));
  }
  return info;
}
