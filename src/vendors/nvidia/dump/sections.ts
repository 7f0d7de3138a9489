/** A core is a tree of tables, as NVIDIA's cudacoredump.h lays out: each section names its parent table and row. */
import { type ByteSource, holds, readAll, sliceSource } from "../../../formats/bytes.js";
import type { Elf, Section } from "../../../formats/elf/elf.js";
import type { Dim3 } from "../../../model/common.js";

const FIRST_CUDA_TYPE = 0x80000000;

export const Kind = {
  managedMemory: 1,
  globalMemory: 2,
  localMemory: 3,
  sharedMemory: 4,
  registers: 5,
  plainImage: 6,
  loadedImage: 7,
  callFrames: 8,
  devices: 9,
  contexts: 10,
  multiprocessors: 11,
  grids: 12,
  blocks: 13,
  warps: 14,
  lanes: 15,
  modules: 16,
  predicates: 17,
  parameters: 18,
  uniformRegisters: 19,
  uniformPredicates: 20,
  metadata: 22,
} as const;
export type Kind = (typeof Kind)[keyof typeof Kind];

/** Far above any real GPU. A table with more is damaged, and would cost time out of all proportion. */
const MAX_ROWS: Partial<Record<Kind, number>> = {
  [Kind.devices]: 256,
  [Kind.contexts]: 256,
  [Kind.multiprocessors]: 4096,
  [Kind.grids]: 4096,
  [Kind.blocks]: 128,
  [Kind.warps]: 128,
  [Kind.lanes]: 32,
  [Kind.callFrames]: 1024,
};
const MAX_ROWS_OTHERWISE = 1 << 16;
const MIN_ROW_BYTES = 8;
const MAX_ROW_BYTES = 4096;

export type Extent = Pick<Section, "offset" | "size" | "entrySize" | "address">;

/** Where the sections are: from the section table, or worked out for a core that has lost it. */
export interface SectionList {
  count: number;
  scan(visit: (index: number, kind: number, parent: number, row: number) => void): void;
  extent(index: number): Extent | undefined;
}

export function listedSections(elf: Elf): SectionList {
  return {
    count: elf.sectionCount,
    scan: (visit) => elf.scanSections((index, type, link, info) => visit(index, type - FIRST_CUDA_TYPE, link, info)),
    extent: (index) => elf.section(index),
  };
}

export interface Memory {
  address: bigint;
  contents: ByteSource;
}

/** A full GPU gives a million sections, so the tree is kept in typed arrays: 13 bytes for each. */
export class SectionTree {
  /** Whether a section that was asked for lay outside the file, or had an impossible shape. */
  damaged = false;
  readonly #kinds: Uint8Array;
  readonly #rows: Uint32Array;
  readonly #lastChild: Uint32Array;
  readonly #previousSibling: Uint32Array;

  constructor(
    readonly source: ByteSource,
    readonly list: SectionList,
  ) {
    const { count } = list;
    this.#kinds = new Uint8Array(count);
    this.#rows = new Uint32Array(count);
    this.#lastChild = new Uint32Array(count);
    this.#previousSibling = new Uint32Array(count);
    list.scan((index, kind, parent, row) => {
      if (index === 0 || kind <= 0 || kind > 255 || parent >= count) return;
      this.#kinds[index] = kind;
      this.#rows[index] = row;
      this.#previousSibling[index] = this.#lastChild[parent] ?? 0;
      this.#lastChild[parent] = index;
    });
  }

  /** The parent of the tables that have none. */
  get root(): Row {
    return new Row(new Table(this, 0), 0, Buffer.alloc(0));
  }

  /** A table's children, by kind and row. */
  childrenOf(table: number): Map<number, number[]> {
    const children = new Map<number, number[]>();
    for (let index = this.#lastChild[table]; index; index = this.#previousSibling[index]) {
      const key = childKey(this.#kinds[index] ?? 0, this.#rows[index] ?? 0);
      const siblings = children.get(key);
      if (siblings) siblings.push(index);
      else children.set(key, [index]);
    }
    for (const siblings of children.values()) siblings.reverse();
    return children;
  }

  extent(index: number): Extent | undefined {
    const extent = this.list.extent(index);
    if (extent && holds(this.source, extent.offset, extent.size)) return extent;
    this.damaged = true;
    return undefined;
  }
}

const childKey = (kind: number, row: number) => row * 256 + kind;

class Table {
  #children: Map<number, number[]> | undefined;

  constructor(
    readonly tree: SectionTree,
    readonly index: number,
  ) {}

  children(kind: Kind, row: number): number[] {
    this.#children ??= this.tree.childrenOf(this.index);
    return this.#children.get(childKey(kind, row)) ?? [];
  }
}

/** Rows grow with each driver, so a field is undefined in a row that is too old to have it. */
export class Row {
  constructor(
    private readonly table: Table,
    private readonly number: number,
    private readonly bytes: Buffer,
  ) {}

  u32(offset: number): number | undefined {
    return offset + 4 <= this.bytes.length ? this.bytes.readUInt32LE(offset) : undefined;
  }

  u64(offset: number): bigint | undefined {
    return offset + 8 <= this.bytes.length ? this.bytes.readBigUInt64LE(offset) : undefined;
  }

  dim3(offset: number): Dim3 | undefined {
    if (offset + 12 > this.bytes.length) return undefined;
    return [this.bytes.readUInt32LE(offset), this.bytes.readUInt32LE(offset + 4), this.bytes.readUInt32LE(offset + 8)];
  }

  /** The rows of this row's child table. */
  rows(kind: Kind): Row[] {
    const { tree } = this.table;
    const [index] = this.table.children(kind, this.number);
    const extent = index === undefined ? undefined : tree.extent(index);
    if (index === undefined || !extent || extent.size === 0) return [];
    const stride = extent.entrySize || extent.size;
    const count = extent.size / stride;
    const plausible =
      stride >= MIN_ROW_BYTES && stride <= MAX_ROW_BYTES && count <= (MAX_ROWS[kind] ?? MAX_ROWS_OTHERWISE);
    if (!plausible || !Number.isInteger(count)) {
      tree.damaged = true;
      return [];
    }
    const [table, bytes] = [new Table(tree, index), tree.source.read(extent.offset, extent.size)];
    return Array.from(
      { length: count },
      (_, row) => new Row(table, row, bytes.subarray(row * stride, (row + 1) * stride)),
    );
  }

  memories(kind: Kind): Memory[] {
    const { tree } = this.table;
    return this.table.children(kind, this.number).flatMap((index) => {
      const extent = tree.extent(index);
      return extent ? { address: extent.address, contents: sliceSource(tree.source, extent.offset, extent.size) } : [];
    });
  }

  /** A small child section, whole; undefined when it is absent or larger than it can be. */
  blob(kind: Kind, maxBytes: number): Buffer | undefined {
    const contents = this.memories(kind)[0]?.contents;
    return contents && contents.size <= maxBytes ? readAll(contents) : undefined;
  }

  words(kind: Kind): number[] {
    const bytes = this.blob(kind, MAX_ROW_BYTES) ?? Buffer.alloc(0);
    return Array.from({ length: bytes.length >> 2 }, (_, at) => bytes.readUInt32LE(4 * at));
  }
}
