/**
 * A replay has the buffers as the fault left them, and nothing else. This runs a launch that replayed clean, and looks
 * for a way in which the program's own run had other inputs than that.
 */
import type { Region } from "../../../../execution/record.js";
import type { Name } from "../../../../model/operands.js";
import type { Budget } from "../../isa/emulator/budget.js";
import { ADDRESS_BANK, countOf, indexIn } from "../../isa/emulator/launch.js";
import { hasLane, lanesOf, type MemoryAccess, TAINT } from "../../isa/emulator/value.js";
import { blockOrder } from "./block-order.js";
import { causeOf } from "./cause.js";
import { Context, OverBudget } from "./context.js";
import { dtypeAt, nameOf } from "./element.js";
import { isPooled, type Pointer, pointerOf } from "./pointer.js";
import type { AdvisedCause, FaultSite } from "./site.js";
import { boundsValidity } from "./validity.js";

/** Of the steps, what may go on blocks in full. The rest is for a kernel so long that its loops must be skipped. */
const EXACT_SHARE = 0.6;

export type Gap =
  /** It leaves its buffer, and so meets what the replay did not have. */
  | { kind: "stray"; line?: number; buffer?: Name; cause?: AdvisedCause }
  /** A buffer that may steer it was changed by the kernel itself, or is not all there. */
  | { kind: "overwritten" | "unsaved"; buffer: Name }
  | { kind: "variable" };

export interface Audit {
  gap?: Gap;
  /** Some block was followed to its end. */
  isDone: boolean;
  /** Every access of every block is known, and lies in its buffer. */
  isExhaustive: boolean;
  /** What it reads, and makes addresses from. */
  indices: { buffer: Name; region: Region }[];
}

interface Use {
  pointer: Pointer;
  region: Region;
  isWritten: boolean;
  /** The taint of what was loaded from it. */
  loads?: number;
}

class Auditor {
  gap?: Gap;
  isAllKnown = true;
  readonly #uses = new Map<bigint, Use>();
  /** By PC: the buffer that the instruction was last seen in. It spares most accesses the search for a pointer. */
  readonly #homes = new Map<number, Use>();
  #addressTaint = 0;

  constructor(private readonly context: Context) {}

  /** Returns true at the first gap. */
  readonly see = (access: MemoryAccess): boolean => {
    const { lanes, known, operand, use: how } = access;
    if (lanes === 0 || (operand.space !== "global" && operand.space !== "generic")) return false;
    this.#addressTaint |= access.taint;
    // Of a bulk copy, only the start is looked at.
    this.isAllKnown &&= (lanes & ~known) === 0 && !access.step.instruction.bulk;
    for (const lane of lanesOf(lanes & known || lanes & -lanes)) {
      const use = this.#useBy(access, lane);
      if (this.gap) return true;
      if (!use) continue;
      use.isWritten ||= how.kind !== "read";
      if (how.kind !== "write") use.loads = (use.loads ?? 0) | ((access.loaded[0]?.taint ?? 0) & ~access.taint);
    }
    return false;
  };

  get indices(): Audit["indices"] {
    const steering = [...this.#uses.values()].filter((use) => this.#makesAddresses(use));
    return steering.map(({ pointer, region }) => ({ buffer: nameOf(this.context, pointer), region }));
  }

  /** Integers may also bound a loop or decide a branch, which leaves no mark on an address. */
  doubtfulInput(): Gap | undefined {
    for (const use of this.#uses.values()) {
      const { pointer, region, isWritten, loads } = use;
      const isData = dtypeAt(this.context, pointer)?.kind === "float" && !this.#makesAddresses(use);
      const isCut = (region.saved?.size ?? 0) < region.bytes;
      if (loads !== undefined && !isData && (isWritten || isCut))
        return { kind: isCut ? "unsaved" : "overwritten", buffer: nameOf(this.context, pointer) };
    }
    return undefined;
  }

  #makesAddresses({ loads = 0 }: Use): boolean {
    return (loads & this.#addressTaint & TAINT.loads) !== 0;
  }

  #useBy(access: MemoryAccess, lane: number): Use | undefined {
    const { context } = this;
    const [isKnown, address] = [hasLane(access.known, lane), access.address(lane)];
    if (isKnown && access.spaceOf(address) !== "global") return undefined;
    const home = this.#homes.get(access.step.pc);
    const offset = address - Number(home?.region.start);
    if (home && (!isKnown || (offset >= 0 && offset < home.region.bytes))) return home;

    const pointer = pointerOf(context, access, lane);
    const { origin } = pointer?.low.value ?? {};
    if (origin?.kind === "constant" && origin.bank === ADDRESS_BANK) this.gap = { kind: "variable" };
    else if (isKnown && boundsValidity(context, access, lane) !== "fine") this.#noteStray(access, lane, pointer);
    if (!pointer?.region) return undefined;
    const { region } = pointer;
    const key = (isPooled(context, pointer) && pointer.value) || region.start;
    const use = this.#uses.get(key) ?? { pointer, region, isWritten: false };
    this.#uses.set(key, use);
    this.#homes.set(access.step.pc, use);
    return use;
  }

  #noteStray(access: MemoryAccess, lane: number, pointer: Pointer | undefined): void {
    const { context } = this;
    if (!hasLane(access.enabled & ~access.doubtful, lane)) {
      this.isAllKnown = false;
      return;
    }
    this.gap = { kind: "stray", line: context.lineAt(access.step.pc), buffer: pointer && nameOf(context, pointer) };
    try {
      this.gap.cause = causeOf(context, { access, lane });
    } catch (error) {
      if (!(error instanceof OverBudget)) throw error;
    }
  }
}

export function audit(launch: Omit<FaultSite, "fault" | "pc">, budget: Budget): Audit {
  const context = new Context({ ...launch, fault: "address", pc: launch.entry ?? 0n }, budget);
  const { grid } = launch;
  if (!context.isRunnable || !grid?.every((size) => size > 0) || !launch.parameterBytes)
    return { isDone: false, isExhaustive: false, indices: [] };
  const [auditor, emulator, done] = [new Auditor(context), context.emulator(), new Set<number>()];
  let isExact = true;
  const run = (block: number, skips: boolean): boolean => {
    const watcher = { onAccess: auditor.see, skipLimit: skips ? () => Number.POSITIVE_INFINITY : undefined };
    const share = skips ? undefined : EXACT_SHARE;
    const { outcome, warps } = emulator.run({ block: indexIn(grid, block), share, watcher });
    isExact &&= warps.every(({ skippedCode, abandoned }) => !skippedCode && !abandoned);
    if (outcome === "finished" && warps.some(({ abandoned }) => !abandoned)) done.add(block);
    return outcome === "finished";
  };
  for (const block of blockOrder(grid, [])) if (!done.has(block) && !run(block, false)) break;
  const isExhaustive = isExact && auditor.isAllKnown && done.size === countOf(grid);
  for (const block of new Set([countOf(grid) - 1, 0])) if (!auditor.gap && !done.has(block)) run(block, true);
  return { gap: auditor.gap ?? auditor.doubtfulInput(), isDone: done.size > 0, isExhaustive, indices: auditor.indices };
}
