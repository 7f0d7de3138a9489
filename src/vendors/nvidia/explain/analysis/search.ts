/** Finds the faulting thread by running blocks of the grid, for when its warp had exited before the core was taken. */
import { memoize } from "es-toolkit/function";
import type { Dim3 } from "../../../../model/common.js";
import { plural } from "../../../../util/units.js";
import { SHARE } from "../../isa/emulator/budget.js";
import type { Emulator } from "../../isa/emulator/emulator.js";
import { countOf, indexIn } from "../../isa/emulator/launch.js";
import type { LoopSkip } from "../../isa/emulator/loops.js";
import type { Step } from "../../isa/emulator/operation.js";
import { ancestorsOf, sourcesOf } from "../../isa/emulator/provenance.js";
import { firstLane, hasLane, inLane, lanesOf, type MemoryAccess } from "../../isa/emulator/value.js";
import type { Warp } from "../../isa/emulator/warp.js";
import { blockOrder, blockReading, type Outlier } from "./block-order.js";
import type { Context } from "./context.js";
import { dtypeAt } from "./element.js";
import { extremesNear } from "./outliers.js";
import { pointerOf } from "./pointer.js";
import type { LaneAccess, LocatedFault } from "./resident.js";
import type { FaultSite } from "./site.js";
import { iterationsToEdge, iterationsToOutliers } from "./skip-limits.js";
import { faultingLanes, mayFault, validityOf } from "./validity.js";

/** The only architecture on which the emulator was compared with a GPU. */
export const CHECKED_SM = 90;
/** Blocks run after the first hit, to learn whether it is the only one. */
export const FURTHER_BLOCKS = 24;
const HOPELESS_BLOCKS = 8;
const MAX_INDEX_LOADS = 4;
const PAGE_BYTES = 4096;

interface Hit {
  block: number;
  access: MemoryAccess;
  lanes: number[];
}

/** By PC: each load that the faulting instruction's first address in a block depends on. */
type Reads = Map<number, LaneAccess>;

function readsBehind(access: MemoryAccess): Reads {
  return new Map(
    ancestorsOf(inLane(access.parts, firstLane(access.lanes)), sourcesOf).flatMap(({ value: { origin }, lane }) =>
      origin.kind === "loaded" && hasLane(origin.access.known, lane)
        ? [[origin.access.step.pc, { access: origin.access, lane }]]
        : [],
    ),
  );
}

class Search {
  readonly hits: Hit[] = [];
  readonly tried = new Set<number>();
  sample: MemoryAccess | undefined;
  knowsAddresses = false;
  /** No block was cut short, and no address was unknown. */
  isThorough = true;
  /** An access with a bad address, behind a condition that could not be decided. */
  candidate: Hit | undefined;
  private readonly emulator: Emulator;
  private readonly reads = new Map<number, Reads>();
  private outliers: Outlier[] = [];
  /** Cleared once skipping iterations has made the faulting address unknown. */
  private skipsLoops = true;
  private share: number = SHARE.emulation;

  constructor(
    private readonly context: Context,
    readonly grid: Dim3,
  ) {
    this.emulator = context.emulator(context.pc);
  }

  readonly isSpent = (): boolean => this.context.budget.isSpent(this.share);

  /** Tries the blocks beside a hit. The search for further hits then gets only a small share of the budget. */
  tryNeighbours({ block }: Hit): void {
    for (const near of [block - 1, block + 1]) this.run(near);
    this.share = SHARE.afterHit;
  }

  /** Every address so far was unknown, so those of the other blocks will be too. */
  get isHopeless(): boolean {
    return this.sample !== undefined && !this.knowsAddresses && this.tried.size >= HOPELESS_BLOCKS;
  }

