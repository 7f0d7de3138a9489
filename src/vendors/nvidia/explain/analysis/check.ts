/** For an assert or a trap: the element and the bound that sent a thread there. */

import type { Test } from "../../../../model/operands.js";
import { evaluateLane } from "../../isa/emulator/evaluate.js";
import { floatOf } from "../../isa/emulator/float.js";
import type { LoopSkip } from "../../isa/emulator/loops.js";
import {
  ancestorsOf,
  type Computed,
  copiedFrom,
  isPredicateInput,
  keyOf,
  originalOf,
  wordOf,
} from "../../isa/emulator/provenance.js";
import { type Condition, firstLane, hasLane, type LaneValue, TAINT, Value } from "../../isa/emulator/value.js";
import type { Path, Warp } from "../../isa/emulator/warp.js";
import { hasPairs, INSTRUCTION_BYTES } from "../../isa/instruction.js";
import { elementsAmong } from "./blame.js";
import { scalarOf } from "./chain.js";
import type { Context } from "./context.js";
import { elementOf } from "./element.js";
import { joined } from "./pointer.js";
import { agrees, learnFromCore, type Stop, stopsOf } from "./registers.js";
import { warpIndex } from "./resident.js";
import type { LoadedElement, WarpState } from "./site.js";
import { iterationsToCore } from "./skip-limits.js";
import { type Strategy, tryStrategies } from "./strategies.js";

/** The element that sent a thread to an assert or a trap, and the test that it had to pass. */
export interface FailedCheck {
  element: LoadedElement;
  test?: Test;
}

const NOT_NEGATIVE: Test = { relation: ">=", bound: { constant: "0" } };
const MAX_COMPARISONS = 4000;

