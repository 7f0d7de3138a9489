/** Plans the capture's own replay, from what it takes out of the held process. */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { Launch } from "../../../execution/launches.js";
import type { MemoryMap } from "../../../execution/memory-map.js";
import type { LoadedModule } from "../../../execution/probe-file.js";
import type { Range } from "../../../execution/python-file.js";
import { isCollectiveKernel } from "../../../model/kernel.js";
import { type AddressRange, endOf } from "../../../util/address-range.js";
import { uniqueBy } from "../../../util/lists.js";
import { hex } from "../../../util/units.js";
import type { MemoryPlan, PlannedLaunch } from "../replay/plan.js";
import type { BufferRescue } from "./buffers.js";
import type { HeldProcess } from "./held.js";

const LARGEST_VARIABLE = 1 << 20;
/** An overrun may cross other buffers before it faults, so those this near to the faulting page are mapped too. */
const NEIGHBOURHOOD = 8n << 30n;

export interface SavedModule {
  file: string;
  variables: PlannedLaunch["variables"];
}

async function saveModule(
  held: HeldProcess,
  { id, variables }: LoadedModule,
  folder: string,
): Promise<SavedModule | undefined> {
  const module: SavedModule = { file: join(folder, `module-${id}`), variables: [] };
  if ((await held.ask("module", id, module.file)).error) return undefined;
  for (const [at, { symbol, address, bytes }] of variables.entries()) {
    const path = `${module.file}-${at}`;
    const isRead = bytes <= LARGEST_VARIABLE && !(await held.ask("device", address, bytes, path)).error;
    module.variables.push({ symbol, content: isRead ? readFileSync(path, "hex") : "" });
  }
  return module;
}

/** By their ids. */
export async function saveModules(
  held: HeldProcess,
  launches: Launch[],
  folder: string,
): Promise<Map<number, SavedModule>> {
  const saved = new Map<number, SavedModule>();
  for (const module of uniqueBy(
    launches.flatMap((launch) => launch.module ?? []),
    ({ id }) => id,
  )) {
    const image = await saveModule(held, module, folder).catch(() => undefined);
    if (image) saved.set(module.id, image);
  }
  return saved;
}

const inJson = ({ start, bytes }: AddressRange): Range => ({ address: hex(start), bytes });

export class ReplayPlanner {
  constructor(
    private readonly memory: MemoryMap,
    private readonly buffers: BufferRescue,
    private readonly modules: Map<number, SavedModule>,
    /** Where the program faulted. */
    private readonly pages: bigint[],
  ) {}

  /** Undefined where its code or arguments are not known, and for a collective, which would wait for its peers. */
  launch(launch: Launch): PlannedLaunch | undefined {
    const { symbol, grid, blockDim, cluster, cooperative, dynamicSharedBytes, parameters, layout } = launch;
    const module = launch.module && this.modules.get(launch.module.id);
    if (!module || !parameters || !layout || isCollectiveKernel(symbol)) return undefined;
    const mayHoldPointers = ({ start }: AddressRange) =>
      /^(?:u?int(?:8|64))?$/.test(this.memory.regionAt(start, launch)?.buffer.dtype ?? "");
    return {
      ...{ symbol, grid, blockDim, cluster, cooperative, dynamicSharedBytes },
      moduleFile: module.file,
      parameters: layout.map(({ offset, bytes }) => parameters.toString("hex", offset, offset + bytes)),
      uploads: this.buffers
        .piecesOf(launch)
        .map((piece) => ({ ...inJson(piece), file: piece.path, mayHoldPointers: mayHoldPointers(piece) })),
      edits: [],
      variables: module.variables,
    };
  }

  /** Only copies are mapped, so nothing that outlives the fault can be written to. */
  memoryOf(launches: Launch[]): MemoryPlan {
    const isNear = (range: AddressRange) =>
      this.pages.some((page) => page > range.start - NEIGHBOURHOOD && page < endOf(range) + NEIGHBOURHOOD);
    const live = launches.slice(0, 1).flatMap((launch) => this.memory.liveAt(launch));
    const neighbours = live.filter((mapping) => mapping.allocation.kind !== "pinned" && isNear(mapping));
    return {
      mapped: launches.flatMap((launch) => this.buffers.piecesOf(launch)).map(inJson),
      filler: [...launches.flatMap((launch) => this.buffers.rangesOf(launch)), ...neighbours].map(inJson),
      unmapped: this.pages.map(hex),
    };
  }
}
