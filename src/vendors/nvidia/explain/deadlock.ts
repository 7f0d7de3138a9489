/** Decides whether blocks are deadlocked, and describes their barriers. */
import { placeText } from "../../../execution/describe.js";
import type { AwaitedBarrier, Barrier, StuckBlocks, WarpsAt } from "../../../model/barriers.js";
import { type Cause, decided } from "../../../model/cause.js";
import type { Dim3, Frame } from "../../../model/common.js";
import { splitAtUser } from "../../../model/frames.js";
import { buckets, groupBy, uniqueBy } from "../../../util/lists.js";
import { hex } from "../../../util/units.js";
import { WINDOW_BYTES } from "../isa/emulator/launch.js";
import { WARP_SIZE } from "../isa/emulator/value.js";
import { readMbarrier } from "../isa/mbarrier.js";
import { warpsOf } from "./analysis/bulk-copy.js";
import type { Context } from "./analysis/context.js";
import { describeCopy } from "./analysis/copy-rules.js";
import { mbarrierUses, transferLeaving, type Use } from "./analysis/mbarrier-uses.js";
import type { BlockWaits, Wait } from "./analysis/warp-waits.js";
import { deadlockAdvice } from "./deadlock-advice.js";
import { type Awaited, Triage, type Waiter } from "./first-barrier.js";

const MOST_GROUPS = 8;
const MOST_BLOCKS_LISTED = 8;

type Stuck = { block: BlockWaits; awaited: Awaited[]; exited: number[] };

export interface Deadlock {
  groups: StuckBlocks[];
  /** All that are deadlocked. */
  blocks: Dim3[];
  /** A warp that waits at the barrier to look at. */
  waiter: Waiter;
  cause: Cause;
  advice: string;
}

const keyOf = (wait: Wait): string =>
  `${wait.on} ${wait.on === "mbarrier" ? wait.address : wait.on === "named" ? wait.id : ""}`;

function barrierOf({ shared, warps }: BlockWaits, waiters: Awaited["waiters"]): Barrier {
  const [{ wait }] = waiters;
  if (wait.on === "cluster") return { kind: "cluster" };
  if (wait.on === "registers") return { kind: "registers", count: wait.count };
  if (wait.on === "named") {
    const count = wait.threads ?? WARP_SIZE * warps.length;
    return { kind: "named", id: wait.id, count, arrived: WARP_SIZE * waiters.length };
  }
  const { count, arrived = 0, awaitedBytes } = (shared && readMbarrier(shared, wait.address)) ?? {};
  const address = hex(wait.address % WINDOW_BYTES);
  return {
    kind: "mbarrier",
    address,
    count,
    arrived: arrived < 0 ? undefined : arrived,
    bytes: awaitedBytes || undefined,
  };
}

/** Undefined if a warp runs, or a named barrier has all its threads and so is about to release them. */
function stuckIn(context: Context, block: BlockWaits): Stuck | undefined {
  const waiters = block.warps.filter((warp): warp is Waiter => warp.wait !== undefined);
  if (waiters.length === 0 || waiters.length < block.warps.length) return undefined;
  const awaited = [...groupBy(waiters, ({ wait }) => keyOf(wait)).values()].map((some) => ({
    barrier: barrierOf(block, some),
    waiters: some,
  }));
  const isFull = ({ barrier: { kind, id, count = 0, arrived = 0 } }: Awaited) =>
    kind === "named" && (arrived >= count || id === undefined);
  const exited = warpsOf(context).filter((index) => !waiters.some((warp) => warp.index === index));
  return awaited.some(isFull) ? undefined : { block, awaited, exited };
}

const waitsOnlyAt = (blocks: Stuck[], wanted: Barrier["kind"]): boolean =>
  blocks.every(({ awaited }) => awaited.every(({ barrier }) => barrier.kind === wanted));

/** Any block of a cluster may arrive on another's mbarriers, so a cluster is deadlocked as a whole or not at all. */
function deadlockedAmong(context: Context, blocks: BlockWaits[]): Stuck[] {
  const size = context.site.cluster ?? [1, 1, 1];
  const clusters = groupBy(blocks, ({ index }) => index.map((at, axis) => Math.floor(at / (size[axis] ?? 1))).join());
  const stuck = [...clusters.values()].flatMap((cluster) => {
    const all = cluster.flatMap((block) => stuckIn(context, block) ?? []);
    return all.length === cluster.length && !waitsOnlyAt(all, "cluster") ? [all] : [];
  });
  // A warp just past any other barrier looks like one that waits there. Among blocks that run, some will be caught so.
  return stuck.length === clusters.size ? stuck.flat() : stuck.filter((all) => waitsOnlyAt(all, "mbarrier")).flat();
}