const OPPOSITE = { "<": ">=", "<=": ">", ">": "<=", ">=": "<", "==": "!=", "!=": "==" } as const;
const MIRRORED = { "<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "==", "!=": "!=" } as const;
const RELATIONS: Record<string, keyof typeof OPPOSITE> = { LT: "<", LE: "<=", GT: ">", GE: ">=", EQ: "==", NE: "!=" };

const computedOf = ({ value: { origin } }: LaneValue): Computed | undefined =>
  origin.kind === "computed" ? origin : undefined;
const inputOf = ({ inputs }: Computed, at: number, lane: number): LaneValue => ({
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
function decisiveInputs(origin: Computed, laneValue: LaneValue): LaneValue[] {
  const all = origin.inputs.map((_, at) => at).filter((at) => origin.inputs[at]?.origin.kind !== "literal");
  const matters = (at: number): boolean => {
    const flipped = origin.inputs.with(at, Value.of((origin.inputs[at]?.word(laneValue.lane) ?? 0) ^ 1));
    return evaluateLane(origin.step, flipped, laneValue.lane)?.[origin.output] !== wordOf(laneValue);
  };
  const decisive = all.filter((at) => isPredicateInput(origin, at) && matters(at));
  return (decisive.length > 0 ? decisive : all).map((at) => inputOf(origin, at, laneValue.lane));
}

/** The comparisons that made a predicate what it is, nearest first. */
function comparisonsBehind(predicates: LaneValue[]): LaneValue[] {
  const [found, pending] = [[] as LaneValue[], [...predicates]];
  const seen = new Set<number>();
  for (const next of pending) {
    if (pending.length > MAX_COMPARISONS) break;
    if (seen.has(keyOf(next))) continue;
    seen.add(keyOf(next));
    const laneValue = originalOf(next);
    const origin = computedOf(laneValue);
    // A truth value kept in a register is a select between two literals.
    const select = laneValue.value.origin.kind === "literal" ? selectBehind(next) : undefined;
    if (select) pending.push(select);
    if (!origin) continue;
    const { name, modifiers } = origin.step.instruction;
    if (!name.endsWith("SETP")) {
      pending.push(...decisiveInputs(origin, laneValue));
      continue;
    }
    const dominant = Number(modifiers.includes("OR"));
    const other = inputOf(origin, 2, laneValue.lane);
    const [own, passed] = [
      (bareResult(origin, laneValue.lane) ?? 0) ^ origin.output,
      (wordOf(other) ?? 0) ^ ((origin.step.inverted >> 2) & 1),
    ];
    if (own === dominant || passed !== dominant) {
      found.push(laneValue);
      pending.push(inputOf(origin, 0, laneValue.lane), inputOf(origin, 1, laneValue.lane));
    }
    if (passed === dominant || own !== dominant) pending.push(other);
  }
  return found;
}

function selectBehind(laneValue: LaneValue): LaneValue | undefined {
  for (let next: LaneValue | undefined = laneValue; next; next = copiedFrom(next)) {
    const origin = computedOf(next);
    if (origin?.step.instruction.name === "SEL") return inputOf(origin, 2, next.lane);
  }
  return undefined;
}

/** The two sides of a comparison, each as a low word and perhaps a high one. */
function sidesOf(compare: Computed, lane: number): LaneValue[][] {
  if (hasPairs(compare.step.instruction))
    return [0, 1].map((at) => [at, at + 3].map((half) => originalOf(inputOf(compare, half, lane))));
  const lower = compare.step.instruction.modifiers.includes("EX")
    ? computedOf(originalOf(inputOf(compare, 3, lane)))
    : undefined;
  return [0, 1].map((at) => [...(lower ? [lower] : []), compare].map((half) => originalOf(inputOf(half, at, lane))));
}

function numberOf([low, high]: LaneValue[], isFloat: boolean): string | undefined {
  const word = low && wordOf(low);
  if (!low || word === undefined) return undefined;
  const wide = high && joined(low, high);
  return String(isFloat ? Number(floatOf(word).toPrecision(7)) : wide === undefined ? word : BigInt.asIntN(64, wide));
}

function checkOf(context: Context, laneValue: LaneValue): FailedCheck | undefined {
  const compare = computedOf(laneValue);
  if (!compare) return undefined;
  const { name, modifiers, inputs } = compare.step.instruction;
  if (name === "DSETP") return undefined;
  const [sides, float] = [sidesOf(compare, laneValue.lane), name === "FSETP"];
  const direct = sides.map(
    ([low, high]) => low && elementOf(context, low, { wide: high?.value.origin.kind === "loaded", float }),
  );
  const at = direct.findIndex(Boolean);
  const [element, other] = [direct[at], sides[1 - at]];
  if (!element || !other?.[0]) {
    const [found, rival] = elementsAmong({ context }, ancestorsOf(sides.flat()));
    return found && !rival ? { element: found.element } : undefined;
  }
  const tested = RELATIONS[modifiers[0]?.slice(0, 2) ?? ""];
  if (!tested || inputs[at]?.absolute || inputs[at]?.negate) return { element };
  const needed = bareResult(compare, laneValue.lane) ? OPPOSITE[tested] : tested;
  const [relation, bound] = [at === 0 ? needed : MIRRORED[needed], numberOf(other, float)];
  // Compilers test both ends of a range with one unsigned comparison.
  if (/U(32|64)/.test(modifiers.join()) && element.value.startsWith("-") && relation.startsWith("<"))
    return { element, test: NOT_NEGATIVE };
  if (bound === undefined) return { element };
  if (!float && relation === ">" && bound === "-1") return { element, test: NOT_NEGATIVE };
  return { element, test: { relation, bound: scalarOf(context, other[0], bound) } };
}

function lastConditions(warp: Warp, own: Condition, lane: number): Condition[] {
  if (own.value.origin.kind !== "literal") return [own];
  let decision = warp.decisions;
  // A debug build branches on a flag that an earlier branch set, and calls a function that first tests its stack.
  const isDataIndependent = ({ value }: Condition): boolean =>
    ancestorsOf(comparisonsBehind([{ value, lane }])).every(
      ({ value }) => /literal|computed/.test(value.origin.kind) || value.taint === TAINT.assumed,
    );
  while (decision && (!hasLane(decision.lanes, lane) || decision.conditions.every(isDataIndependent)))
    decision = decision.previous;
  const conditions = decision?.conditions ?? [];
  // For a branch that was not taken, only the conditions that failed matter.
  const failed = conditions.filter(({ value, wanted }) => hasLane(value.lanesWhere(!wanted), lane));
  return failed.length > 0 ? failed : conditions;
}

/** Re-executes the warp up to the call or trap at `pc`, and gives the predicates that brought a stopped lane there. */
function predicatesAt(context: Context, pc: number, stop: Stop, { alone, skipsLoops }: Strategy) {
  const [index, step] = [warpIndex(context, stop.state), context.program.at(pc)];
  if (!context.isRunnable || !step) return { predicates: [] };
  let predicates: LaneValue[] = [];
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
  const watcher = {
    atGoal,
    skipLimit: skipsLoops ? (loopSkip: LoopSkip) => iterationsToCore(stop, loopSkip) : undefined,
  };
  const { warps } = context.emulator(pc).run({ block: stop.state.block, only, watcher });
  return { predicates, skippedLoops: warps[0]?.block.skippedLoops };
}

export function failedCheck(context: Context, state: WarpState): FailedCheck | undefined {
  const [stop] = stopsOf(state).filter(({ pc }) => pc === context.pc);
  const pc = [context.pc - INSTRUCTION_BYTES, context.pc].find((at) =>
    /^(CALL|BPT)$/.test(context.program.at(at)?.instruction.name ?? ""),
  );
  if (!stop || pc === undefined) return undefined;
  for (const { predicates } of tryStrategies(context, (strategy) => predicatesAt(context, pc, stop, strategy))) {
    const checks = comparisonsBehind(predicates).flatMap((laneValue) => checkOf(context, laneValue) ?? []);
    // A test for a special value, such as an index to ignore, only lets the thread on to the range test.
    const check = checks.find(({ test }) => test && test.relation !== "==" && test.relation !== "!=") ?? checks[0];
    if (check) return check;
  }
  return undefined;
}
