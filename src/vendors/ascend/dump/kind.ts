/** Tells CANN's files by their first bytes. Every `explain` loads this, so it imports none of their readers. */
import { ElfType, elfHeader } from "../../../formats/elf/elf.js";
import { headText } from "../../../formats/text/lines.js";

export type FileKind = "dump" | "core" | "object" | "metadata";

const ASCEND_MACHINE = 0x1029;

export function kindOf(head: Buffer): FileKind | undefined {
  const elf = elfHeader(head);
  if (elf?.machine === ASCEND_MACHINE) return elf.type === ElfType.core ? "core" : "object";
  // A dump has no magic number, but after its header's length comes a version such as "2.0".
  if (/^.{4}\0{4}\n\x03\d\.\d/s.test(head.toString("latin1", 0, 13))) return "dump";
  const text = head.includes('"') ? headText(head) : "";
  return /^\s*\{/.test(text) && /"binFileName"\s*:|"magic"\s*:\s*"RT_DEV_BINARY/.test(text) ? "metadata" : undefined;
}
