/** Loop skipping: advances a loop's induction variables by many iterations at once, and forgets what else it writes. */
import { madeUpInstruction } from "../instruction.js";
import type { BranchBody } from "./control-flow.js";
import { evaluate } from "./evaluate.js";
import { Evolution, type Executed, type Induction, type Iteration, inductionOf, slopeOf } from "./induction.js";
import { INTEGER_OPERATIONS } from "./integer.js";
import type { Step } from "./operation.js";
import { ALL_LANES, lanesOf, type Origin, Value } from "./value.js";
import type { Registers, Warp } from "./warp.js";

const FIRST_WATCHED_ITERATION = 4;
const MAX_TRACE = 4000;
/** A skip ends this many iterations early, so that the values of the last ones have their real provenance. */
const MARGIN = 3;
const SHORTEST_SKIP = 8;

const SKIPPED: Origin = { kind: "special", name: "SKIPPED" };
const ADDITION = madeUpInstruction("VIADD");

export interface LoopSkip extends Induction {
  warp: Warp;
  lanes: number;
  /** The registers one iteration ago. */
  before: Registers;
}

export class Loops {
  /** By backward branch: the iterations since the loop was entered, and the next at which to trace it. */
  private readonly counts = new Map<number, { iterations: number; watchAt: number }>();
  private watched: { pc: number; lanes: number; iterations: Iteration[] } | undefined;

  /** `limit` gives the most iterations that may be skipped. */
  constructor(
    private readonly warp: Warp,
    private readonly limit: (loopSkip: LoopSkip) => number,
  ) {}

  iterationsAt(pc: number): number {
    return this.counts.get(pc)?.iterations ?? 0;
  }

  /** Adds an instruction that is about to run to the trace, if a loop is being traced. */
  note(step: Step, reached: number): Executed | undefined {
    const trace = this.watched?.iterations.at(-1)?.trace;
    if (!trace) return undefined;
    const { value, wanted } = this.warp.condition(step.instruction.guard);
    const inputs = step.instruction.inputs.map((input) => this.warp.operand(input));
    const executed = { step, reached, lanes: reached & ~value.lanesWhere(!wanted), inputs };
    if (trace.push(executed) > MAX_TRACE) this.watched = undefined;
    return executed;
  }

  skipped({ effects, leaves }: BranchBody): void {
    const branch = this.watched?.iterations.at(-1)?.trace.at(-1);
    if (leaves) this.watched = undefined;
    else if (branch) branch.forgotten = effects.slots;
  }

  /** Counts an iteration after a backward branch that `lanes` took, and tries a skip once two are traced. */
  iterated(step: Step, lanes: number): void {
    const { pc } = step;
    if (this.watched?.pc === pc && this.watched.lanes !== lanes) this.watched = undefined;
    if (lanes === 0) return void this.counts.delete(pc);
    const count = this.counts.get(pc) ?? { iterations: 0, watchAt: FIRST_WATCHED_ITERATION };
    this.counts.set(pc, count);
    if (++count.iterations >= count.watchAt && !this.watched) {
      this.watched = { pc, lanes, iterations: [] };
      count.watchAt = 2 * count.iterations;
    }
    if (this.watched?.pc !== pc) return;
    const [earlier, later] = this.watched.iterations;
    if (!earlier || !later)
      return void this.watched.iterations.push({ registers: this.warp.registers.slice(), trace: [] });
    this.watched = undefined;
    if (this.trySkip(step, lanes, earlier, later)) this.counts.set(pc, { iterations: 0, watchAt: 2 * MARGIN });
  }

  private trySkip(branch: Step, lanes: number, earlier: Iteration, later: Iteration): boolean {
    const { warp } = this;
    const induction = inductionOf(earlier, later, warp.registers, lanes);
    if (!induction) return false;
    const iterations =
      Math.min(induction.iterations, this.limit({ ...induction, warp, lanes, before: later.registers })) - MARGIN;
    if (iterations < SHORTEST_SKIP || !Number.isFinite(iterations)) return false;

    for (const [slot, evolution] of induction.evolutions) {
      const [now, before] = [warp.read(slot), later.registers[slot]];
      if (evolution === Evolution.irregular) warp.write(slot, Value.unknown(), lanes);
      if (evolution === Evolution.linear && before)
        warp.write(slot, advanced(branch, now, before, lanes, iterations), lanes);
    }
    const writesChip = induction.accesses.some(
      ({ access: { use } }) => use.copyTo || (use.kind !== "read" && use.address.space !== "global"),
    );
    if (writesChip || later.trace.some(({ step, forgotten }) => forgotten || step.instruction.name === "BAR")) {
      warp.block.followsShared = false;
      warp.block.shared.forget();
      for (const lane of lanesOf(lanes)) warp.local(lane).forget();
    }
    warp.skippedCode = true;
    warp.block.skippedLoops = true;
    return true;
  }
}

function advanced({ pc }: Step, now: Value, before: Value, lanes: number, iterations: number): Value {
  const distanceIn = (lane: number): number => Math.imul(iterations, slopeOf(now, before, lane));
  const distance =
    now.uniform && before.uniform ? Value.of(distanceIn(0), SKIPPED) : Value.byLane(lanes, distanceIn, SKIPPED);
  const step = { pc, instruction: ADDITION, operation: INTEGER_OPERATIONS.VIADD?.(ADDITION), inverted: 0 };
  return evaluate(step, [now, distance], ALL_LANES)[0] ?? Value.unknown();
}
