/** Walks from a word back to what it was made from. */
import { hasPairs, isPredicateSlot } from "../instruction.js";
import { loadedWord } from "./access.js";
import { evaluateLane } from "./operation.js";
import { type Cell, hasLane, type Origin, Value } from "./value.js";

const ZERO = Value.of(0);
const MAX_ANCESTORS = 200_000;

export type Computed = Extract<Origin, { kind: "computed" }>;
export type Loaded = Extract<Origin, { kind: "loaded" }>;

export const keyOf = ({ value, lane }: Cell): number => value.serial * 32 + (value.uniform ? 0 : lane);
export const wordOf = ({ value, lane }: Cell): number | undefined => value.at(lane);

const isLiteral = (value: Value | undefined, word: number): boolean =>
  value?.origin.kind === "literal" && value.word(0) === word;

/** The input that an instruction passed on unchanged in this lane. */
function passedOn({ step, inputs, output }: Computed, { value, lane }: Cell): Value | undefined {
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

/** The word that this one is a mere copy of. */
export function copiedFrom(cell: Cell): Cell | undefined {
  const { value, lane } = cell;
  const { origin } = value;
  if (origin.kind === "moved") return origin.from[lane];
  if (origin.kind === "merged") return { value: hasLane(origin.lanes, lane) ? origin.fresh : origin.stale, lane };
  const input = origin.kind === "computed" ? passedOn(origin, cell) : undefined;
  return input && { value: input, lane };
}

/** Where a word was first made, before any copies. */
export function originalOf(cell: Cell): Cell {
  let original = cell;
  for (let earlier = copiedFrom(cell); earlier; earlier = copiedFrom(earlier)) original = earlier;
  return original;
}

export function isPredicateInput({ step }: Computed, at: number): boolean {
  const operand = step.instruction.inputs[at];
  return operand ? operand.kind === "register" && isPredicateSlot(operand.slot) : at === 2;
}

/** The words that an original was computed from. Carries and conditions are not among them, nor is a load's address. */
export function operandsOf({ value: { origin }, lane }: Cell): Cell[] {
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

/** The same, and for a loaded word, its address. */
export function sourcesOf(cell: Cell): Cell[] {
  const { origin } = cell.value;
  return origin.kind === "loaded" ? origin.touch.parts.map((value) => ({ value, lane: cell.lane })) : operandsOf(cell);
}

/** The originals that `cells` come from, oldest first. */
export function ancestorsOf(cells: Cell[], parentsOf = operandsOf): Cell[] {
  const found = new Map<number, Cell>();
  const pending = [...cells];
  for (let next = pending.pop(); next && found.size < MAX_ANCESTORS; next = pending.pop()) {
    const original = originalOf(next);
    if (found.has(keyOf(original))) continue;
    found.set(keyOf(original), original);
    pending.push(...parentsOf(original));
  }
  return [...found.values()].sort((a, b) => a.value.serial - b.value.serial);
}

/** The one unknown term of a sum, and what it must be for the sum to be `word`. */
function missingTerm({ value: { origin }, lane }: Cell, word: number): [Cell, number] | undefined {
  if (origin.kind !== "computed" || origin.output !== 0) return undefined;
  const { step, inputs } = origin;
  const at = inputs.findIndex((input) => !hasLane(input.known, lane));
  const isTerm = /^(IADD3|VIADD)$/.test(step.instruction.name) && !hasPairs(step.instruction);
  const value = inputs[at];
  if (!isTerm || !value || isPredicateInput(origin, at) || step.instruction.inputs[at]?.negate) return undefined;
  const rest = evaluateLane(step, inputs.with(at, ZERO), lane)?.[0];
  return rest === undefined ? undefined : [{ value, lane }, word - rest];
}

/** Fills in a word that the core holds, in its copies, in its original, and in a term that it gives away. */
export function learn(cell: Cell, word: number): void {
  for (let next: [Cell, number] | undefined = [cell, word]; next && wordOf(next[0]) === undefined; ) {
    const [current, known]: [Cell, number] = next;
    current.value.learn(current.lane, known);
    const earlier = copiedFrom(current);
    next = earlier ? [earlier, known] : missingTerm(current, known);
  }
}

/** Every word that working this one out again would read. */
function dependenciesOf(cell: Cell): Cell[] {
  const { value, lane } = cell;
  const { origin } = value;
  if (origin.kind === "computed") return origin.inputs.map((input) => ({ value: input, lane }));
  if (origin.kind === "loaded") return origin.touch.parts.map((part) => ({ value: part, lane }));
  const earlier = copiedFrom(cell);
  return earlier ? [earlier] : [];
}

function workOut(cell: Cell): number | undefined {
  const { value, lane } = cell;
  const { origin } = value;
  if (origin.kind === "computed") return evaluateLane(origin.step, origin.inputs, lane)?.[origin.output];
  if (origin.kind === "loaded") {
    return hasLane(origin.touch.known, lane) ? loadedWord(origin.touch, origin.word, lane) : undefined;
  }
  const earlier = copiedFrom(cell);
  return earlier && wordOf(earlier);
}

/** After words were learnt: works out those behind `cells` that now can be. It looks at the nearest `limit` of them. */
export function refresh(cells: Cell[], limit: number): void {
  const found = new Map(cells.map((cell) => [keyOf(cell), cell]));
  for (const cell of found.values()) {
    if (found.size > limit) break;
    for (const earlier of dependenciesOf(cell)) if (!earlier.value.uniform) found.set(keyOf(earlier), earlier);
  }
  const unknown = [...found.values()].filter((cell) => wordOf(cell) === undefined);
  for (const cell of unknown.sort((a, b) => a.value.serial - b.value.serial)) {
    const word = workOut(cell);
    if (word !== undefined) cell.value.learn(cell.lane, word);
  }
}
