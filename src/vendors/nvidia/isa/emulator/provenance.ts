/** Walks the provenance graph, from a lane's word back to what it was made from. */
import { hasPairs, isPredicateSlot } from "../instruction.js";
import { evaluateLane } from "./evaluate.js";
import { loadedWord } from "./load-store.js";
import { hasLane, inLane, type LaneValue, type Origin, Value } from "./value.js";

const ZERO = Value.of(0);
const MAX_ANCESTORS = 200_000;

export type Computed = Extract<Origin, { kind: "computed" }>;
export type Loaded = Extract<Origin, { kind: "loaded" }>;

export const keyOf = ({ value, lane }: LaneValue): number => value.serial * 32 + (value.uniform ? 0 : lane);
export const wordOf = ({ value, lane }: LaneValue): number | undefined => value.at(lane);

const isLiteral = (value: Value | undefined, word: number): boolean =>
  value?.origin.kind === "literal" && value.word(0) === word;

/** The input that an instruction passed on unchanged in this lane. */
function passedOn({ step, inputs, output }: Computed, { value, lane }: LaneValue): Value | undefined {
  const { name, modifiers, inputs: operands } = step.instruction;
  const [a, b] = output === 1 && name === "MOV" ? inputs.slice(1) : inputs.slice(output === 1 ? 3 : 0);
  const c = inputs[2];
  const isPlain = output === 0 && !modifiers.some((modifier) => /^(X|WIDE|HI|64)$/.test(modifier));
  const unchanged = (at: number): Value | undefined => (isPlain && !operands[at]?.negate ? inputs[at] : undefined);
  switch (name) {
    case "MOV":
    case "HFMA2":
    case "S2R":
    case "S2UR":
      return a;
    case "CS2R":
      return inputs[0];
    case "SEL": {
      const chooser = c?.at(lane);
      return chooser === undefined ? undefined : chooser ^ (step.inverted >> 2) ? a : b;
    }
    case "IMNMX":
    case "VIMNMX":
      return hasLane(value.known, lane) ? [a, b].find((input) => input?.at(lane) === value.word(lane)) : undefined;
    case "IMAD":
      return isLiteral(a, 0) || isLiteral(b, 0) ? unchanged(2) : undefined;
    case "IADD3":
      return isLiteral(c, 0) && isLiteral(b, 0) ? unchanged(0) : undefined;
    default:
      return undefined;
  }
}

/** The word that this one is a plain copy of, by a move, a select, a shuffle, or shared or local memory. */
export function copiedFrom(laneValue: LaneValue): LaneValue | undefined {
  const { value, lane } = laneValue;
  const { origin } = value;
  if (origin.kind === "moved") return origin.from[lane];
  if (origin.kind === "merged") return { value: hasLane(origin.lanes, lane) ? origin.fresh : origin.stale, lane };
  const input = origin.kind === "computed" ? passedOn(origin, laneValue) : undefined;
  return input && { value: input, lane };
}

/** Where a word was first made, before any copies. */
export function originalOf(laneValue: LaneValue): LaneValue {
  let original = laneValue;
  for (let earlier = copiedFrom(laneValue); earlier; earlier = copiedFrom(earlier)) original = earlier;
  return original;
}

export function isPredicateInput({ step }: Computed, at: number): boolean {
  const operand = step.instruction.inputs[at];
  return operand ? operand.kind === "register" && isPredicateSlot(operand.slot) : at === 2;
}

/** The numbers that a word was computed from. Carries, predicates and a load's address are left out. */
export function operandsOf({ value: { origin }, lane }: LaneValue): LaneValue[] {
  if (origin.kind !== "computed") return [];
  const { instruction } = origin.step;
  const isOtherHalf = (at: number): boolean =>
    hasPairs(instruction) && instruction.name !== "ISETP"
      ? Number(instruction.inputs[at]?.continues === true) !== origin.output
      : instruction.modifiers.includes("WIDE") && at === 3 - origin.output;
  return origin.inputs.flatMap((value, at) =>
    isPredicateInput(origin, at) || isOtherHalf(at) ? [] : [{ value, lane }],
  );
}

