/** Emulates an earlier launch, to learn whether it stores to an element, and what. */
import type { Budget } from "../../isa/emulator/budget.js";
import type { Emulator, Watcher } from "../../isa/emulator/emulator.js";
import { Evolution, iterationsBefore } from "../../isa/emulator/induction.js";
import { countOf, indexIn } from "../../isa/emulator/launch.js";
import type { LoopSkip } from "../../isa/emulator/loops.js";
import { wordOf } from "../../isa/emulator/provenance.js";
import { firstLane, hasLane, type LaneValue, lanesOf, type MemoryAccess } from "../../isa/emulator/value.js";
import { assuming, type Warp } from "../../isa/emulator/warp.js";
import { blockOrder } from "../analysis/block-order.js";
import { Context } from "../analysis/context.js";
import type { FaultSite } from "../analysis/site.js";
import type { EarlierKernel } from "./kernels.js";

/** What one search may use of the steps that are left. */
const SHARE = 0.25;
/** Blocks to try where no address can be worked out, and after a store of another value than was hoped for. */
const FEW_BLOCKS = 4;

export interface Place {
  address: bigint;
  bytes: number;
}

/** What a block leaves in an element. */
export interface Store {
  context: Context;
  block: number;
  /** The last store to its lowest byte that was written. */
  access: MemoryAccess;
  lane: number;
  /** The words that it was made from. An atomic has none. */
  words: LaneValue[];
  /** By byte; undefined where it was not written, or with a value that is not known. */
  content: (number | undefined)[];
}

export const contentOf = ({ content }: Store): Buffer | undefined =>
  content.includes(undefined) ? undefined : Buffer.from(content as number[]);

export const differs = ({ content }: Store, value: Buffer): boolean =>
  content.some((byte, at) => byte !== undefined && byte !== value[at]);

export class StoreSearch {
  readonly #context: Context;
  readonly #emulator: Emulator;
  readonly #sites: Set<number>;
  readonly #target: number;
  /** No store that may go through the pointers was missed, or had an address that is not known. */
  #sawAll = true;
  #sawAddress = false;
  #wroteBuffer = false;