  /** Runs a block, passing `see` each execution of the faulting instruction until it returns true. False if any was missed. */
  private watch(
    block: number,
    see: (access: MemoryAccess) => boolean,
    only?: number,
    isWatched = (access: MemoryAccess) => access.step.pc === this.context.pc,
  ): boolean {
    const { context, share } = this;
    let [isLost, isAllKnown] = [false, true];
    const onAccess = (access: MemoryAccess, warp: Warp): boolean => {
      if (!isWatched(access) || access.lanes === 0) return false;
      this.sample ??= access;
      this.knowsAddresses ||= (access.lanes & access.known) !== 0;
      isAllKnown &&= (access.lanes & ~access.known) === 0;
      isLost ||= warp.block.skippedLoops && (access.lanes & ~(access.known & access.enabled & ~access.doubtful)) !== 0;
      return see(access);
    };
    const skipLimit = (loopSkip: LoopSkip): number =>
      Math.min(iterationsToEdge(context, loopSkip), iterationsToOutliers(context, loopSkip, this.outliers));
    const watcher = { onAccess, skipLimit: this.skipsLoops ? skipLimit : undefined };
    const { outcome, warps } = this.emulator.run({ block: indexIn(this.grid, block), only, share, watcher });
    if (!isLost || outcome === "stopped")
      return outcome === "finished" && isAllKnown && warps.every(({ abandoned }) => !abandoned);
    this.skipsLoops = false;
    return this.watch(block, see, only, isWatched);
  }

  private readsOf(block: number): Reads {
    const note = (access: MemoryAccess): boolean => this.reads.set(block, readsBehind(access)).has(block);
    // The first warp alone is enough, unless the address passes through shared memory or another warp makes the access.
    if (!this.reads.has(block)) {
      this.watch(block, note, 0);
      if (!this.reads.get(block)?.size) this.watch(block, note);
    }
    const reads = this.reads.get(block) ?? new Map();
    this.reads.set(block, reads);
    return reads;
  }

  /** The greatest and least element of each buffer that the address is loaded from. */
  findOutliers(): Outlier[] {
    const { context } = this;
    const sampled = [0, countOf(this.grid) >> 1].map((block) => this.readsOf(block)).find(({ size }) => size > 0);
    this.outliers = [...(sampled ?? [])].slice(-MAX_INDEX_LOADS).flatMap(([pc, { access, lane }]) => {
      const width = (dtypeAt(context, pointerOf(context, access, lane))?.bytes ?? access.use.bytes) === 8 ? 8 : 4;
      const firstRead = (block: number): number | undefined => {
        const read = this.readsOf(block).get(pc);
        return read?.access.address(read.lane);
      };
      return extremesNear(context, access.address(lane), width).map((address) => ({ address, pc, firstRead }));
    });
    return this.outliers;
  }

  /** The block that would come to an address, if blocks go through memory in order. */
  blockNear(address: number): number {
    const firstRead = (block: number): number | undefined => {
      let first: number | undefined;
      const note = (access: MemoryAccess): boolean => {
        if (hasLane(access.known, firstLane(access.lanes))) first = access.address(firstLane(access.lanes));
        return true;
      };
      this.watch(block, note, 0);
      return first;
    };
    return blockReading(this.grid, { address, pc: this.context.pc, firstRead });
  }

  /** In an unrolled loop, the program may have faulted at another copy of the instruction than the replay did. */
  private readonly isUnrolledCopy = memoize((step: Step): boolean => {
    const { context } = this;
    const formOf = ({ instruction: { name, modifiers } }: Step): string => [name, ...modifiers].join();
    const [own, line] = [context.program.at(context.pc), context.lineAt(context.pc)];
    return own !== undefined && formOf(step) === formOf(own) && context.lineAt(step.pc) === line;
  });

  hitOnPage(block: number, page: number): Hit | undefined {
    let hit: Hit | undefined;
    if (this.tried.has(block) || block < 0 || block >= countOf(this.grid)) return undefined;
    this.tried.add(block);
    const see = (access: MemoryAccess): boolean => {
      const isOnPage = (lane: number) => access.address(lane) >= page && access.address(lane) < page + PAGE_BYTES;
      const lanes = lanesOf(access.lanes & access.known & access.enabled).filter(isOnPage);
      if (lanes.length > 0) hit = { block, access, lanes };
      return hit !== undefined;
    };
    const sawAll = this.watch(block, see, undefined, ({ step }) => this.isUnrolledCopy(step));
    this.isThorough &&= sawAll;
    return hit;
  }

