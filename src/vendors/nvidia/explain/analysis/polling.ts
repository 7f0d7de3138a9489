/**
 * Proves that a warp can do nothing but poll an mbarrier. It is run on from the core's registers, with each wait
 * answered from the core's shared memory, and down both sides of every branch that cannot be decided.
 */
import { executeControl } from "../../isa/emulator/control.js";
import { execute } from "../../isa/emulator/execute.js";
import type { Step } from "../../isa/emulator/operation.js";
import { targetOf } from "../../isa/emulator/program.js";
import { firstLane, OPAQUE, taintOf, Value } from "../../isa/emulator/value.js";
import { type Block, Warp } from "../../isa/emulator/warp.js";
import { INSTRUCTION_BYTES, isPredicateSlot, type Operand, SLOT_COUNT } from "../../isa/instruction.js";
import { readMbarrier } from "../../isa/mbarrier.js";

/** Why a value is unknown here, as its taint. */
const UNKNOWN = { clock: 1, counter: 2, memory: 4 };
/** CLOCKLO to GLOBALTIMERHI. */
const CLOCKS = [80, 81, 82, 83];
/** A loop that polls is short, even with a backoff. */
const MOST_STEPS = { betweenPolls: 64, inAll: 2000 };
/** Beside bulk copies and mbarrier operations, these can let another warp go on. */
const SIGNALS = /^(BAR|EXIT|ARRIVES|STAS|REDAS|UCGABAR|UTC\w+|USETMAXREG)$/;

/** The lanes of a warp that stand at one PC, with the registers of the first. */
export class StoppedWarp extends Warp {
  constructor(
    block: Block,
    index: number,
    lanes: number,
    private readonly wordAt: (slot: number) => number | undefined,
  ) {
    super(block, index, lanes);
  }

  override read(slot: number): Value {
    const word = this.registers[slot] ? undefined : this.wordAt(slot);
    if (word !== undefined) this.registers[slot] = Value.of(word, OPAQUE);
    return super.read(slot);
  }

  copy(): StoppedWarp {
    const copy = new StoppedWarp(this.block, this.index, this.live, this.wordAt);
    for (let slot = 0; slot < SLOT_COUNT; slot++) copy.registers[slot] = this.registers[slot];
    return copy;
  }

  /** Makes unknown whatever differs in `other`. False if that changed nothing. */
  widen(other: StoppedWarp): boolean {
    const lane = firstLane(this.live);
    let hasChanged = false;
    for (let slot = 0; slot < SLOT_COUNT; slot++) {
      if (this.registers[slot] === other.registers[slot]) continue;
      const [ours, theirs] = [this.read(slot), other.read(slot)];
      if (ours.at(lane) === undefined || ours.at(lane) === theirs.at(lane)) continue;
      this.registers[slot] = theirs.at(lane) === undefined ? theirs : Value.unknown(OPAQUE, UNKNOWN.counter);
      hasChanged = true;
    }
    return hasChanged;
  }
}

export interface Poll {
  step: Step;
  /** Of the mbarrier. Absent for a wait for registers. */
  address?: number;
  /** It comes back to where it stands, so it has passed the instruction before. */
  isLooping: boolean;
}

interface Way {
  pc: number;
  warp: StoppedWarp;
  /** The PCs of the waits that have failed on it. */
  polled: number[];
  /** Since the last of those: its steps, and what its undecided branches hung on. */
  steps: number;
  doubt?: number;
}

class Explorer {
  first?: Omit<Poll, "isLooping">;
  private isRepeated = false;
  isBack = false;
  private hadEarlyDoubt = false;
  private readonly seen = new Map<string, StoppedWarp>();

  constructor(
    private readonly start: number,
    private readonly shared: Buffer,
  ) {}

  onlyPolls(warp: StoppedWarp, expected?: Step): boolean {
    const pending: Way[] = [{ pc: this.start, warp, polled: [], steps: 0 }];
    for (let left = MOST_STEPS.inAll, way = pending.pop(); way; way = pending.pop()) {
      this.isBack ||= way.pc === this.start && way.polled.length > 0;
      const step = way.warp.block.launch.program.at(way.pc);
      const next = step && way.steps < MOST_STEPS.betweenPolls ? this.after(way, step) : undefined;
      // A wait with a deadline is still a wait.
      if ((!next && way.doubt !== UNKNOWN.clock) || left-- === 0) return false;
      if (expected && this.first?.step === expected) return true;
      pending.push(...(next ?? []));
    }
    // A warp that is in a loop of its own has not come to the wait yet.
    return this.isRepeated && (this.isBack || !this.hadEarlyDoubt);
  }

