/**
 * Finds the tables of a core that has lost its section table, which is written last. The driver writes memory, the
 * modules, the grids and then the multiprocessors, with no gaps. A table is taken only when its content proves it.
 */
import { type ByteSource, holds, sliceSource } from "../../../formats/bytes.js";
import { elfHeader } from "../../../formats/elf/elf.js";
import { Cubin, isCubin } from "../isa/cubin.js";
import { GridRow } from "./rows.js";
import { type Extent, Kind, type SectionList } from "./sections.js";

/** Memory comes first and may be many gigabytes, so only the end is searched. */
const SEARCH_BYTES = 512 << 20;
const CHUNK_BYTES = 4 << 20;
const TABLES_BYTES = 1 << 20;
const ELF_MAGIC = Buffer.from("\x7fELF\x02\x01", "latin1");
const MIN_MULTIPROCESSORS = 4;
/** A multiprocessor's row in each driver that records exceptions there, and a grid's row where that fixes it. */
const GRID_BYTES_BY_MULTIPROCESSOR_BYTES = new Map([
  [48, 136],
  [40, 136],
  [24, 120],
]);
const BANK_ROW_BYTES = 16;
const MAX_BANKS = 32;

interface Found extends Extent {
  kind: Kind;
  parent: number;
  row: number;
}

interface Image {
  offset: number;
  size: number;
}

function imageAt(source: ByteSource, offset: number): Image | undefined {
  const header = holds(source, offset, 64) ? elfHeader(source.read(offset, 64)) : undefined;
  if (!isCubin(header)) return undefined;
  const ends = [header.sectionTable, header.segmentTable].map((table) => table.offset + table.count * table.entrySize);
  const size = Math.max(...ends);
  return size > 64 && holds(source, offset, size) ? { offset, size } : undefined;
}

function findImages(source: ByteSource): Image[] {
  const images: Image[] = [];
  for (let start = Math.max(1, source.size - SEARCH_BYTES); start < source.size; ) {
    const chunk = source.read(start, Math.min(CHUNK_BYTES, source.size - start));
    let next = start + Math.max(1, chunk.length - ELF_MAGIC.length);
    for (let at = chunk.indexOf(ELF_MAGIC); at >= 0; ) {
      const image = imageAt(source, start + at);
      if (image) images.push(image);
      const resume = at + (image?.size ?? 1);
      next = Math.max(next, start + resume);
      at = chunk.indexOf(ELF_MAGIC, resume);
    }
    start = next;
  }
  return images;
}

/** Rows that number themselves 0, 1, 2… at a steady stride. */
function findMultiprocessors(bytes: Buffer): { at: number; stride: number; count: number } | undefined {
  for (let at = 0; at < bytes.length; at++) {
    for (const stride of GRID_BYTES_BY_MULTIPROCESSOR_BYTES.keys()) {
      const numbered = (row: number) =>
        at + (row + 1) * stride <= bytes.length && bytes.readUInt32LE(at + row * stride) === row;
      let count = 0;
      while (numbered(count)) count++;
      if (count >= MIN_MULTIPROCESSORS) return { at, stride, count };
    }
  }
  return undefined;
}

/** The size of the arguments of the kernel that starts at `entry`, if one does. */
function parameterBytes(source: ByteSource, images: Image[], entry: bigint): number | undefined {
  for (const { offset, size } of images.toReversed()) {
    const cubin = new Cubin(sliceSource(source, offset, size));
    const kernel = cubin.codeSectionAt(entry) && cubin.kernelAt(entry);
    if (kernel?.value !== entry) continue;
    const last = cubin.attributes(kernel.name)?.parameters.at(-1);
    return last ? last.offset + last.bytes : 0;
  }
  return undefined;
}

export function salvageSections(source: ByteSource): SectionList {
  const found: Found[] = [];
  const add = (kind: Kind, parent: number, row: number, offset: number, size: number, entrySize = size) =>
    found.push({ kind, parent, row, offset, size, entrySize, address: 0n });
  const images = findImages(source);
  const last = images.at(-1);
  const start = last ? last.offset + last.size : source.size;
  const bytes = source.read(start, Math.min(TABLES_BYTES, source.size - start));
  const table = findMultiprocessors(bytes);
  if (table) {
    // The device's and the context's rows only hold the tree together, so they are too short to have a field.
    const placeholder = (kind: Kind, parent: number) => add(kind, parent, 0, 24, 8);
    const device = placeholder(Kind.devices, 0);
    const modules = add(
      Kind.modules,
      placeholder(Kind.contexts, device),
      0,
      images[0]?.offset ?? 0,
      8 * images.length,
      8,
    );
    for (const [row, { offset, size }] of images.entries()) add(Kind.loadedImage, modules, row, offset, size);
    add(Kind.multiprocessors, device, 0, start + table.at, table.count * table.stride, table.stride);

    const gridBytes = GRID_BYTES_BY_MULTIPROCESSOR_BYTES.get(table.stride) ?? 0;
    const entry = table.at >= gridBytes ? bytes.readBigUInt64LE(GridRow.entry) : undefined;
    const size = entry === undefined ? undefined : parameterBytes(source, images, entry);
    // One grid, its arguments and its constant banks must fill the space before the multiprocessors.
    const banks = (table.at - gridBytes - (size ?? 0)) / BANK_ROW_BYTES;
    const context = bytes.subarray(GridRow.context, GridRow.context + 8);
    const another = entry !== undefined && bytes.subarray(gridBytes, table.at).includes(context);
    if (size !== undefined && Number.isInteger(banks) && banks >= 0 && banks <= MAX_BANKS && !another) {
      add(Kind.parameters, add(Kind.grids, device, 0, start, gridBytes), 0, start + gridBytes, size);
    }
  }
  return {
    count: found.length + 1,
    scan: (visit) => {
      for (const [at, { kind, parent, row }] of found.entries()) visit(at + 1, kind, parent, row);
    },
    extent: (index) => found[index - 1],
  };
}
