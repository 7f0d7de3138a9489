/** Finds a loop's induction variables from two iterations, and proves for how many more they stay linear. */
import { type Instruction, isFixedSlot, isPredicateSlot, type Operand } from "../instruction.js";
import type { Step } from "./operation.js";
import { lanesOf, type MemoryAccess, type Value } from "./value.js";
import type { Registers } from "./warp.js";

/** How a value changes between iterations: not at all, by a fixed amount, or otherwise. Of two, the greater wins. */
export const Evolution = { invariant: 0, linear: 1, irregular: 2 } as const;

export interface Executed {
  step: Step;
  /** The lanes that reached it. `lanes` are those that its guard may have let through. */
  reached: number;
  lanes: number;
  inputs: Value[];
  access?: MemoryAccess;
  /** The registers that became unknown because this branch's body was skipped. */
  forgotten?: Set<number>;
}

export interface Iteration {
  /** The registers at its start. */
  registers: Registers;
  trace: Executed[];
}

export interface Induction {
  /** By slot: the evolution of each register that the loop writes. */
  evolutions: Map<number, number>;
  /** The latest iteration's accesses, each with its counterpart in the one before and its address's evolution. */
  accesses: { access: MemoryAccess; before: MemoryAccess; evolution: number }[];
  /** For this many more iterations no comparison changes and nothing wraps. */
  iterations: number;
}

const HALF_WORD = 2 ** 31;

export const slopeOf = (now: Value, before: Value, lane: number): number => (now.word(lane) - before.word(lane)) | 0;

/** How many steps of `slope` stay short of a mark that is `distance` away. */
export function iterationsBefore(distance: number, slope: number): number {
  return slope === 0 || distance / slope < 0 ? Number.POSITIVE_INFINITY : Math.floor(distance / slope);
}

function iterationsToWrap(word: number, slope: number): number {
  const within = word & (HALF_WORD - 1);
  return iterationsBefore(slope > 0 ? HALF_WORD - within : -within, slope);
}

const isComparison = ({ name }: Instruction): boolean => /^(ISETP|V?IMNMX)$/.test(name);

function isLinear(instruction: Instruction, [a = 0, b = 0]: number[]): boolean {
  const { name, modifiers, inputs } = instruction;
  // Taking a high word alone divides by 2^32. In a 64-bit sum, the high word is constant until the low one wraps.
  const divides = modifiers.includes("HI") && !modifiers.includes("X") && !modifiers.includes("U64");
  if (name === "SHF") {
    const extendsSign = modifiers.includes("S32") && inputs[1]?.kind === "immediate" && inputs[1].value === 31;
    return b === Evolution.invariant && (modifiers.includes("L") ? !divides : extendsSign);
  }
  if (name === "IMAD") return !divides && (a === Evolution.invariant || b === Evolution.invariant);
  return isComparison(instruction) || (!divides && /^(IADD3?|VIADD|LEA|MOV|SEL|R2UR)$/.test(name));
}

/** For how many iterations an instruction stays linear: until an input wraps, or two compared values meet. */
function iterationsLeft(now: Executed, before: Executed, evolutions: number[]): number {
  const { instruction } = now.step;
  let iterations = Number.POSITIVE_INFINITY;
  for (const lane of lanesOf(now.lanes)) {
    const slopes = now.inputs.map((input, at) =>
      evolutions[at] === Evolution.linear ? slopeOf(input, before.inputs[at] ?? input, lane) : 0,
    );
    const words = now.inputs.map((input) => input.word(lane));
    const [[a = 0, b = 0, c = 0], [slopeA = 0, slopeB = 0, slopeC = 0]] = [words, slopes];
    const limits = slopes.map((slope, at) => iterationsToWrap(words[at] ?? 0, slope));
    if (isComparison(instruction))
      limits.push(
        iterationsBefore((b - a) | 0, slopeA - slopeB),
        iterationsBefore((b >>> 0) - (a >>> 0), slopeA - slopeB),
      );
    if (instruction.modifiers.includes("WIDE"))
      limits.push(iterationsToWrap(Math.imul(a, b) + c, slopeA * b + slopeB * a + slopeC));
    iterations = Math.min(iterations, ...limits);
  }
  return iterations;
}

function resultEvolution({ step: { instruction }, access }: Executed, inputs: number[], address: number): number {
  if (instruction.mbarrier === "wait") return Evolution.invariant;
  if (access) {
    const isFixed = access.use.kind === "read" && /global|constant/.test(access.operand.space);
    return isFixed && address === Evolution.invariant ? Evolution.invariant : Evolution.irregular;
  }
  if (instruction.unit === "opaque" || instruction.name === "B2R") return Evolution.irregular;
  const worst = Math.max(Evolution.invariant, ...inputs);
  return worst === Evolution.linear && !isLinear(instruction, inputs) ? Evolution.irregular : worst;
}

