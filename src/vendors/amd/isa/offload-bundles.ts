/** Where code objects are kept: alone, in clang's offload bundles, or inside a HIP program. */
import { type ByteSource, headOf, holds, sliceSource } from "../../../formats/bytes.js";
import { Elf, ElfType, elfHeader, Machine } from "../../../formats/elf/elf.js";

const BUNDLE_MAGIC = "__CLANG_OFFLOAD_BUNDLE__";
const BUNDLE_ALIGNMENT = 4096;
const MAX_BUNDLE_ENTRIES = 256;
/** Offsets in a bundle's header, and in each of the entries that follow it. */
const Header = { entries: 24, bytes: 32 };
const Entry = { offset: 0, size: 8, nameLength: 16, name: 24 };

export function isAmdgpuElf(head: Buffer): boolean {
  return elfHeader(head)?.machine === Machine.amdgpu;
}

export function isBundle(head: Buffer): boolean {
  return head.toString("latin1", 0, BUNDLE_MAGIC.length) === BUNDLE_MAGIC;
}

/** A HIP program keeps one bundle for each source file in this section. */
export function fatBinaryOf(source: ByteSource): ByteSource | undefined {
  const { machine, type } = elfHeader(headOf(source, 64)) ?? {};
  if ((machine !== Machine.x86_64 && machine !== Machine.aarch64) || type === ElfType.core) return undefined;
  const elf = new Elf(source);
  const section = elf.sectionNamed(".hip_fatbin");
  return section && elf.contents(section);
}

/** The code objects in one or more of clang's uncompressed offload bundles, laid end to end. */
export function* unbundle(source: ByteSource): Generator<ByteSource> {
  const number = (offset: number) => Number(source.read(offset, 8).readBigUInt64LE());
  let [start, end] = [0, 0];
  while (holds(source, start, Header.bytes) && isBundle(source.read(start, Header.bytes))) {
    let at = start + Header.bytes;
    for (let left = Math.min(number(start + Header.entries), MAX_BUNDLE_ENTRIES); left > 0; left--) {
      const offset = start + number(at + Entry.offset);
      const entry = sliceSource(source, offset, number(at + Entry.size));
      end = Math.max(end, offset + entry.size);
      at += Entry.name + number(at + Entry.nameLength);
      if (isAmdgpuElf(headOf(entry, 64))) yield entry;
    }
    start = nextBundle(source, Math.max(end, at));
  }
}

/** Padding of zeros, whose length depends on the compiler's release, comes between bundles. */
function nextBundle(source: ByteSource, from: number): number {
  if (!holds(source, from, 1)) return source.size;
  const found = source.read(from, Math.min(2 * BUNDLE_ALIGNMENT, source.size - from)).indexOf(BUNDLE_MAGIC);
  return found < 0 ? source.size : from + found;
}
