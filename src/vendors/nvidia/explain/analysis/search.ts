/** Finds the faulting thread by running blocks of the grid, for when its warp had exited before the core was taken. */
import type { Dim3 } from "../../../../model/common.js";
import { plural } from "../../../../util/units.js";
import { ancestorsOf, sourcesOf } from "../../isa/emulator/history.js";
import type { Leap } from "../../isa/emulator/loops.js";
import type { Machine } from "../../isa/emulator/machine.js";
import type { Touch } from "../../isa/emulator/touch.js";
import { firstLane, hasLane, lanesOf } from "../../isa/emulator/value.js";
import { blockCount, blockIndex, blockOrder, type Lead } from "./block-order.js";
import { type Case, RUNNING_SHARE } from "./case.js";
import { dtypeAt } from "./element.js";
import { extremesNear } from "./extremes.js";
import { roundsToEdge, roundsToLeads } from "./leaps.js";
import { pointerOf } from "./pointer.js";
import type { Located } from "./resident.js";
import { faultingLanes, mayFault, verdictOf } from "./verdict.js";

/** The only architecture on which the interpreter was compared with a GPU. */
const CHECKED_SM = 90;
/** Blocks run after the first hit, to learn whether it is the only one. */
const FURTHER_BLOCKS = 24;
const BLIND_BLOCKS = 8;
const MAX_LEADING_LOADS = 4;

interface Hit {
  block: number;
  touch: Touch;
  lanes: number[];
}

/** By the address of each load that feeds the access, its first execution in a block. */
type Reads = Map<number, { touch: Touch; lane: number }>;

function readsBehind(touch: Touch): Reads {
  const cells = touch.parts.map((value) => ({ value, lane: firstLane(touch.lanes) }));
  return new Map(
    ancestorsOf(cells, sourcesOf).flatMap(({ value: { origin }, lane }) =>
      origin.kind === "loaded" && hasLane(origin.touch.known, lane)
        ? [[origin.touch.step.pc, { touch: origin.touch, lane }]]
        : [],
    ),
  );
}

class Search {
  readonly hits: Hit[] = [];
  readonly tried = new Set<number>();
  sample: Touch | undefined;
  knowsAddresses = false;
  /** No block was cut short, and no address was unknown. */
  isThorough = true;
  /** An access that faulted if its thread came to it, which could not be decided. */
  candidate: Hit | undefined;
  private readonly machine: Machine;
  private readonly reads = new Map<number, Reads>();
  private leads: Lead[] = [];
  /** Cleared when leaving out rounds of loops loses the address. */
  private hurries = true;
  /** Of the budget. */
  private share = RUNNING_SHARE;

  constructor(
    private readonly given: Case,
    private readonly entry: number,
    readonly grid: Dim3,
  ) {
    this.machine = given.machine(given.pc);
  }

  readonly isLate = (): boolean => this.given.deadline(this.share)();

  /** Tries the blocks beside a hit. Looking further for others then gets less time than finding it did. */
  tryNeighbours({ block }: Hit): void {
    for (const near of [block - 1, block + 1]) this.run(near);
    this.share = 0.25;
  }

  /** Every address so far was unknown, so those of the other blocks will be too. */
  get isBlind(): boolean {
    return this.sample !== undefined && !this.knowsAddresses && this.tried.size >= BLIND_BLOCKS;
  }

  /** Shows each execution of the faulting instruction in a block to `see`, until that returns true. Tells whether it saw all. */
  private watch(block: number, see: (touch: Touch) => boolean, only?: number): boolean {
    const { given, entry, isLate } = this;
    let [isLost, isAllKnown] = [false, true];
    const touched = (touch: Touch): boolean => {
      if (touch.step.pc !== given.pc || touch.lanes === 0) return false;
      this.sample ??= touch;
      this.knowsAddresses ||= (touch.lanes & touch.known) !== 0;
      isAllKnown &&= (touch.lanes & ~touch.known) === 0;
      isLost ||= touch.warp.block.hurried && (touch.lanes & ~(touch.known & touch.enabled & ~touch.doubtful)) !== 0;
      return see(touch);
    };
    const mayLeap = (leap: Leap): number => Math.min(roundsToEdge(given, leap), roundsToLeads(given, leap, this.leads));
    const watcher = { touched, mayLeap: this.hurries ? mayLeap : undefined };
    const { outcome, warps } = this.machine.run({ entry, block: blockIndex(this.grid, block), only, isLate, watcher });
    if (!isLost || outcome === "stopped")
      return outcome === "finished" && isAllKnown && warps.every(({ abandoned }) => !abandoned);
    this.hurries = false;
    return this.watch(block, see, only);
  }

