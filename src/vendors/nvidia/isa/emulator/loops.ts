/** Gets a warp through long loops, by leaping over rounds in which only counters and pointers move on. */
import { madeUpInstruction } from "../instruction.js";
import { Course, type Executed, type Round, slopeOf, type Trend, trendOf } from "./course.js";
import type { Detour } from "./flow.js";
import { INTEGER_OPERATIONS } from "./integer.js";
import { evaluate } from "./operation.js";
import type { Step } from "./program.js";
import { ALL_LANES, lanesOf, type Origin, Value } from "./value.js";
import type { Warp } from "./warp.js";

const FIRST_WATCHED_ROUND = 4;
const MAX_TRACE = 4000;
/** Rounds that are run before whatever ends a leap, so that it has a real history. */
const MARGIN = 3;
const SHORTEST_LEAP = 8;

const LEAP: Origin = { kind: "special", name: "LEAP" };
const ADDITION = madeUpInstruction("VIADD");

export interface Leap extends Trend {
  warp: Warp;
  lanes: number;
  /** The registers one round ago. */
  before: Round["registers"];
}

export class Loops {
  /** By backward branch: the rounds since the loop was entered, and the next at which to watch it. */
  private readonly counts = new Map<number, { rounds: number; watchAt: number }>();
  private watched: { pc: number; lanes: number; rounds: Round[] } | undefined;

  /** `limit` gives the most rounds that may be left out. */
  constructor(
    private readonly warp: Warp,
    private readonly limit: (leap: Leap) => number,
  ) {}

  roundsAt(pc: number): number {
    return this.counts.get(pc)?.rounds ?? 0;
  }

  /** Before each instruction. */
  note(step: Step, reached: number): Executed | undefined {
    const trace = this.watched?.rounds.at(-1)?.trace;
    if (!trace) return undefined;
    const { value, wanted } = this.warp.condition(step.instruction.guard);
    const inputs = step.instruction.inputs.map((input) => this.warp.operand(input));
    const executed = { step, reached, lanes: reached & ~value.lanesWhere(!wanted), inputs };
    if (trace.push(executed) > MAX_TRACE) this.watched = undefined;
    return executed;
  }

  skipped({ effects, leaves }: Detour): void {
    const branch = this.watched?.rounds.at(-1)?.trace.at(-1);
    if (leaves) this.watched = undefined;
    else if (branch) branch.forgotten = effects.slots;
  }

  /** After a backward branch, with the lanes that took it. */
  cameRound(step: Step, lanes: number): void {
    const { pc } = step;
    if (this.watched?.pc === pc && this.watched.lanes !== lanes) this.watched = undefined;
    if (lanes === 0) return void this.counts.delete(pc);
    const count = this.counts.get(pc) ?? { rounds: 0, watchAt: FIRST_WATCHED_ROUND };
    this.counts.set(pc, count);
    if (++count.rounds >= count.watchAt && !this.watched) {
      this.watched = { pc, lanes, rounds: [] };
      count.watchAt = 2 * count.rounds;
    }
    if (this.watched?.pc !== pc) return;
    const [earlier, later] = this.watched.rounds;
    if (!earlier || !later) return void this.watched.rounds.push({ registers: this.warp.registers.slice(), trace: [] });
    this.watched = undefined;
    if (this.leap(step, lanes, earlier, later)) this.counts.set(pc, { rounds: 0, watchAt: 2 * MARGIN });
  }

  private leap(branch: Step, lanes: number, earlier: Round, later: Round): boolean {
    const { warp } = this;
    const trend = trendOf(earlier, later, warp.registers, lanes);
    if (!trend) return false;
    const rounds = Math.min(trend.rounds, this.limit({ ...trend, warp, lanes, before: later.registers })) - MARGIN;
    if (rounds < SHORTEST_LEAP || !Number.isFinite(rounds)) return false;

    for (const [slot, course] of trend.courses) {
      const [now, before] = [warp.read(slot), later.registers[slot]];
      if (course === Course.wild) warp.write(slot, Value.unknown(), lanes);
      if (course === Course.linear && before) warp.write(slot, advanced(branch, now, before, lanes, rounds), lanes);
    }
    const writesChip = trend.accesses.some(
      ({ touch: { use } }) => use.copyTo || (use.kind !== "read" && use.address.space !== "global"),
    );
    if (writesChip || later.trace.some(({ step, forgotten }) => forgotten || step.instruction.name === "BAR")) {
      warp.block.followsShared = false;
      warp.block.shared.forget();
      for (const lane of lanesOf(lanes)) warp.local(lane).forget();
    }
    warp.guessed = true;
    warp.block.hurried = true;
    return true;
  }
}

function advanced({ pc }: Step, now: Value, before: Value, lanes: number, rounds: number): Value {
  const distanceIn = (lane: number): number => Math.imul(rounds, slopeOf(now, before, lane));
  const distance = now.uniform && before.uniform ? Value.of(distanceIn(0), LEAP) : Value.unknown(LEAP);
  for (const lane of lanesOf(lanes)) distance.learn(lane, distanceIn(lane));
  const step = { pc, instruction: ADDITION, operation: INTEGER_OPERATIONS.VIADD?.(ADDITION), inverted: 0 };
  return evaluate(step, [now, distance], ALL_LANES)[0] ?? Value.unknown();
}
