/** A core's modules hold their code as it was before the driver filled in calls and return addresses. */
import type { Elf, Section } from "../../../formats/elf/elf.js";
import { relocationsOf } from "../../../formats/elf/relocations.js";
import type { ElfSymbol } from "../../../formats/elf/symbols.js";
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

export function linkedCode(elf: Elf, section: Section, symbols: ElfSymbol[]): Buffer {
  const code = Buffer.from(elf.bytes(section));
  for (const { offset, type, symbol, addend = 0n } of relocationsOf(elf, section)) {
    if (offset + INSTRUCTION_BYTES > code.length) continue;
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
