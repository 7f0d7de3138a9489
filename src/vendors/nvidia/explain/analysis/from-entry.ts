/** Emulates a warp that is still in the core, from the kernel's entry until its registers are the core's. */
import { STACK_POINTER } from "../../dump/threads.js";
import type { ControlFlow } from "../../isa/emulator/control-flow.js";
import type { Emulator, Watcher } from "../../isa/emulator/emulator.js";
import { ancestorsOf, sourcesOf } from "../../isa/emulator/provenance.js";
import { firstLane, inLane, lanesOf, type MemoryAccess, type Value } from "../../isa/emulator/value.js";
import type { Registers, Warp } from "../../isa/emulator/warp.js";
import type { Context } from "./context.js";
import { type RecoveredAccess, stallsTheWarp } from "./from-registers.js";
import { pointerOf } from "./pointer.js";
import { agrees, learnFromCore, type Stop, valuesOf } from "./registers.js";
import { iterationsToCore, iterationsToEdge } from "./skip-limits.js";
import type { Strategy } from "./strategies.js";
import { mayFault } from "./validity.js";

export interface Emulation {
  /** The access after which the registers were the core's. */
  confirmed?: RecoveredAccess;
  /** That access's address came from emulation alone, with nothing taken from the core. */
  independent: boolean;
  /** A part of the address was lost in shared memory or in skipped code, so a fuller strategy may know more. */
  improvable?: boolean;
  first?: MemoryAccess;
  /** R1 at `first`, the first execution of the faulting instruction. */
  stackPointer?: Value;
  /** By lane, the first execution of the faulting instruction that left the buffer it started in. */
  firstOutside: Map<number, MemoryAccess>;
  /** Registers that cannot have changed between a point that the run passed and the fault. */
  unchanged: Registers;
  /** The warp ran to its end with nothing skipped. If it never matched the core, it read other data than the GPU. */
  finished: boolean;
  /** Some iterations of a loop were skipped. */
  skippedLoops?: boolean;
}

export interface TargetWarp {
  emulator: Emulator;
  flow: ControlFlow;
  stop: Stop;
  /** Every lane at the stop came straight from the faulting instruction. */
  straight: boolean;
  index: number;
  /** The faulting access as the core's registers alone give it. */
  recovered?: RecoveredAccess;
}

function hasLostHistory(access: MemoryAccess): boolean {
  const unknown = access.lanes & ~access.known;
  const sources = unknown === 0 ? [] : ancestorsOf(inLane(access.parts, firstLane(unknown)), sourcesOf);
  return sources.some(({ value }) => /opaque|moved/.test(value.origin.kind));
}

class WarpTracker implements Watcher {
  readonly emulation: Emulation = { independent: false, firstOutside: new Map(), unchanged: [], finished: false };
  readonly skipLimit: Watcher["skipLimit"];
  private suspicious: MemoryAccess | undefined;
  private latest: MemoryAccess | undefined;
  private buffer = { start: 0, end: Number.POSITIVE_INFINITY };

  constructor(
    private readonly context: Context,
    private readonly target: TargetWarp,
    skipsLoops: boolean,
  ) {
    if (!skipsLoops) return;
    this.skipLimit = (loopSkip) =>
      loopSkip.warp.index === target.index
        ? Math.min(iterationsToEdge(context, loopSkip), iterationsToCore(target.stop, loopSkip))
        : Number.POSITIVE_INFINITY;
  }

  onAccess(access: MemoryAccess, warp: Warp): boolean {
    if (access.step.pc !== this.context.pc || warp.index !== this.target.index || access.lanes === 0) return false;
    if (!this.emulation.first) this.begin(access, warp);
    for (const lane of lanesOf(access.enabled & access.known & ~access.doubtful)) {
      const address = access.address(lane);
      const isAway = address < this.buffer.start || address >= this.buffer.end;
      if (isAway && !this.emulation.firstOutside.has(lane)) this.emulation.firstOutside.set(lane, access);
    }
    this.latest = access;
    if (mayFault(this.context, access)) this.suspicious = access;
    return false;
  }

  private begin(access: MemoryAccess, warp: Warp): void {
    this.emulation.first = access;
    this.emulation.stackPointer = warp.registers[STACK_POINTER];
    this.keepUnchanged(warp);
    const region = pointerOf(this.context, access, lanesOf(access.lanes)[0] ?? 0)?.region;
    if (region) this.buffer = { start: Number(region.start), end: Number(region.start) + region.bytes };
  }

  skipping(warp: Warp, { between }: { between: Set<number> }): void {
    if (warp.index === this.target.index && between.has(this.context.pc)) this.keepUnchanged(warp);
  }

  keepUnchanged(warp: Warp): void {
    const { flow } = this.target;
    const places = warp.paths.map(({ pc }) => pc);
    if (this.emulation.unchanged.length > 0 || places.length === 0 || !places.every((pc) => flow.routine.holds(pc)))
      return;
    const ahead = flow.mayRunBefore(this.context.pc, places);
    if (ahead && !ahead.unbounded)
      this.emulation.unchanged = warp.registers.map((value, slot) => (ahead.slots.has(slot) ? undefined : value));
  }

  atGoal(warp: Warp, path: { pc: number; lanes: number }): boolean {
    const { stop, index, straight, flow } = this.target;
    const [access, lanes] = [this.suspicious, path.lanes & stop.lanes];
    if (warp.index !== index || path.pc !== stop.pc || !access || lanes === 0) return false;
    const checked = lanes & ~(straight ? 0 : warp.doubtful);
    if (!agrees(warp.registers, stop, checked, access.taint, access) || !this.matchesRecovered()) return false;
    this.emulation.independent = (access.lanes & ~access.known) === 0;
    this.emulation.improvable = hasLostHistory(access);
    learnFromCore(warp, stop, lanes, valuesOf(access));
    const sure = ~access.doubtful | (straight ? lanes : 0);
    const isOnly = access === this.emulation.first || (access === this.latest && stallsTheWarp(access, flow));
    this.emulation.confirmed = { access, sure, complete: isOnly && (checked !== 0 || !flow.isInLoop(access.step.pc)) };
    return true;
  }

  /** Where both the registers and the emulation give the latest address, they must give the same one. */
  private matchesRecovered(): boolean {
    const [ours, recovered] = [this.latest, this.target.recovered];
    // A warp that stands at the faulting instruction is in a later iteration, with a later address.
    if (!ours || !recovered || this.target.stop.pc === this.context.pc) return true;
    const both = ours.enabled & ours.known & recovered.access.known & recovered.sure;
    return lanesOf(both).every((lane) => ours.exactAddress(lane) === recovered.access.exactAddress(lane));
  }
}

export function emulateWarp(context: Context, target: TargetWarp, { alone, skipsLoops }: Strategy): Emulation {
  const tracker = new WarpTracker(context, target, skipsLoops);
  const { emulator, stop, index } = target;
  const only = alone ? index : undefined;
  const { outcome, warps } = emulator.run({ block: stop.state.block, only, watcher: tracker });
  const warp = warps.find((candidate) => candidate.index === index);
  if (warp && outcome === "out-of-budget") tracker.keepUnchanged(warp);
  tracker.emulation.finished = outcome === "finished" && warp?.skippedCode === false;
  tracker.emulation.skippedLoops = warp?.block.skippedLoops;
  return tracker.emulation;
}
