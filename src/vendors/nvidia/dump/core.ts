/** A CUDA core dump. Opening one reads its section table and a few small tables, however much memory it holds. */
import { type ByteSource, holds, memorySource } from "../../../formats/bytes.js";
import { Elf, SectionType, stringAt } from "../../../formats/elf/elf.js";
import { InputError } from "../../../util/errors.js";
import { Device } from "./device.js";
import { isCore } from "./recognise.js";
import { MetadataRow } from "./rows.js";
import { salvageSections } from "./salvage.js";
import { Kind, listedSections, type Memory, SectionTree } from "./sections.js";

export interface Metadata {
  driver: string;
  cuda: string;
  time?: Date;
}

export class Core {
  readonly devices: Device[];
  /** When the file ends early, how long it should be, at least. */
  readonly promisedBytes?: number;
  /** Its section table is lost, so the tables were found by their content; those of threads cannot be. */
  readonly salvaged: boolean;
  readonly #tree: SectionTree;
  #memory: Memory[] | undefined;

  constructor(readonly source: ByteSource) {
    const elf = new Elf(source);
    if (!isCore(elf.header)) throw new InputError(`${source.name} is not a CUDA core`);
    const { offset, count, entrySize } = elf.header.sectionTable;
    if (elf.cutShort) this.promisedBytes = offset + count * entrySize;
    const strings = deviceNames(elf);
    const name = (at?: bigint) => stringAt(strings, Number(at)) || undefined;
    const devicesOf = (tree: SectionTree) => tree.root.rows(Kind.devices).map((row) => new Device(row, name));

    this.#tree = new SectionTree(source, listedSections(elf));
    this.devices = devicesOf(this.#tree);
    this.salvaged = !this.devices.some((device) => device.multiprocessors.length > 0);
    if (this.salvaged) {
      this.#tree = new SectionTree(source, salvageSections(source));
      this.devices = devicesOf(this.#tree);
    }
  }

  /** Nothing that was looked for was missing, so the absence of a thing proves something. */
  get whole(): boolean {
    return this.promisedBytes === undefined && !this.salvaged && !this.#tree.damaged;
  }

  /** Recorded since driver 565. */
  get metadata(): Metadata | undefined {
    const [row] = this.#tree.root.rows(Kind.metadata);
    const seconds = row?.u32(MetadataRow.seconds);
    if (!row || seconds === undefined) return undefined;
    return {
      driver: `${row.u32(MetadataRow.driverMajor)}.${row.u32(MetadataRow.driverMinor)}`,
      cuda: `${row.u32(MetadataRow.cudaMajor)}.${row.u32(MetadataRow.cudaMinor)}`,
      time: seconds > 0 ? new Date(1000 * seconds) : undefined,
    };
  }

  /** Global and managed memory; empty in a core taken with `skip_global_memory`. */
  get memory(): Memory[] {
    const { root } = this.#tree;
    this.#memory ??= [...root.memories(Kind.globalMemory), ...root.memories(Kind.managedMemory)];
    return this.#memory;
  }

  /** Undefined unless one section holds all of it. */
  read(address: bigint, bytes: number): Buffer | undefined {
    const memory = this.memory.find((each) => holds(each.contents, Number(address - each.address), bytes));
    return memory?.contents.read(Number(address - memory.address), bytes);
  }
}

/** `.strtab` lies just before the table of section names, which is too large to read for one name. */
function deviceNames(elf: Elf): ByteSource {
  const first = Math.max(0, elf.sectionCount - 4);
  for (let index = first; index < elf.sectionCount; index++) {
    const section = elf.section(index);
    if (section?.type === SectionType.strings && index !== elf.namesIndex && section.size < 1 << 20) {
      return elf.strings(index);
    }
  }
  return memorySource(Buffer.alloc(0), elf.source.name);
}