/** Records the evolution of an instruction's outputs. Lanes that it did not write keep their old one. */
function noteOutputs(evolutions: Map<number, number>, now: Executed, result: number, lanes: number): void {
  for (const { slot } of now.step.instruction.outputs) {
    if (isFixedSlot(slot)) continue;
    const own = result === Evolution.linear && isPredicateSlot(slot) ? Evolution.invariant : result;
    evolutions.set(slot, now.lanes === lanes ? own : Math.max(own, evolutions.get(slot) ?? Evolution.invariant));
  }
}

/** Propagates evolutions through one iteration. Undefined if the next iteration may take another path. */
function follow(start: Map<number, number>, earlier: Iteration, later: Iteration, lanes: number) {
  const evolutions = new Map(start);
  const accesses: Induction["accesses"] = [];
  const linear: Parameters<typeof iterationsLeft>[] = [];
  const evolutionOf = (operand?: Operand): number =>
    (operand?.kind === "register" && evolutions.get(operand.slot)) || Evolution.invariant;
  for (const [at, now] of later.trace.entries()) {
    const before = earlier.trace[at] as Executed;
    const { guard, memory, unit } = now.step.instruction;
    const inputs = now.step.instruction.inputs.map(evolutionOf);
    const condition = Math.max(evolutionOf(guard), evolutionOf(memory?.enable));
    const addressParts = memory ? [...memory.address.base, ...memory.address.uniform] : [];
    const address = Math.max(Evolution.invariant, ...addressParts.map(evolutionOf));
    const isControl = unit === "control";
    if (isControl && !now.forgotten && Math.max(condition, ...inputs) !== Evolution.invariant) return undefined;
    for (const slot of now.forgotten ?? []) if (!isFixedSlot(slot)) evolutions.set(slot, Evolution.irregular);
    if (isControl) continue;
    if (now.access && before.access) accesses.push({ access: now.access, before: before.access, evolution: address });
    const result = Math.max(condition, resultEvolution(now, inputs, address));
    if (result === Evolution.linear) linear.push([now, before, inputs]);
    const neverRuns = now.lanes === 0 && condition === Evolution.invariant;
    if (!neverRuns) noteOutputs(evolutions, now, result, lanes);
  }
  return { evolutions, accesses, linear };
}

/** Guesses a register's evolution from its values at the starts of three iterations. */
function apparentEvolution(slot: number, [first, second, third]: Registers, lanes: number): number {
  if (!first || !second || !third || (lanes & ~(first.known & second.known & third.known)) !== 0)
    return Evolution.irregular;
  const members = lanesOf(lanes);
  if (members.some((lane) => slopeOf(third, second, lane) !== slopeOf(second, first, lane))) return Evolution.irregular;
  if (members.every((lane) => slopeOf(third, second, lane) === 0)) return Evolution.invariant;
  return isPredicateSlot(slot) ? Evolution.irregular : Evolution.linear;
}

/** Guesses each evolution, then weakens the guesses until one iteration bears them out. `registers` follow `later`. */
export function inductionOf(
  earlier: Iteration,
  later: Iteration,
  registers: Registers,
  lanes: number,
): Induction | undefined {
  const isRepeat = ({ step, reached }: Executed, at: number): boolean =>
    step === earlier.trace[at]?.step && reached === earlier.trace[at].reached && (reached & ~lanes) === 0;
  if (later.trace.length !== earlier.trace.length || !later.trace.every(isRepeat)) return undefined;

  const start = new Map<number, number>();
  for (const { step, forgotten = [] } of later.trace) {
    for (const slot of [...step.instruction.outputs.map((output) => output.slot), ...forgotten]) {
      if (isFixedSlot(slot) || start.has(slot)) continue;
      const values = [earlier.registers[slot], later.registers[slot], registers[slot]];
      start.set(slot, apparentEvolution(slot, values, lanes));
    }
  }
  for (;;) {
    const induction = follow(start, earlier, later, lanes);
    if (!induction) return undefined;
    const refuted = [...induction.evolutions].filter(([slot, evolution]) => evolution > (start.get(slot) ?? 0));
    if (refuted.length === 0) {
      const iterations = Math.min(...induction.linear.map((instruction) => iterationsLeft(...instruction)));
      return { evolutions: start, accesses: induction.accesses, iterations };
    }
    for (const [slot, evolution] of refuted) start.set(slot, evolution);
  }
}