  /** Undefined if the warp may get anywhere. */
  private after(way: Way, step: Step): Way[] | undefined {
    const { warp } = way;
    const { name, unit, guard, mbarrier, bulk, blocking, memory, inputs, outputs } = step.instruction;
    const onward = { ...way, pc: way.pc + INSTRUCTION_BYTES, steps: way.steps + 1 };
    const { value, wanted } = warp.condition(guard);
    if ((warp.live & ~value.lanesWhere(!wanted)) === 0) return [onward];
    if (mbarrier === "wait" || blocking?.on === "registers") return this.poll(onward, step);
    if (unit === "control" && name !== "BAR") return this.control(onward, step);
    if (mbarrier || bulk || unit === "unknown" || SIGNALS.test(name)) return undefined;
    const isClock = inputs.some((input) => input.kind === "special" && CLOCKS.includes(input.id));
    const isLoad = memory && memory.address.space !== "constant";
    if (!isClock && !isLoad) execute(warp, step, warp.live);
    else setAll(warp, outputs, Value.unknown(OPAQUE, isClock ? UNKNOWN.clock : UNKNOWN.memory));
    return [onward];
  }

  private poll(way: Way, step: Step): Way[] | undefined {
    const { warp, polled } = way;
    const { memory, inputs, outputs } = step.instruction;
    const lane = firstLane(warp.live);
    const access = memory && warp.access(step, memory, warp.live, []);
    const address = access?.known ? access.address(lane) : undefined;
    if (access) {
      const state = address === undefined ? undefined : readMbarrier(this.shared, address);
      const word = inputs[0] && warp.operand(inputs[0]).at(lane);
      if (!state || word === undefined || word >>> 31 !== state.parity) return undefined;
    }
    setAll(warp, outputs.slice(0, 1), Value.of(0, OPAQUE));
    this.first ??= { step, address };
    this.isRepeated ||= polled.includes(step.pc);
    return [{ pc: way.pc, warp, polled: [...new Set([...polled, step.pc])], steps: 0 }];
  }

  private control(onward: Way, step: Step): Way[] | undefined {
    const { warp } = onward;
    const { name, guard, inputs, modifiers } = step.instruction;
    if (/^(BSSY|BSYNC|BREAK|WARPSYNC)$/.test(name)) return [onward];
    const trial = warp.copy();
    let isUndecided = false;
    const [path] = executeControl(trial, step, warp.live, () => {
      isUndecided = true;
      return undefined;
    });
    const isPredicate = (input: Operand) => input.kind === "register" && isPredicateSlot(input.slot);
    const unknown = [guard, ...inputs.filter(isPredicate)]
      .map((input) => warp.operand(input))
      .filter(({ known }) => !known);
    const doubt = isUndecided ? (onward.doubt ?? 0) | (taintOf(unknown) || UNKNOWN.memory) : onward.doubt;
    this.hadEarlyDoubt ||= isUndecided && onward.polled.length === 0;
    const stays = isUndecided || path?.pc === onward.pc ? [{ ...onward, doubt }] : [];
    if (!isUndecided && path?.pc === onward.pc && name !== "CALL") return stays;
    // A watchdog counts or reads a clock, and then traps, prints or returns.
    if (name === "BPT" || name === "EXIT" || (name === "CALL" && modifiers.includes("ABS")))
      return doubt && !(doubt & UNKNOWN.memory) ? (isUndecided ? stays : []) : undefined;
    const pc = isUndecided ? (name === "BRA" ? targetOf(step) : undefined) : path?.pc;
    return pc === undefined ? undefined : [...this.joined({ ...onward, pc, doubt, warp: trial }), ...stays];
  }

  /** Nothing, if a way that covers this one has been there. */
  private joined(way: Way): Way[] {
    const key = `${way.pc} ${way.doubt} ${way.polled}`;
    const earlier = this.seen.get(key);
    if (earlier && !earlier.widen(way.warp)) return [];
    if (!earlier) this.seen.set(key, way.warp);
    return [{ ...way, warp: (earlier ?? way.warp).copy() }];
  }
}

function setAll(warp: Warp, outputs: { slot: number }[], value: Value): void {
  for (const { slot } of outputs) warp.write(slot, value, warp.live);
}

/**
 * The wait that the warp cannot get past until another warp or a copy acts. `like` is that of the same warp of another
 * block, at the same PC: if this one fails there too, the loop around it is not proven again.
 */
export function pollOf(warp: StoppedWarp, pc: number, shared: Buffer, like?: Poll): Poll | undefined {
  const explorer = new Explorer(pc, shared);
  if (!explorer.onlyPolls(warp.copy(), like?.step) || !explorer.first) return undefined;
  return { ...explorer.first, isLooping: explorer.first.step === like?.step ? like.isLooping : explorer.isBack };
}
