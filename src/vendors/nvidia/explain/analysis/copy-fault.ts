/** Diagnoses a fault at a bulk copy. The warp has gone on since, so the copy is sought among those that it made. */
import { decided } from "../../../../model/cause.js";
import type { Dim3 } from "../../../../model/common.js";
import { uniqueBy } from "../../../../util/lists.js";
import { type Budget, SHARE } from "../../isa/emulator/budget.js";
import { countOf, indexIn } from "../../isa/emulator/launch.js";
import { type MemoryAccess, Value } from "../../isa/emulator/value.js";
import { Block, type Warp } from "../../isa/emulator/warp.js";
import { blockOrder } from "./block-order.js";
import { type BulkCopy, bulkCopyOf, contextForCopies, isSure, runWarp, warpsOf } from "./bulk-copy.js";
import type { Context } from "./context.js";
import { overrunOf } from "./copy-overrun.js";
import { brokenRule, kindOf, type Violation } from "./copy-rules.js";
import { coreWord, stopsOf } from "./registers.js";
import { warpIndex } from "./resident.js";
import { CHECKED_SM, FURTHER_BLOCKS } from "./search.js";
import type { Diagnosis, FaultSite, WarpState } from "./site.js";
import { staleDoubt } from "./stale.js";

const GUESSED_COPIES = 16;

interface Hit extends Violation {
  copy: BulkCopy;
  block?: Dim3;
}

const violationOf = (context: Context, copy: BulkCopy) => brokenRule(context, copy) ?? overrunOf(context, copy);

class CopySearch {
  /** Executions that are not proven to break a rule. */
  readonly others: BulkCopy[] = [];
  private readonly emulator;
  private readonly within;
  private warps: number[];

  constructor(private readonly context: Context) {
    this.emulator = context.emulator(context.pc);
    const leading = this.emulator.flowAt(context.pc)?.leadingTo([context.pc]);
    this.within = leading?.has(Number(context.site.entry)) ? leading : undefined;
    this.warps = warpsOf(context);
  }

  /** Loops are first skipped to their ends, where overruns are. */
  inBlock(block: Dim3, warps?: number[]): Hit | undefined {
    return this.hitIn(block, true, warps) ?? this.hitIn(block, false, warps);
  }

  /** Which maps a warp uses, where only the core's shared memory leads it to the copy. */
  guessIn(block: Dim3, index: number, shared: Buffer): void {
    const { context, emulator, within, others } = this;
    const see = (access: MemoryAccess, warp: Warp) =>
      access.step.pc === context.pc && others.push(bulkCopyOf(context, access, warp)) > GUESSED_COPIES;
    runWarp(emulator, { block, warp: index, skipsLoops: true, within, shared, see });
  }

  private hitIn(block: Dim3, skipsLoops: boolean, warps = this.warps): Hit | undefined {
    const { context, emulator, within, others } = this;
    const issuers = new Set<number>();
    let hit: Hit | undefined;
    for (const index of warps) {
      if (hit) break;
      runWarp(emulator, {
        ...{ block, warp: index, skipsLoops, within },
        see(access, warp) {
          if (access.step.pc !== context.pc) return false;
          const copy = bulkCopyOf(context, access, warp);
          const violation = isSure(access) ? violationOf(context, copy) : undefined;
          if (violation) hit = { ...violation, copy, block };
          else others.push(copy);
          issuers.add(index);
          return hit !== undefined;
        },
      });
    }
    // Every block gives its warps the same parts.
    if (issuers.size > 0 && !hit) this.warps = [...issuers];
    return hit;
  }

  inGrid(grid: Dim3): Hit | undefined {
    const hits: Hit[] = [];
    for (const skipsLoops of [true, false]) {
      let further = this.context.site.page ? 0 : FURTHER_BLOCKS;
      for (const block of distinct(blockOrder(grid, []))) {
        const hit = this.hitIn(indexIn(grid, block), skipsLoops);
        if (hit) hits.push(hit);
        if (hits.length > 1 || (hits.length > 0 && further-- === 0) || this.context.budget.isSpent(SHARE.emulation))
          break;
      }
      if (hits[0]) return hits.length > 1 ? { ...hits[0], block: undefined } : hits[0];
    }
    return undefined;
  }
}