  /** Runs a block, and notes each warp's first fault. Two warps are enough to show that no one thread is at fault. */
  run(block: number): void {
    if (this.tried.has(block) || block < 0 || block >= countOf(this.grid)) return;
    const faulted = new Set<number>();
    const sawAll = this.watch(block, (access) => {
      if (faulted.has(access.warp.index) || !mayFault(this.context, access)) return false;
      const lanes = faultingLanes(this.context, access, { sure: ~access.doubtful, complete: false });
      const possible = lanesOf(access.lanes).filter((lane) => validityOf(this.context, access, lane) === "faults");
      if (possible.length > 0) this.candidate ??= { block, access, lanes: possible };
      if (lanes.length === 0) return false;
      this.hits.push({ block, access, lanes });
      return faulted.add(access.warp.index).size > 1;
    });
    this.isThorough &&= sawAll;
    this.tried.add(block);
  }
}

function notFound({ tried, grid, sample, candidate, knowsAddresses, isThorough, isSpent }: Search): LocatedFault {
  if (candidate)
    return { access: candidate.access, lanes: candidate.lanes, isInRegisters: false, doubt: "unknown-condition" };
  const blocks = plural(countOf(grid), "block");
  const searched = isSpent() ? `${tried.size} of ${blocks} within the limit of steps` : `all ${blocks}`;
  const reason =
    sample && !knowsAddresses
      ? "its address depends on data that was not saved or cannot be followed"
      : `re-executing ${searched} did not find its thread`;
  const note = `The faulting warp had exited, and ${reason}. \`faultscene replay --sanitize\` can name the thread.`;
  return {
    access: sample,
    lanes: [],
    isInRegisters: false,
    note,
    ranClean: isThorough && tried.size === countOf(grid),
  };
}

function* blocksForPage(search: Search, page: number, first: Dim3 | undefined): Generator<number> {
  const [width, height] = search.grid;
  if (first) yield first[0] + width * (first[1] + height * first[2]);
  const near = search.blockNear(page);
  yield* [near, near + 1];
  yield* blockOrder(search.grid, search.findOutliers());
}

/** Many threads may fault, so no one of them is named. */
function searchForPage(search: Search, { start, block: first }: NonNullable<FaultSite["page"]>): LocatedFault {
  for (const block of blocksForPage(search, Number(start), first)) {
    const hit = search.hitOnPage(block, Number(start));
    if (hit) return { ...hit, block: indexIn(search.grid, block), widespread: true, isInRegisters: false };
    if (search.isHopeless || search.isSpent()) break;
  }
  return {
    lanes: [],
    isInRegisters: false,
    ranClean: search.isThorough && search.tried.size === countOf(search.grid),
  };
}

export function searchGrid(context: Context): LocatedFault {
  const { site } = context;
  if (!context.isRunnable || !site.grid?.every((size) => size > 0) || !site.parameterBytes)
    return { lanes: [], isInRegisters: false };
  const search = new Search(context, site.grid);
  if (site.page) return searchForPage(search, site.page);
  let further = FURTHER_BLOCKS;
  for (const block of blockOrder(site.grid, search.findOutliers())) {
    search.run(block);
    const [hit] = search.hits;
    if (hit) search.tryNeighbours(hit);
    const isWidespread = search.hits.some((other) => other.block !== hit?.block);
    if (isWidespread || ((hit ?? search.candidate) && further-- === 0) || search.isHopeless || search.isSpent()) break;
  }
  const [hit, ...others] = search.hits;
  if (!hit) return notFound(search);
  return {
    block: others.every(({ block }) => block === hit.block) ? indexIn(site.grid, hit.block) : undefined,
    access: hit.access,
    lanes: hit.lanes,
    widespread: others.length > 0,
    isInRegisters: false,
    doubt: site.sm !== CHECKED_SM ? "no-registers" : undefined,
  };
}
