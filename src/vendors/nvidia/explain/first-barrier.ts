/** Every barrier of a deadlock waits for another. This orders them by how likely each is to be where it began. */
import { memoize } from "es-toolkit/function";
import type { Barrier } from "../../../model/barriers.js";
import { groupBy, sumOf } from "../../../util/lists.js";
import type { ControlFlow } from "../isa/emulator/control-flow.js";
import { WARP_SIZE } from "../isa/emulator/value.js";
import type { Context } from "./analysis/context.js";
import type { Use } from "./analysis/mbarrier-uses.js";
import type { Wait, WarpWait } from "./analysis/warp-waits.js";

export type Waiter = WarpWait & { wait: Wait };
export interface Awaited {
  barrier: Barrier;
  waiters: [Waiter, ...Waiter[]];
}

/** What is amiss with a barrier, the likeliest origin first. */
const TROUBLES = [
  "bytes",
  "too-few-warps",
  "registers",
  /** An mbarrier that has had a part of its arrivals, and whose warps are not known to bring them all. */
  "count",
  /** A barrier of the whole block, in code that goes on to signal the warps that are absent. */
  "held-signal",
  /** An mbarrier whose warps have exited, or wait for the whole block. */
  "abandoned",
  "untouched",
  "named",
  /** The rest most likely only wait for one of those above. */
  "effect",
  "whole-block",
  "cluster",
] as const;
export type Trouble = (typeof TROUBLES)[number];

const isWholeBlock = (wait: Wait | undefined, warps: number): boolean =>
  wait?.on === "cluster" || (wait?.on === "named" && (wait.threads ?? WARP_SIZE * warps) === WARP_SIZE * warps);

/** What each warp's first arrival brings, together. */
function arrivalsInRound(arrivals: Use[]): number {
  const byWarp = [...groupBy(arrivals, ({ warp }) => String(warp)).values()];
  return sumOf(byWarp, (all) => sumOf(all, ({ serial, count = 0 }) => (serial === all[0].serial ? count : 0)));
}

function ofMbarrier({ count = 0, arrived = 0, bytes }: Barrier, all: Waiter[], uses: Use[]): Trouble {
  const arrivals = uses.filter(({ action }) => action === "arrive");
  if (bytes && arrived === count) return "bytes";
  if (bytes || arrived > 0) return arrivalsInRound(arrivals) >= count ? "effect" : "count";
  if (arrivals.length === 0 || arrivals.some(({ isRemote }) => isRemote)) return "untouched";
  const waits = all.filter(({ index }) => arrivals.some(({ warp }) => warp === index)).map(({ wait }) => wait);
  if (waits.every((wait) => isWholeBlock(wait, all.length))) return "abandoned";
  return waits.every(({ on }) => on === "named") ? "effect" : "untouched";
}

/** Whether an arrival or a copy follows a barrier before the next one. */
function holdsSignal(flow: ControlFlow | undefined, start: number): boolean {
  const reached = new Set(flow?.successors(start, true));
  for (const pc of reached) {
    const { name, mbarrier, bulk } = flow?.routine.step(pc).instruction ?? {};
    if (mbarrier === "arrive" || bulk?.barrier) return true;
    if (name !== "BAR") for (const next of flow?.successors(pc, true) ?? []) reached.add(next);
  }
  return false;
}

export class Triage {
  readonly #emulator;
  readonly #holdsSignal = memoize((pc: number) => holdsSignal(this.#emulator.flowAt(pc), pc));

  constructor(context: Context) {
    this.#emulator = context.emulator();
  }

  troubleOf({ barrier, waiters: [{ wait }] }: Awaited, awaited: Awaited[], uses?: Map<number, Use[]>): Trouble {
    const all = awaited.flatMap(({ waiters }) => waiters);
    if (wait.on === "mbarrier") return ofMbarrier(barrier, all, uses?.get(Number(barrier.address)) ?? []);
    if (wait.on !== "named") return wait.on;
    if ((barrier.count ?? 0) > WARP_SIZE * all.length) return "too-few-warps";
    if (wait.threads !== undefined) return "named";
    return this.#holdsSignal(wait.pc) ? "held-signal" : "whole-block";
  }

  rankOf(one: Awaited | undefined, awaited: Awaited[], uses?: Map<number, Use[]>): number {
    return one ? TROUBLES.indexOf(this.troubleOf(one, awaited, uses)) : TROUBLES.length;
  }

  sorted(awaited: Awaited[], uses?: Map<number, Use[]>): Awaited[] {
    return awaited.toSorted((a, b) => this.rankOf(a, awaited, uses) - this.rankOf(b, awaited, uses));
  }
}
