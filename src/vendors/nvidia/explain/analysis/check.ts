/** For an assert or a trap: the element and the bound that sent a thread there. */

import { floatOf } from "../../isa/emulator/float.js";
import {
  ancestorsOf,
  type Computed,
  copiedFrom,
  isPredicateInput,
  keyOf,
  originalOf,
  wordOf,
} from "../../isa/emulator/history.js";
import type { Leap } from "../../isa/emulator/loops.js";
import { evaluateLane } from "../../isa/emulator/operation.js";
import { type Cell, firstLane, hasLane, TAINT, Value } from "../../isa/emulator/value.js";
import type { Condition, Path, Warp } from "../../isa/emulator/warp.js";
import { hasPairs, INSTRUCTION_BYTES } from "../../isa/instruction.js";
import { type Attempt, attempts } from "./attempts.js";
import { elementsAmong } from "./blame.js";
import { type Case, RUNNING_SHARE } from "./case.js";
import { elementOf } from "./element.js";
import { roundsToCore } from "./leaps.js";
import { joined, parameterOf } from "./pointer.js";
import { agrees, learnFromCore, type Stop, stopsOf } from "./registers.js";
import { warpIndex } from "./resident.js";
import type { FailedCheck, WarpState } from "./site.js";

const MAX_COMPARISONS = 4000;