/** Like `operandsOf`, but a loaded word leads on to its address. */
export function sourcesOf(laneValue: LaneValue): LaneValue[] {
  const { origin } = laneValue.value;
  return origin.kind === "loaded" ? inLane(origin.access.parts, laneValue.lane) : operandsOf(laneValue);
}

/** All that `laneValues` were made from, and they themselves, oldest first. Copies are left out. */
export function ancestorsOf(laneValues: LaneValue[], parentsOf = operandsOf): LaneValue[] {
  const found = new Map<number, LaneValue>();
  const pending = [...laneValues];
  for (let next = pending.pop(); next && found.size < MAX_ANCESTORS; next = pending.pop()) {
    const original = originalOf(next);
    if (found.has(keyOf(original))) continue;
    found.set(keyOf(original), original);
    pending.push(...parentsOf(original));
  }
  return [...found.values()].sort((a, b) => a.value.serial - b.value.serial);
}

/** The one unknown term of a sum, and what it must be for the sum to be `word`. */
function missingTerm({ value: { origin }, lane }: LaneValue, word: number): [LaneValue, number] | undefined {
  if (origin.kind !== "computed" || origin.output !== 0) return undefined;
  const { step, inputs } = origin;
  const at = inputs.findIndex((input) => !hasLane(input.known, lane));
  const isTerm = /^(IADD3|VIADD)$/.test(step.instruction.name) && !hasPairs(step.instruction);
  const value = inputs[at];
  if (!isTerm || !value || isPredicateInput(origin, at) || step.instruction.inputs[at]?.negate) return undefined;
  const rest = evaluateLane(step, inputs.with(at, ZERO), lane)?.[0];
  return rest === undefined ? undefined : [{ value, lane }, word - rest];
}

/** Makes a word known, and with it what it was copied from, and the only unknown term of a sum that made it. */
export function learn(laneValue: LaneValue, word: number): void {
  for (let next: [LaneValue, number] | undefined = [laneValue, word]; next && wordOf(next[0]) === undefined; ) {
    const [current, known]: [LaneValue, number] = next;
    current.value.learn(current.lane, known);
    const earlier = copiedFrom(current);
    next = earlier ? [earlier, known] : missingTerm(current, known);
  }
}

/** The inputs of the instruction that computed a word, or the word that it is a copy of. */
export function inputsOf(laneValue: LaneValue): LaneValue[] {
  const { origin } = laneValue.value;
  if (origin.kind === "computed") return inLane(origin.inputs, laneValue.lane);
  const earlier = copiedFrom(laneValue);
  return earlier ? [earlier] : [];
}

/** `laneValues` and what `parentsOf` leads to, oldest first. It takes the nearest ones, and stops once past `limit`. */
export function closureOf(laneValues: LaneValue[], parentsOf: typeof inputsOf, limit: number): LaneValue[] {
  const found = new Map(laneValues.map((laneValue) => [keyOf(laneValue), laneValue]));
  for (const laneValue of found.values()) {
    if (found.size > limit) break;
    for (const parent of parentsOf(laneValue)) found.set(keyOf(parent), parent);
  }
  return [...found.values()].sort((a, b) => a.value.serial - b.value.serial);
}

function workOut(laneValue: LaneValue): number | undefined {
  const { value, lane } = laneValue;
  const { origin } = value;
  if (origin.kind === "computed") return evaluateLane(origin.step, origin.inputs, lane)?.[origin.output];
  if (origin.kind === "loaded") {
    return hasLane(origin.access.known, lane) ? loadedWord(origin.access, origin.word, lane) : undefined;
  }
  const earlier = copiedFrom(laneValue);
  return earlier && wordOf(earlier);
}

/** After `learn`: computes the unknown words behind `laneValues` that now can be, among the nearest `limit`. */
export function refresh(laneValues: LaneValue[], limit: number): void {
  const parentsOf = (each: LaneValue): LaneValue[] =>
    (each.value.origin.kind === "loaded" ? sourcesOf(each) : inputsOf(each)).filter(({ value }) => !value.uniform);
  for (const laneValue of closureOf(laneValues, parentsOf, limit)) {
    const word = wordOf(laneValue) ?? workOut(laneValue);
    if (word !== undefined) laneValue.value.learn(laneValue.lane, word);
  }
}
