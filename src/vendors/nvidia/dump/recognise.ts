import { type ElfHeader, ElfType, Machine } from "../../../formats/elf/elf.js";

export function isCore(header: ElfHeader | undefined): boolean {
  return header?.machine === Machine.cuda && header.type === ElfType.core;
}