const OPPOSITE = { "<": ">=", "<=": ">", ">": "<=", ">=": "<", "==": "!=", "!=": "==" } as const;
const MIRRORED = { "<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "==", "!=": "!=" } as const;
const RELATIONS: Record<string, keyof typeof OPPOSITE> = { LT: "<", LE: "<=", GT: ">", GE: ">=", EQ: "==", NE: "!=" };

const computedOf = ({ value: { origin } }: Cell): Computed | undefined =>
  origin.kind === "computed" ? origin : undefined;
const inputCell = ({ inputs }: Computed, at: number, lane: number): Cell => ({
  value: inputs[at] ?? Value.unknown(),
  lane,
});

/** A comparison's result before it is combined with another predicate. */
function bareResult(compare: Computed, lane: number): number | undefined {
  const { step, inputs } = compare;
  const neutral = Number(step.instruction.modifiers.includes("AND")) ^ ((step.inverted >> 2) & 1);
  return evaluateLane(step, inputs.with(2, Value.of(neutral)), lane)?.[0];
}

/** The inputs of a predicate's instruction that made it what it is: those that alone could change it, or else all. */
function decisiveInputs(origin: Computed, cell: Cell): Cell[] {
  const all = origin.inputs.map((_, at) => at).filter((at) => origin.inputs[at]?.origin.kind !== "literal");
  const matters = (at: number): boolean => {
    const flipped = origin.inputs.with(at, Value.of((origin.inputs[at]?.word(cell.lane) ?? 0) ^ 1));
    return evaluateLane(origin.step, flipped, cell.lane)?.[origin.output] !== wordOf(cell);
  };
  const decisive = all.filter((at) => isPredicateInput(origin, at) && matters(at));
  return (decisive.length > 0 ? decisive : all).map((at) => inputCell(origin, at, cell.lane));
}

/** The comparisons that made a predicate what it is, nearest first. */
function comparisonsBehind(predicates: Cell[]): Cell[] {
  const [found, pending] = [[] as Cell[], [...predicates]];
  const seen = new Set<number>();
  for (const next of pending) {
    if (pending.length > MAX_COMPARISONS) break;
    if (seen.has(keyOf(next))) continue;
    seen.add(keyOf(next));
    const cell = originalOf(next);
    const origin = computedOf(cell);
    // A truth value kept in a register is a select between two literals.
    const select = cell.value.origin.kind === "literal" ? selectBehind(next) : undefined;
    if (select) pending.push(select);
    if (!origin) continue;
    const { name, modifiers } = origin.step.instruction;
    if (!name.endsWith("SETP")) {
      pending.push(...decisiveInputs(origin, cell));
      continue;
    }
    const dominant = Number(modifiers.includes("OR"));
    const other = inputCell(origin, 2, cell.lane);
    const [own, given] = [
      (bareResult(origin, cell.lane) ?? 0) ^ origin.output,
      (wordOf(other) ?? 0) ^ ((origin.step.inverted >> 2) & 1),
    ];
    if (own === dominant || given !== dominant) {
      found.push(cell);
      pending.push(inputCell(origin, 0, cell.lane), inputCell(origin, 1, cell.lane));
    }
    if (given === dominant || own !== dominant) pending.push(other);
  }
  return found;
}

function selectBehind(cell: Cell): Cell | undefined {
  for (let next: Cell | undefined = cell; next; next = copiedFrom(next)) {
    const origin = computedOf(next);
    if (origin?.step.instruction.name === "SEL") return inputCell(origin, 2, next.lane);
  }
  return undefined;
}

/** The two sides of a comparison, each as a low word and perhaps a high one. */
function sidesOf(compare: Computed, lane: number): Cell[][] {
  if (hasPairs(compare.step.instruction))
    return [0, 1].map((at) => [at, at + 3].map((half) => originalOf(inputCell(compare, half, lane))));
  const lower = compare.step.instruction.modifiers.includes("EX")
    ? computedOf(originalOf(inputCell(compare, 3, lane)))
    : undefined;
  return [0, 1].map((at) => [...(lower ? [lower] : []), compare].map((half) => originalOf(inputCell(half, at, lane))));
}

function numberOf([low, high]: Cell[], isFloat: boolean): string | undefined {
  const word = low && wordOf(low);
  if (!low || word === undefined) return undefined;
  const wide = high && joined(low, high);
  return String(isFloat ? Number(floatOf(word).toPrecision(7)) : wide === undefined ? word : BigInt.asIntN(64, wide));
}

function checkOf(given: Case, cell: Cell): FailedCheck | undefined {
  const compare = computedOf(cell);
  if (!compare) return undefined;
  const { name, modifiers, inputs } = compare.step.instruction;
  if (name === "DSETP") return undefined;
  const [sides, float] = [sidesOf(compare, cell.lane), name === "FSETP"];
  const direct = sides.map(
    ([low, high]) => low && elementOf(given, low, { wide: high?.value.origin.kind === "loaded", float }),
  );
  const at = direct.findIndex(Boolean);
  const [element, other] = [direct[at], sides[1 - at]];
  if (!element || !other?.[0]) {
    const [found, rival] = elementsAmong({ given }, ancestorsOf(sides.flat()));
    return found && !rival ? { element: found.element } : undefined;
  }
  const tested = RELATIONS[modifiers[0]?.slice(0, 2) ?? ""];
  if (!tested || inputs[at]?.absolute || inputs[at]?.negate) return { element };
  const needed = bareResult(compare, cell.lane) ? OPPOSITE[tested] : tested;
  const [relation, bound] = [at === 0 ? needed : MIRRORED[needed], numberOf(other, float)];
  // Compilers test both ends of a range with one unsigned comparison.
  if (/U(32|64)/.test(modifiers.join()) && element.value.startsWith("-") && relation.startsWith("<"))
    return { element, relation: ">=", bound: "0" };
  if (bound === undefined) return { element };
  if (!float && relation === ">" && bound === "-1") return { element, relation: ">=", bound: "0" };
  return { element, relation, bound, boundArgument: parameterOf(given, other[0])?.argument };
}

function lastConditions(warp: Warp, own: Condition, lane: number): Condition[] {
  if (own.value.origin.kind !== "literal") return [own];
  let decision = warp.decisions;
  // A debug build branches on a flag that an earlier branch set, and calls a function that first tests its stack.
  const isFormality = ({ value }: Condition): boolean =>
    ancestorsOf(comparisonsBehind([{ value, lane }])).every(
      ({ value }) => /literal|computed/.test(value.origin.kind) || value.taint === TAINT.assumed,
    );
  while (decision && (!hasLane(decision.lanes, lane) || decision.conditions.every(isFormality)))
    decision = decision.previous;
  const conditions = decision?.conditions ?? [];
  // A branch that was not taken owes that to the conditions that failed.
  const failed = conditions.filter(({ value, wanted }) => hasLane(value.lanesWhere(!wanted), lane));
  return failed.length > 0 ? failed : conditions;
}

/** Re-executes the warp up to the call or trap at `pc`, and gives the predicates that brought a stopped lane there. */
function predicatesAt(given: Case, pc: number, stop: Stop, { alone, hurries }: Attempt) {
  const [{ entry }, index, step] = [given, warpIndex(given, stop.state), given.program.at(pc)];
  if (entry === undefined || !step) return { predicates: [] };
  let predicates: Cell[] = [];
  const atGoal = (warp: Warp, path: Path): boolean => {
    const own = warp.condition(step.instruction.guard);
    const lanes = path.lanes & stop.lanes & ~own.value.lanesWhere(!own.wanted);
    if (warp.index !== index || !hasLane(lanes, firstLane(stop.lanes))) return false;
    const values = lastConditions(warp, own, firstLane(lanes)).map(({ value }) => value);
    // The call of an assert leaves no register as it was. What confirms the run is that it brings the same lane here.
    if (step.instruction.name !== "CALL") {
      const taint = values.reduce((all, value) => all | value.taint, 0);
      if (!agrees(warp.registers, stop, lanes, taint)) return false;
      learnFromCore(warp, stop, lanes, values);
    }
    if (values.some((value) => value.at(firstLane(lanes)) === undefined)) return false;
    predicates = values.map((value) => ({ value, lane: firstLane(lanes) }));
    return true;
  };
  const only = alone ? index : undefined;
  const watcher = { atGoal, mayLeap: hurries ? (leap: Leap) => roundsToCore(stop, leap) : undefined };
  const isLate = given.deadline(RUNNING_SHARE);
  const { warps } = given.machine(pc).run({ entry, block: stop.state.block, only, isLate, watcher });
  return { predicates, hurried: warps[0]?.block.hurried };
}

export function failedCheck(given: Case, state: WarpState): FailedCheck | undefined {
  const [stop] = stopsOf(state).filter(({ pc }) => pc === given.pc);
  const pc = [given.pc - INSTRUCTION_BYTES, given.pc].find((at) =>
    /^(CALL|BPT)$/.test(given.program.at(at)?.instruction.name ?? ""),
  );
  if (!stop || pc === undefined) return undefined;
  for (const { predicates } of attempts(given, (attempt) => predicatesAt(given, pc, stop, attempt))) {
    const checks = comparisonsBehind(predicates).flatMap((cell) => checkOf(given, cell) ?? []);
    // A test for a special value, such as an index to ignore, only lets the thread on to the range test.
    const check = checks.find(({ relation }) => relation && relation !== "==" && relation !== "!=") ?? checks[0];
    if (check) return check;
  }
  return undefined;
}
