/** Finds the faulting thread by running blocks of the grid, for when its warp had exited before the core was taken. */
import type { Dim3 } from "../../../model/common.js";
import { plural } from "../../../model/units.js";
import { ancestorsOf } from "../sass/machine/history.js";
import type { Machine } from "../sass/machine/machine.js";
import type { Touch } from "../sass/machine/touch.js";
import { firstLane, TAINT } from "../sass/machine/value.js";
import type { Case } from "./case.js";
import { extremesNear } from "./extremes.js";
import type { Located } from "./resident.js";
import { faultingLanes, mayFault } from "./verdict.js";

/** The only architecture on which the interpreter was compared with a GPU. */
const CHECKED_SM = 90;
/** Blocks run after the first hit, to learn whether it is the only one. */
const FURTHER_BLOCKS = 24;

interface Hit {
  block: number;
  touch: Touch;
  lanes: number[];
}

/** By the address of a load that feeds the access, where one block's first execution of it read. */
type Reads = Map<number, number>;

class Search {
  readonly hits: Hit[] = [];
  readonly reads = new Map<number, Reads>();
  sample: Touch | undefined;
  private readonly machine: Machine;

  constructor(
    private readonly given: Case,
    private readonly entry: number,
    private readonly grid: Dim3,
  ) {
    this.machine = given.machine(given.pc);
  }

  get blocks(): number {
    return this.grid[0] * this.grid[1] * this.grid[2];
  }

  indexOf(block: number): Dim3 {
    const [width, height] = this.grid;
    return [block % width, Math.floor(block / width) % height, Math.floor(block / (width * height))];
  }

  /** Runs a block once, and notes the first fault of each warp. */
  run(block: number, deadline: number): Reads {
    const known = this.reads.get(block);
    if (known) return known;
    const reads: Reads = new Map();
    const faulted = new Set<number>();
    const touched = (touch: Touch): boolean => {
      if (touch.step.pc !== this.given.pc || touch.lanes === 0 || faulted.has(touch.warp.index)) return false;
      this.sample ??= touch;
      if (reads.size === 0) noteReads(touch, reads);
      const lanes = mayFault(this.given, touch)
        ? faultingLanes(this.given, touch, { sure: ~touch.doubtful, complete: false })
        : [];
      if (lanes.length === 0) return false;
      this.hits.push({ block, touch, lanes });
      return faulted.add(touch.warp.index).size > 1;
    };
    this.machine.run({ entry: this.entry, block: this.indexOf(block), deadline, watcher: { touched } });
    this.reads.set(block, reads);
    return reads;
  }

  /** Blocks mostly read their indices in order, so bisection finds the one that reads a given element. */
  *blocksReading(pc: number, address: number, deadline: number): Generator<number> {
    let [low, high] = [0, this.blocks - 1];
    while (low < high) {
      const middle = Math.ceil((low + high) / 2);
      yield middle;
      if ((this.run(middle, deadline).get(pc) ?? Number.POSITIVE_INFINITY) <= address) low = middle;
      else high = middle - 1;
    }
    yield low;
  }

  /** The ends of the grid, where overruns are; the blocks that read the most extreme indices; then all, coarse to fine. */
  *order(deadline: number): Generator<number> {
    yield* [this.blocks - 1, 0];
    for (const [pc, address] of this.reads.get(0) ?? []) {
      for (const extreme of extremesNear(this.given, address)) yield* this.blocksReading(pc, extreme, deadline);
    }
    for (let stride = 2 ** Math.floor(Math.log2(this.blocks)); stride >= 1; stride /= 2) {
      for (let block = stride; block < this.blocks; block += 2 * stride) yield block;
    }
  }
}

function noteReads(touch: Touch, reads: Reads): void {
  const lane = firstLane(touch.lanes);
  for (const cell of ancestorsOf(touch.parts.map((value) => ({ value, lane })))) {
    const { origin } = cell.value;
    if (origin.kind !== "loaded" || cell.value.at(cell.lane) === undefined) continue;
    reads.set(origin.touch.step.pc, origin.touch.address(cell.lane));
  }
}

function notFound({ reads, blocks, sample }: Search): Located {
  const searched =
    reads.size >= blocks
      ? `all ${plural(blocks, "block")}`
      : `${reads.size} of ${plural(blocks, "block")} in the time allowed`;
  const note = `The faulting warp had exited, and re-executing ${searched} did not find its thread. \`faultscene replay --sanitize\` can.`;
  return { touch: sample, lanes: [], witnessed: false, note };
}

export function searchGrid(given: Case): Located {
  const { entry, site } = given;
  if (entry === undefined || !site.grid?.every((size) => size > 0) || !site.parameterBytes)
    return { lanes: [], witnessed: false };
  const search = new Search(given, entry, site.grid);
  const deadline = given.deadline(0.85);
  let further = FURTHER_BLOCKS;
  for (const block of search.order(deadline)) {
    search.run(block, deadline);
    const [hit] = search.hits;
    if (hit && further === FURTHER_BLOCKS) {
      for (const near of [hit.block - 1, hit.block + 1])
        if (near >= 0 && near < search.blocks) search.run(near, deadline);
    }
    if (
      search.hits.some((other) => other.block !== hit?.block) ||
      (hit && further-- === 0) ||
      performance.now() > deadline
    )
      break;
  }
  const [hit, ...others] = search.hits;
  if (!hit) return notFound(search);
  const isUnchecked = site.sm !== CHECKED_SM || (hit.touch.taint & TAINT.approximate) !== 0;
  return {
    block: others.every(({ block }) => block === hit.block) ? search.indexOf(hit.block) : undefined,
    touch: hit.touch,
    lanes: hit.lanes,
    widespread: others.length > 0,
    witnessed: false,
    doubt: isUnchecked ? "the warp had exited, so no registers confirm the re-execution" : undefined,
  };
}
