/** Proves from two rounds of a loop how each register goes on changing, and for how many rounds that holds. */
import { type Instruction, isFixedSlot, isPredicateSlot, type Operand } from "../instruction.js";
import type { Step } from "./program.js";
import type { Touch } from "./touch.js";
import { lanesOf, type Value } from "./value.js";

/** The same in every round; changed by the same amount in every round; or neither. */
export const Course = { steady: 0, linear: 1, wild: 2 } as const;

export interface Executed {
  step: Step;
  /** The lanes that reached it, and those that its guard may have let through. */
  reached: number;
  lanes: number;
  inputs: Value[];
  touch?: Touch;
  /** What became unknown because this branch was stepped round. */
  forgotten?: Set<number>;
}

export interface Round {
  /** The registers at its start. */
  registers: (Value | undefined)[];
  trace: Executed[];
}

export interface Trend {
  /** Of each register that the loop writes, from one round's start to the next. */
  courses: Map<number, number>;
  /** The latest round's accesses, each with the same one of the round before. */
  accesses: { touch: Touch; before: Touch; course: number }[];
  /** For this many more rounds no comparison changes and nothing wraps. */
  rounds: number;
}

interface Followed extends Omit<Trend, "rounds"> {
  /** The instructions with a linear result. */
  linear: Parameters<typeof roundsLeft>[];
}

const HALF_WORD = 2 ** 31;

export const slopeOf = (now: Value, before: Value, lane: number): number => (now.word(lane) - before.word(lane)) | 0;

/** How many steps of `slope` stay short of a mark that is `distance` away. */
export function roundsBefore(distance: number, slope: number): number {
  return slope === 0 || distance / slope < 0 ? Number.POSITIVE_INFINITY : Math.floor(distance / slope);
}

function roundsToWrap(word: number, slope: number): number {
  const within = word & (HALF_WORD - 1);
  return roundsBefore(slope > 0 ? HALF_WORD - within : -within, slope);
}

const isComparison = ({ name }: Instruction): boolean => /^(ISETP|V?IMNMX)$/.test(name);

function isLinear(instruction: Instruction, [a = 0, b = 0]: number[]): boolean {
  const { name, modifiers, inputs } = instruction;
  // A high word by itself is a division. As a part of a 64-bit sum it stands still until the low word wraps.
  const divides = modifiers.includes("HI") && !modifiers.includes("X") && !modifiers.includes("U64");
  if (name === "SHF") {
    const extendsSign = modifiers.includes("S32") && inputs[1]?.kind === "immediate" && inputs[1].value === 31;
    return b === Course.steady && (modifiers.includes("L") ? !divides : extendsSign);
  }
  if (name === "IMAD") return !divides && (a === Course.steady || b === Course.steady);
  return isComparison(instruction) || (!divides && /^(IADD3?|VIADD|LEA|MOV|SEL|R2UR)$/.test(name));
}

/** Wrapping, signed or unsigned, ends a linear course; so does the meeting of two compared values. */
function roundsLeft(now: Executed, before: Executed, courses: number[]): number {
  const { instruction } = now.step;
  let rounds = Number.POSITIVE_INFINITY;
  for (const lane of lanesOf(now.lanes)) {
    const slopes = now.inputs.map((input, at) =>
      courses[at] === Course.linear ? slopeOf(input, before.inputs[at] ?? input, lane) : 0,
    );
    const words = now.inputs.map((input) => input.word(lane));
    const [[a = 0, b = 0, c = 0], [slopeA = 0, slopeB = 0, slopeC = 0]] = [words, slopes];
    const limits = slopes.map((slope, at) => roundsToWrap(words[at] ?? 0, slope));
    if (isComparison(instruction))
      limits.push(roundsBefore((b - a) | 0, slopeA - slopeB), roundsBefore((b >>> 0) - (a >>> 0), slopeA - slopeB));
    if (instruction.modifiers.includes("WIDE"))
      limits.push(roundsToWrap(Math.imul(a, b) + c, slopeA * b + slopeB * a + slopeC));
    rounds = Math.min(rounds, ...limits);
  }
  return rounds;
}

function resultCourse({ step: { instruction }, touch }: Executed, inputs: number[], address: number): number {
  if (touch) {
    const isFixed = touch.use.kind === "read" && /global|constant/.test(touch.operand.space);
    return isFixed && address === Course.steady ? Course.steady : Course.wild;
  }
  if (instruction.unit === "opaque" || instruction.name === "B2R") return Course.wild;
  const worst = Math.max(Course.steady, ...inputs);
  return worst === Course.linear && !isLinear(instruction, inputs) ? Course.wild : worst;
}

