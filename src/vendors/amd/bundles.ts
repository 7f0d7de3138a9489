/** Where code objects are kept: alone, in clang's offload bundles, or inside a HIP program. */
import { type ByteSource, headOf, holds, sliceSource } from "../../formats/bytes.js";
import { Elf, ElfType, elfHeader, Machine } from "../../formats/elf/elf.js";

const BUNDLE_MAGIC = "__CLANG_OFFLOAD_BUNDLE__";
const BUNDLE_ALIGNMENT = 4096;
const MAX_BUNDLE_ENTRIES = 256;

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
  for (let start = 0, end = 0; holds(source, start, 32) && isBundle(source.read(start, 32)); ) {
    let at = start + 32;
    for (let left = Math.min(number(start + 24), MAX_BUNDLE_ENTRIES); left > 0; left--) {
      const entry = sliceSource(source, start + number(at), number(at + 8));
      end = Math.max(end, start + number(at) + entry.size);
      at += 24 + number(at + 16);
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
