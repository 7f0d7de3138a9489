/** Does what the driver does as it loads a module. Even a core's code lacks its calls and return addresses. */

import { type ByteSource, memorySource, readAll } from "../../../formats/bytes.js";
import { Elf, EXECUTABLE, type Section, SectionType } from "../../../formats/elf/elf.js";
import { relocationsOf } from "../../../formats/elf/relocations.js";
import { type ElfSymbol, readSymbols, SymbolType } from "../../../formats/elf/symbols.js";
import { InputError } from "../../../util/errors.js";
import { INSTRUCTION_BYTES } from "./instruction.js";

/** By type of relocation: the fields that it sets, each as its first bit, its width, and the first bit of the address. */
const FIELDS: Record<number, [bigint, bigint, bigint][]> = {
  56: [[32n, 32n, 0n]],
  57: [[32n, 32n, 32n]],
  58: [[34n, 47n, 2n]],
  75: [
    [16n, 8n, 2n],
    [34n, 47n, 10n],
  ],
};

const [SECTION_ADDRESS_AT, SYMBOL_VALUE_AT, SYMBOL_BYTES] = [16, 8, 24];

/** A copy of a plain cubin, all of whose code is at address 0, with each section of code at its offset in the file. */
export function withCodePlaced(image: ByteSource): ByteSource {
  const [elf, bytes] = [new Elf(image), Buffer.from(readAll(image))];
  if (elf.header.wordSize !== 8) throw new InputError(`${image.name} is not a 64-bit cubin`);
  const { offset: headers, entrySize } = elf.header.sectionTable;
  const sections = [...elf.sections()];
  const place = (at: number, value: bigint, section?: Section) => {
    if (section && section.flags & EXECUTABLE && Number.isSafeInteger(section.offset)) {
      bytes.writeBigUInt64LE(BigInt.asUintN(64, value + BigInt(section.offset)), at);
    }
  };
  for (const section of sections) place(headers + section.index * entrySize + SECTION_ADDRESS_AT, 0n, section);
  const table = sections.find(({ type }) => type === SectionType.symbols)?.offset ?? 0;
  for (const [index, { value, sectionIndex }] of readSymbols(elf).entries()) {
    place(table + index * SYMBOL_BYTES + SYMBOL_VALUE_AT, value, sections[sectionIndex]);
  }
  return memorySource(bytes, image.name);
}

/** Undefined for a plain cubin's code that holds a variable's address, which would look like a null pointer. */
export function linkedCode(elf: Elf, section: Section, symbols: ElfSymbol[], isPlain: boolean): Buffer | undefined {
  const code = Buffer.from(elf.bytes(section));
  for (const { offset, type, symbol, addend = 0n } of relocationsOf(elf, section)) {
    if (offset + INSTRUCTION_BYTES > code.length) continue;
    if (isPlain && FIELDS[type] && symbols[symbol]?.type !== SymbolType.function) return undefined;
    const address = (symbols[symbol]?.value ?? 0n) + addend;
    let bits = code.readBigUInt64LE(offset) | (code.readBigUInt64LE(offset + 8) << 64n);
    for (const [at, width, from] of FIELDS[type] ?? []) {
      const mask = (1n << width) - 1n;
      bits = (bits & ~(mask << at)) | (((address >> from) & mask) << at);
    }
    code.writeBigUInt64LE(BigInt.asUintN(64, bits), offset);
    code.writeBigUInt64LE(bits >> 64n, offset + 8);
  }
  return code;
}