/** Of what goes into an instruction. `condition` decides which lanes run it. */
interface Influences {
  inputs: number[];
  condition: number;
  address: number;
}

function influencesOn({ guard, inputs, memory }: Instruction, courses: Map<number, number>): Influences {
  const courseOf = (operand?: Operand): number =>
    (operand?.kind === "register" && courses.get(operand.slot)) || Course.steady;
  const addressParts = [...(memory?.address.base ?? []), ...(memory?.address.uniform ?? [])];
  return {
    inputs: inputs.map(courseOf),
    condition: Math.max(courseOf(guard), courseOf(memory?.enable)),
    address: Math.max(Course.steady, ...addressParts.map(courseOf)),
  };
}

/** Lanes that did not write keep the course that they had. */
function noteOutputs(courses: Map<number, number>, now: Executed, result: number, lanes: number): void {
  for (const { slot } of now.step.instruction.outputs) {
    if (isFixedSlot(slot)) continue;
    const own = result === Course.linear && isPredicateSlot(slot) ? Course.steady : result;
    courses.set(slot, now.lanes === lanes ? own : Math.max(own, courses.get(slot) ?? Course.steady));
  }
}

function noteForgotten(courses: Map<number, number>, { forgotten }: Executed): void {
  for (const slot of forgotten ?? []) if (!isFixedSlot(slot)) courses.set(slot, Course.wild);
}

/** Follows one round from the courses at its start. Undefined if the next round may take another way. */
function follow(start: Map<number, number>, earlier: Round, later: Round, lanes: number): Followed | undefined {
  const trend: Followed = { courses: new Map(start), accesses: [], linear: [] };
  for (const [at, now] of later.trace.entries()) {
    const before = earlier.trace[at] as Executed;
    const { inputs, condition, address } = influencesOn(now.step.instruction, trend.courses);
    const isControl = now.step.instruction.unit === "control";
    if (isControl && !now.forgotten && Math.max(condition, ...inputs) !== Course.steady) return undefined;
    noteForgotten(trend.courses, now);
    if (isControl) continue;
    if (now.touch && before.touch) trend.accesses.push({ touch: now.touch, before: before.touch, course: address });
    const result = Math.max(condition, resultCourse(now, inputs, address));
    if (result === Course.linear) trend.linear.push([now, before, inputs]);
    const neverRuns = now.lanes === 0 && condition === Course.steady;
    if (!neverRuns) noteOutputs(trend.courses, now, result, lanes);
  }
  return trend;
}

/** What three values of a register suggest. */
function apparentCourse(slot: number, [first, second, third]: (Value | undefined)[], lanes: number): number {
  if (!first || !second || !third || (lanes & ~(first.known & second.known & third.known)) !== 0) return Course.wild;
  const members = lanesOf(lanes);
  if (members.some((lane) => slopeOf(third, second, lane) !== slopeOf(second, first, lane))) return Course.wild;
  if (members.every((lane) => slopeOf(third, second, lane) === 0)) return Course.steady;
  return isPredicateSlot(slot) ? Course.wild : Course.linear;
}

/** A linear map that moved the registers by the same amount twice does so for ever. `registers` are those after `later`. */
export function trendOf(earlier: Round, later: Round, registers: Round["registers"], lanes: number): Trend | undefined {
  const isRepeat = ({ step, reached }: Executed, at: number): boolean =>
    step === earlier.trace[at]?.step && reached === earlier.trace[at].reached && (reached & ~lanes) === 0;
  if (later.trace.length !== earlier.trace.length || !later.trace.every(isRepeat)) return undefined;

  const start = new Map<number, number>();
  for (const { step, forgotten = [] } of later.trace) {
    for (const slot of [...step.instruction.outputs.map((output) => output.slot), ...forgotten]) {
      if (isFixedSlot(slot) || start.has(slot)) continue;
      start.set(slot, apparentCourse(slot, [earlier.registers[slot], later.registers[slot], registers[slot]], lanes));
    }
  }
  for (;;) {
    const trend = follow(start, earlier, later, lanes);
    if (!trend) return undefined;
    const refuted = [...trend.courses].filter(([slot, course]) => course > (start.get(slot) ?? 0));
    if (refuted.length === 0) {
      const rounds = Math.min(...trend.linear.map((instruction) => roundsLeft(...instruction)));
      return { courses: start, accesses: trend.accesses, rounds };
    }
    for (const [slot, course] of refuted) start.set(slot, course);
  }
}