  /** `read` gives the memory that the launch is to see. */
  constructor(
    { site, stores, program }: EarlierKernel,
    private readonly place: Place,
    read: FaultSite["read"],
    private readonly budget: Budget,
  ) {
    this.#context = new Context({ ...site, read }, budget, program);
    this.#sites = new Set(stores.map(({ pc }) => pc));
    this.#emulator = this.#context.emulator(...this.#sites);
    this.#target = Number(place.address);
    this.#sawAll = stores.every(
      ({ instruction }) =>
        (instruction.memory?.bytes !== undefined && !instruction.bulk) || instruction.name === "CALL",
    );
  }

  /** "elsewhere" if the launch stores to that buffer, but surely not there. Several blocks may, so `hoped` chooses. */
  find(hoped?: Buffer): Store | "elsewhere" | "never" | undefined {
    const { grid = [0, 0, 0] } = this.#context.site;
    if (!this.#context.isRunnable || countOf(grid) < 1) return undefined;
    const aim = { address: this.#target, pc: 0, firstRead: (block: number) => this.#firstStoreOf(block) };
    const tried = new Set<number>();
    let [found, further]: [Store | undefined, number] = [undefined, FEW_BLOCKS];
    for (const block of blockOrder(grid, countOf(grid) > 1 ? [aim] : [])) {
      if (this.budget.isSpent(SHARE) || (!this.#sawAddress && !this.#sawAll && tried.size >= FEW_BLOCKS)) break;
      if (found && further-- === 0) break;
      if (tried.has(block)) continue;
      tried.add(block);
      const store = this.#run(block, undefined, true);
      if (store && !(hoped && differs(store, hoped))) return store;
      found ??= store;
    }
    if (found || !this.#sawAll || tried.size < countOf(grid)) return found;
    return this.#wroteBuffer ? "elsewhere" : "never";
  }

  /** Runs a known store's block again with no loop skipped, for its value. Its warp alone may be enough. */
  repeat({ block, access }: Store): Store | undefined {
    const alone = this.#run(block, access.warp.index, false);
    const isAlone = countOf(this.#context.site.blockDim ?? [1, 1, 1]) <= 32;
    return (alone && contentOf(alone)) || isAlone ? alone : (this.#run(block, undefined, false) ?? alone);
  }

  readonly #firstStores = new Map<number, number | undefined>();

  #firstStoreOf(block: number): number | undefined {
    const onAccess = (access: MemoryAccess): boolean => {
      const lanes = this.#sites.has(access.step.pc) ? access.lanes & access.known : 0;
      if (lanes !== 0) this.#firstStores.set(block, access.address(firstLane(lanes)));
      return lanes !== 0;
    };
    const watcher = { onAccess, skipLimit: (skip: LoopSkip) => this.#iterationsToTarget(skip) };
    for (const only of [0, undefined]) if (!this.#firstStores.has(block)) this.#emulate(block, only, watcher);
    this.#firstStores.set(block, this.#firstStores.get(block));
    return this.#firstStores.get(block);
  }

  #emulate(block: number, only: number | undefined, watcher: Watcher) {
    const { grid = [1, 1, 1] } = this.#context.site;
    return this.#emulator.run({ block: indexIn(grid, block), only, share: SHARE, watcher });
  }

  #iterationsToTarget({ accesses }: LoopSkip): number {
    const limits = accesses.flatMap(({ access, before, evolution }) => {
      if (!this.#sites.has(access.step.pc)) return [];
      if (evolution === Evolution.irregular) return 0;
      return lanesOf(access.lanes & access.known & before.known).map((lane) =>
        iterationsBefore(this.#target - access.address(lane), access.address(lane) - before.address(lane)),
      );
    });
    return limits.reduce((least, limit) => Math.min(least, limit), Number.POSITIVE_INFINITY);
  }

  #run(block: number, only: number | undefined, skipsLoops: boolean): Store | undefined {
    const bytes: (Omit<Store, "context" | "block" | "content"> & { byte?: number })[] = [];
    const { start = 0, end = 0 } = this.#context.liveRangeAt(this.#target) ?? {};
    const onAccess = (access: MemoryAccess, warp: Warp): boolean => {
      const { step, use, lanes, known } = access;
      if (use.kind === "read" || lanes === 0 || !/global|generic/.test(access.operand.space)) return false;
      if (
        this.#sites.has(step.pc) ||
        !this.#emulator.flowAt(Number(this.#context.site.entry))?.routine.holds(step.pc)
      ) {
        this.#sawAll &&= (lanes & ~known) === 0;
        this.#sawAddress ||= (lanes & known) !== 0;
      }
      for (const lane of lanesOf(lanes & known)) {
        const offset = this.#target - access.address(lane);
        const isSure = hasLane(access.enabled & ~access.doubtful, lane);
        this.#wroteBuffer ||= isSure && access.address(lane) >= start && access.address(lane) < end;
        for (let at = Math.max(0, -offset); at < Math.min(this.place.bytes, (use.bytes ?? 0) - offset); at++) {
          const data = use.kind === "write" ? step.instruction.inputs[(offset + at) >> 2] : undefined;
          const word = data && { value: assuming(access.conditions[0], warp.operand(data)), lane };
          const value = word && wordOf(word);
          const byte = value === undefined ? undefined : (value >> (8 * ((offset + at) & 3))) & 0xff;
          const earlier = bytes[at];
          if (isSure) bytes[at] = { access, lane, words: word ? [word] : [], byte };
          else if (earlier) earlier.byte = undefined;
          this.#sawAll &&= isSure;
        }
      }
      return false;
    };
    const { outcome, warps } = this.#emulate(block, only, {
      onAccess,
      skipping: (_, { between }) => {
        this.#sawAll &&= ![...this.#sites].some((pc) => between.has(pc));
      },
      skipLimit: skipsLoops ? (skip) => this.#iterationsToTarget(skip) : undefined,
    });
    this.#sawAll &&= outcome === "finished" && warps.every(({ abandoned }) => !abandoned);
    const first = bytes.find(Boolean);
    if (!first) return undefined;
    const words = bytes.filter((_, at) => at % 4 === 0 || bytes[at] === first).flatMap((each) => each.words);
    const content = Array.from({ length: this.place.bytes }, (_, at) => bytes[at]?.byte);
    return { context: this.#context, block, access: first.access, lane: first.lane, words, content };
  }
}
