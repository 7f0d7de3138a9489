/** Who sets up each mbarrier of a block, who arrives on it and what is copied on it, by emulating the block's warps. */
import type { Dim3 } from "../../../../model/common.js";
import { sumOf } from "../../../../util/lists.js";
import { SPECIAL_REGISTERS, WINDOW_BYTES } from "../../isa/emulator/launch.js";
import { wordOf } from "../../isa/emulator/provenance.js";
import { firstLane, hasLane, lanesOf, type MemoryAccess } from "../../isa/emulator/value.js";
import type { Warp } from "../../isa/emulator/warp.js";
import { type BulkCopy, bulkCopyOf, isSure, runWarp, warpsOf } from "./bulk-copy.js";
import type { Context } from "./context.js";

/** Of the steps. The first rounds of each warp show what it does. */
const SHARE = 0.1;

export interface Use {
  action: "init" | "arrive" | "expect" | "copy";
  warp: number;
  pc: number;
  /** The same for the lanes of one execution. */
  serial: number;
  /** It goes to the same place in another block of the cluster. */
  isRemote?: boolean;
  /** Of arrivals. */
  count?: number;
  /** Those that it tells the mbarrier to expect, or that it brings to each block. */
  bytes?: number;
  copy?: BulkCopy;
}

/** What the kernel announces for one phase, and the copies that should bring it. */
export interface Transfer {
  expects: Use[];
  copies: Use[];
}

function* usesIn(context: Context, access: MemoryAccess, warp: Warp): Generator<[address: number, Use]> {
  const { pc, instruction } = access.step;
  const { mbarrier, bulk, modifiers, inputs } = instruction;
  const common = { warp: warp.index, pc, serial: access.serial };
  const copy = bulk?.barrier && bulkCopyOf(context, access, warp);
  const address = copy?.barrier && wordOf(copy.barrier);
  // Each block of a multicast sends its own part to all.
  const bytes = copy?.bytes && copy.receivers && copy.bytes * copy.receivers;
  if (address !== undefined) yield [address, { ...common, action: "copy", bytes, copy }];
  if (!mbarrier || mbarrier === "wait") return;
  const counts = modifiers.find((modifier) => /^A.T.$/.test(modifier)) ?? "A1TR";
  const running = access.enabled & access.known;
  for (const lane of mbarrier === "init" ? [firstLane(running)] : lanesOf(running)) {
    if (!hasLane(running, lane)) continue;
    const at = access.address(lane);
    const operand = inputs[0] && warp.operand(inputs[0]).at(lane);
    if (mbarrier === "init") yield [at, { ...common, action: "init" }];
    else if (counts[1] !== "0") yield [at, { ...common, action: "arrive", count: counts[1] === "R" ? operand : 1 }];
    if (mbarrier === "arrive" && counts[3] === "R") yield [at, { ...common, action: "expect", bytes: operand }];
  }
}

/** By offset in shared memory, which is the same in every block of a cluster. Each warp's are in its own order. */
export function mbarrierUses(context: Context, block: Dim3, shared: Buffer): Map<number, Use[]> {
  const uses = new Map<number, Use[]>();
  const rank = context.launch.special(SPECIAL_REGISTERS.CgaCtaId, block, 0).word(0);
  const see = (access: MemoryAccess, warp: Warp): boolean => {
    for (const [address, use] of isSure(access) ? usesIn(context, access, warp) : []) {
      use.isRemote = Math.floor(address / WINDOW_BYTES) !== rank;
      const known = uses.get(address % WINDOW_BYTES);
      if (known) known.push(use);
      else uses.set(address % WINDOW_BYTES, [use]);
    }
    return false;
  };
  const [emulator, warps] = [context.emulator(), context.isRunnable ? warpsOf(context) : []];
  for (const warp of warps)
    runWarp(emulator, { block, warp, shared, skipsLoops: true, share: (SHARE * (warp + 1)) / warps.length, see });
  return uses;
}

/** A phase's transfer ends where the kind of step that began it comes again after the other kind, or at the same PC. */
function transfersAmong(uses: Use[]): Transfer[] {
  const rounds: Use[][] = [];
  for (const use of uses.filter(({ action }) => action === "expect" || action === "copy")) {
    const round = rounds.at(-1) ?? [];
    const [first] = round;
    const isMixed = round.some(({ action }) => action !== first?.action);
    const beginsAnother = use.action === first?.action && (isMixed || (use.action === "expect" && use.pc === first.pc));
    if (!first || beginsAnother) rounds.push([use]);
    else round.push(use);
  }
  const of = (round: Use[], wanted: Use["action"]) => round.filter(({ action }) => action === wanted);
  return rounds.map((round) => ({ expects: of(round, "expect"), copies: of(round, "copy") }));
}

const totalOf = (uses: Use[]): number => sumOf(uses, ({ bytes = Number.NaN }) => bytes);

/** The first transfer that leaves just the bytes that the core's mbarrier awaits. */
export function transferLeaving(uses: Use[], awaitedBytes: number): Transfer | undefined {
  return transfersAmong(uses).find(({ expects, copies }) => totalOf(expects) - totalOf(copies) === awaitedBytes);
}