function* distinct(blocks: Iterable<number>): Generator<number> {
  const tried = new Set<number>();
  for (const block of blocks) if (tried.size < tried.add(block).size) yield block;
}

/** The warp's last copy, from those of its registers that nothing can have changed since. `like` gives its map. */
function lastCopy(context: Context, state: WarpState, like: BulkCopy): BulkCopy | undefined {
  const [stop] = stopsOf(state);
  const flow = context.emulator().flowAt(context.pc);
  const [lane] = state.lanes;
  const since = stop && flow?.between(context.pc, stop.pc);
  const changed = since && flow?.effectsOf(since);
  if (!stop || !lane || !changed || changed.unbounded) return undefined;
  const read = (slot: number) => {
    const word = changed.slots.has(slot) ? undefined : coreWord(stop, lane, slot);
    return word === undefined ? Value.unknown() : Value.of(word, { kind: "opaque" });
  };
  return {
    ...bulkCopyOf(context, like.access, { read, block: new Block(context.launch, state.block, false) }),
    placed: like.placed,
  };
}

const distinctMaps = (copies: BulkCopy[]) => uniqueBy(copies, ({ placed }) => JSON.stringify(placed?.name));

function hitOfResident(context: Context, search: CopySearch, state: WarpState): Hit | undefined {
  const { block } = state;
  const index = warpIndex(context, state);
  const hit = search.inBlock(block, [index]);
  const shared = hit || search.others.length > 0 ? undefined : context.site.sharedMemory?.();
  if (shared) search.guessIn(block, index, shared);
  const [like, rival] = distinctMaps(search.others);
  const copy = hit || rival || !like?.placed ? undefined : lastCopy(context, state, like);
  const violation = copy && violationOf(context, copy);
  return violation ? { ...violation, copy, block } : hit;
}

/** Where no box was found: the one map of this instruction that reaches memory that is not there. */
function hitOfMap(context: Context, copies: BulkCopy[]): Hit | undefined {
  const [hit, rival] = distinctMaps(copies.filter(({ placed }) => placed)).flatMap((each) => {
    const copy = { ...each, coordinates: [] };
    const violation = overrunOf(context, copy);
    return violation?.found ? { ...violation, copy } : [];
  });
  if (!hit || rival || context.site.page) return rival ? undefined : hit;
  const access = { ...hit.access, address: undefined, offset: undefined };
  return { ...hit, access, phrase: undefined };
}

export function diagnoseCopy(site: FaultSite, budget: Budget): Diagnosis | undefined {
  const context = contextForCopies(site, budget);
  if (!context.isRunnable || !site.parameterBytes) return undefined;
  const search = new CopySearch(context);
  const { warp: state, page, grid } = site;
  const found = state
    ? hitOfResident(context, search, state)
    : ((page?.block && search.inBlock(page.block)) ?? (grid && countOf(grid) > 0 ? search.inGrid(grid) : undefined));
  const hit = found ?? hitOfMap(context, search.others);
  if (!hit) return undefined;
  const { cause, element, advice = "" } = hit.found ?? {};
  const { warp } = hit.copy.access;
  const isUnchecked = !state && site.sm !== CHECKED_SM;
  const doubt = isUnchecked ? "no-registers" : element && staleDoubt(context, warp.block.index, warp.index, element);
  return {
    access: hit.access ?? { kind: kindOf(hit.copy) },
    phrase: hit.phrase,
    block: hit.block,
    faultingLanes: [hit.copy.lane],
    cause: cause && doubt ? decided(cause, doubt) : cause,
    advice: cause && !doubt ? [advice] : [],
    notes: [],
  };
}
