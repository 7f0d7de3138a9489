import { isOneBlock, type RunningGrid } from "../../../execution/matching.js";
import type { Dim3 } from "../../../model/common.js";
import { InputError } from "../../../util/errors.js";
import { Cubin } from "../isa/cubin.js";
import { ContextRow, DeviceRow, GridRow, ModuleRow } from "./rows.js";
import { Kind, type Row } from "./sections.js";
import { type Block, type Multiprocessor, multiprocessor } from "./threads.js";

const MAX_PARAMETER_BYTES = 1 << 16;

export interface Grid extends RunningGrid {
  id?: bigint;
  entry?: bigint;
  moduleHandle?: bigint;
}

export interface Module {
  handle?: bigint;
  /** With load addresses applied. */
  cubin: Cubin;

  /** Where its context shows shared and local memory among generic addresses. */
  windows?: { shared: bigint; local: bigint };
}

function grid(row: Row): Grid {
  const nonZero = (size?: Dim3) => (size?.every((length) => length > 0) ? size : undefined);
  const cluster = nonZero(row.dim3(GridRow.cluster));
  return {
    id: row.u64(GridRow.id),
    entry: row.u64(GridRow.entry),
    moduleHandle: row.u64(GridRow.moduleHandle),
    size: nonZero(row.dim3(GridRow.size)),
    blockDim: nonZero(row.dim3(GridRow.blockDim)),
    cluster: cluster?.some((length) => length > 1) ? cluster : undefined,
    parameters: row.blob(Kind.parameters, MAX_PARAMETER_BYTES),
  };
}

function module(row: Row, context: Row): Module | [] {
  const [image] = row.memories(Kind.loadedImage);
  const [shared, local] = [context.u64(ContextRow.sharedWindow), context.u64(ContextRow.localWindow)];
  if (!image) return [];
  try {
    return {
      handle: row.u64(ModuleRow.handle),
      cubin: new Cubin(image.contents, row.memories(Kind.plainImage)[0]?.contents),
      windows: shared && local ? { shared, local } : undefined,
    };
  } catch (error) {
    if (error instanceof InputError) return [];
    throw error;
  }
}

export class Device {
  /** The driver's number for it. */
  readonly id?: number;
  readonly name?: string;
  /** 90 for sm_90. */
  readonly sm?: number;
  readonly instructionBytes?: number;
  /** Those that were running. */
  readonly grids: Grid[];
  readonly multiprocessors: Multiprocessor[];
  readonly #row: Row;
  #modules: Module[] | undefined;

  constructor(row: Row, stringAt: (offset?: bigint) => string | undefined) {
    const [major, minor = 0] = [row.u32(DeviceRow.smMajor), row.u32(DeviceRow.smMinor)];
    this.#row = row;
    this.id = row.u32(DeviceRow.id);
    this.name = stringAt(row.u64(DeviceRow.name));
    this.sm = major ? 10 * major + minor : undefined;
    this.instructionBytes = row.u32(DeviceRow.instructionBytes);
    this.multiprocessors = row.rows(Kind.multiprocessors).map(multiprocessor);
    this.grids = row
      .rows(Kind.grids)
      .map(grid)
      .map((each) => (this.#understates(each) ? { ...each, size: undefined } : each));
  }

  /** The driver gives a cooperative launch a size of one block, whatever it was. */
  #understates({ id, size }: Grid): boolean {
    const isAnother = ({ gridId, index }: Block) => gridId === id && index?.some((at) => at > 0);
    return isOneBlock(size) && this.multiprocessors.some((each) => each.blocks().some(isAnother));
  }

  get modules(): Module[] {
    this.#modules ??= this.#row
      .rows(Kind.contexts)
      .flatMap((context) => context.rows(Kind.modules).flatMap((row) => module(row, context)));
    return this.#modules;
  }

  /** The module whose code is loaded at an address. */
  moduleAt(address: bigint): Module | undefined {
    const holdsAddress = ({ cubin }: Module) => cubin.codeSectionAt(address) !== undefined;
    // A framework loads hundreds of modules, and the code is nearly always in a running grid's.
    const running = this.modules.filter(({ handle }) => this.grids.some((each) => each.moduleHandle === handle));
    return running.find(holdsAddress) ?? this.modules.findLast(holdsAddress);
  }
}