/** Blocks that are at other stages of one pipeline are alike. */
const likenessOf = ({ awaited, exited }: Stuck): string =>
  JSON.stringify([
    exited,
    awaited.map(({ barrier, waiters }) => [{ ...barrier, address: 0 }, waiters.map(({ index }) => index)]),
  ]);

const compareBlocks = ({ index: a }: BlockWaits, { index: b }: BlockWaits) => a[2] - b[2] || a[1] - b[1] || a[0] - b[0];

class Describer {
  constructor(
    private readonly context: Context,
    private readonly framesAt: (pc: number) => Frame[],
  ) {}

  frameAt(pc: number): Frame {
    return splitAtUser(this.framesAt(pc)).own[0] ?? { pc: hex(pc) };
  }

  byPlace(all: Pick<Use, "warp" | "pc" | "isRemote">[]): WarpsAt[] {
    const distinct = uniqueBy(all, ({ warp, pc, isRemote }) => `${warp} ${pc} ${isRemote}`);
    return [...groupBy(distinct, ({ pc }) => placeText(this.frameAt(pc)) ?? "").values()].map((some) => ({
      warps: [...new Set(some.map(({ warp }) => warp))],
      at: this.frameAt(some[0].pc),
      peer: some.some(({ isRemote }) => isRemote) || undefined,
    }));
  }

  barriersOf({ awaited }: Stuck, uses?: Map<number, Use[]>): AwaitedBarrier[] {
    return awaited.map(({ barrier, waiters }) => {
      const arrivals = uses?.get(Number(barrier.address))?.filter(({ action }) => action === "arrive") ?? [];
      return {
        ...barrier,
        waiters: this.byPlace(waiters.map(({ index, wait }) => ({ warp: index, pc: wait.pc }))),
        arrivers: arrivals.length > 0 ? this.byPlace(arrivals) : undefined,
      };
    });
  }

  causeOf({ waiters, arrivers, ...barrier }: AwaitedBarrier, exited: number[], uses: Use[] = []) {
    const place = ({ pc }: Use) => placeText(this.frameAt(pc));
    const transfer = barrier.bytes ? transferLeaving(uses, barrier.bytes) : undefined;
    const init = uses.find(({ action }) => action === "init");
    const copies = groupBy(transfer?.copies ?? [], ({ pc, bytes }) => `${placeText(this.frameAt(pc))} ${bytes}`);
    return {
      ...({ kind: "barrier-deadlock", barrier, exited } as const),
      warps: waiters.flatMap(({ warps }) => warps),
      arrivers: arrivers?.map(({ at, ...some }) => ({ ...some, place: placeText(at) })),
      place: init && place(init),
      expects: transfer?.expects.map((use) => ({ bytes: use.bytes ?? 0, place: place(use) })),
      copies:
        transfer &&
        [...copies.values()].map(([use, ...others]) => {
          const { map, dtype, box, bytes } = use.copy ? describeCopy(this.context, use.copy) : {};
          return { map, dtype, box, bytes, place: place(use), count: (1 + others.length) * (use.copy?.receivers ?? 1) };
        }),
    };
  }
}

/** `blocks` are all those of the grid that are on the GPU. */
export function deadlockOf(
  context: Context,
  blocks: BlockWaits[],
  framesAt: (pc: number) => Frame[],
): Deadlock | undefined {
  const stuck = deadlockedAmong(context, blocks.toSorted(compareBlocks));
  const triage = new Triage(context);
  const rankOf = ([{ awaited }]: [Stuck, ...Stuck[]]) => triage.rankOf(awaited[0], awaited);
  const sorted = stuck.map((each) => ({ ...each, awaited: triage.sorted(each.awaited) }));
  const alike = buckets(sorted, likenessOf)
    .map(([, some]) => some)
    .sort((a, b) => rankOf(a) - rankOf(b));
  const first = alike[0]?.[0];
  if (!first) return undefined;
  const describer = new Describer(context, framesAt);
  const { index, shared } = first.block;
  const uses = shared && mbarrierUses(context, index, shared);
  first.awaited = triage.sorted(first.awaited, uses);
  const groups = alike.slice(0, MOST_GROUPS).map((some) => ({
    count: some.length,
    blocks: some.slice(0, MOST_BLOCKS_LISTED).map(({ block }) => block.index),
    barriers: describer.barriersOf(some[0], some[0] === first ? uses : undefined),
    exited: some[0].exited,
  }));
  const [barrier, blamed] = [groups[0]?.barriers[0], first.awaited[0]];
  if (!barrier || !blamed) return undefined;
  const trouble = triage.troubleOf(blamed, first.awaited, uses);
  return {
    groups,
    blocks: stuck.map(({ block }) => block.index),
    waiter: blamed.waiters[0],
    cause: decided(describer.causeOf(barrier, first.exited, uses?.get(Number(barrier.address)))),
    advice: deadlockAdvice(trouble, barrier, context.site.cluster !== undefined, first.exited.length > 0),
  };
}