  private readsOf(block: number): Reads {
    const note = (touch: Touch): boolean => this.reads.set(block, readsBehind(touch)).has(block);
    // The first warp alone is enough, unless the address passes through shared memory or another warp makes the access.
    if (!this.reads.has(block)) {
      this.watch(block, note, 0);
      if (!this.reads.get(block)?.size) this.watch(block, note);
    }
    const reads = this.reads.get(block) ?? new Map();
    this.reads.set(block, reads);
    return reads;
  }

  /** The extreme elements of the buffers that the address is made from. */
  findLeads(): Lead[] {
    const { given } = this;
    const sampled = [0, blockCount(this.grid) >> 1].map((block) => this.readsOf(block)).find(({ size }) => size > 0);
    this.leads = [...(sampled ?? [])].slice(-MAX_LEADING_LOADS).flatMap(([pc, { touch, lane }]) => {
      const width = (dtypeAt(given, pointerOf(given, touch, lane))?.bytes ?? touch.use.bytes) === 8 ? 8 : 4;
      const firstRead = (block: number): number | undefined => {
        const read = this.readsOf(block).get(pc);
        return read?.touch.address(read.lane);
      };
      return extremesNear(given, touch.address(lane), width).map((address) => ({ address, pc, firstRead }));
    });
    return this.leads;
  }

  /** Notes the first fault of a block's warps, up to two of them. */
  run(block: number): void {
    if (this.tried.has(block) || block < 0 || block >= blockCount(this.grid)) return;
    const faulted = new Set<number>();
    const sawAll = this.watch(block, (touch) => {
      if (faulted.has(touch.warp.index) || !mayFault(this.given, touch)) return false;
      const lanes = faultingLanes(this.given, touch, { sure: ~touch.doubtful, complete: false });
      const possible = lanesOf(touch.lanes).filter((lane) => verdictOf(this.given, touch, lane) === "faults");
      if (possible.length > 0) this.candidate ??= { block, touch, lanes: possible };
      if (lanes.length === 0) return false;
      this.hits.push({ block, touch, lanes });
      return faulted.add(touch.warp.index).size > 1;
    });
    this.isThorough &&= sawAll;
    this.tried.add(block);
  }
}

function notFound({ tried, grid, sample, candidate, knowsAddresses, isThorough, isLate }: Search): Located {
  const doubt = "the warp had exited, and a condition on the way to the access could not be worked out";
  if (candidate) return { touch: candidate.touch, lanes: candidate.lanes, witnessed: false, doubt };
  const blocks = plural(blockCount(grid), "block");
  const searched = isLate() ? `${tried.size} of ${blocks} in the time allowed` : `all ${blocks}`;
  const reason =
    sample && !knowsAddresses
      ? "its address depends on data that was not saved or cannot be followed"
      : `re-executing ${searched} did not find its thread`;
  const note = `The faulting warp had exited, and ${reason}. \`faultscene replay --sanitize\` can name the thread.`;
  return { touch: sample, lanes: [], witnessed: false, note, ranClean: isThorough && tried.size === blockCount(grid) };
}

export function searchGrid(given: Case): Located {
  const { entry, site } = given;
  if (entry === undefined || !site.grid?.every((size) => size > 0) || !site.parameterBytes)
    return { lanes: [], witnessed: false };
  const search = new Search(given, entry, site.grid);
  let further = FURTHER_BLOCKS;
  for (const block of blockOrder(site.grid, search.findLeads())) {
    search.run(block);
    const [hit] = search.hits;
    if (hit) search.tryNeighbours(hit);
    const isWidespread = search.hits.some((other) => other.block !== hit?.block);
    if (isWidespread || ((hit ?? search.candidate) && further-- === 0) || search.isBlind || search.isLate()) break;
  }
  const [hit, ...others] = search.hits;
  if (!hit) return notFound(search);
  return {
    block: others.every(({ block }) => block === hit.block) ? blockIndex(site.grid, hit.block) : undefined,
    touch: hit.touch,
    lanes: hit.lanes,
    widespread: others.length > 0,
    witnessed: false,
    doubt: site.sm !== CHECKED_SM ? "the warp had exited, so no registers confirm the re-execution" : undefined,
  };
}
