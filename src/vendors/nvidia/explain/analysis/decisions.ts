/** What the branches on the way to an access were decided by. */
import { sole } from "../../../../util/lists.js";
import type { Emulator } from "../../isa/emulator/emulator.js";
import type { Step } from "../../isa/emulator/operation.js";
import { targetOf } from "../../isa/emulator/program.js";
import { ancestorsOf, inputsOf, keyOf, operandsOf, wordOf } from "../../isa/emulator/provenance.js";
import { type Decision, hasLane, type LaneValue } from "../../isa/emulator/value.js";
import type { AddressExpression } from "./address-expression.js";
import { type BlamedElement, elementsAmong } from "./blame.js";

const MAX_DECISIONS = 64;

/** The operands of the comparisons behind a predicate. */
function comparedIn(laneValue: LaneValue): LaneValue[] {
  const { origin } = laneValue.value;
  const isLogic = origin.kind === "computed" && /SETP$|^PLOP3$/.test(origin.step.instruction.name);
  return isLogic ? inputsOf(laneValue) : operandsOf(laneValue);
}

/** Every word that went into some conditions in a lane. */
export function decidersOf(conditions: Decision["conditions"], lane: number): LaneValue[] {
  return ancestorsOf(
    conditions.map(({ value }) => ({ value, lane })),
    comparedIn,
  );
}

/** A lane's last two decisions at each branch that it came to more than once, the innermost loop first. */
function repeatedDecisions(newest: Decision | undefined, lane: number): Decision[][] {
  const byBranch = new Map<number, Decision[]>();
  for (let [decision, left] = [newest, MAX_DECISIONS]; decision && left > 0; decision = decision.previous) {
    if (!hasLane(decision.lanes, lane)) continue;
    byBranch.set(decision.step.pc, [...(byBranch.get(decision.step.pc) ?? []), decision].slice(0, 2));
    left--;
  }
  return [...byBranch.values()].filter((decisions) => decisions.length === 2);
}

/** An `if` inside the loop, such as a division's slow path, that neither guards the access nor goes into its address. */
function isAside({ formula: { access, sources } }: AddressExpression, emulator: Emulator, step: Step): boolean {
  const isForward = step.instruction.name === "BRA" && targetOf(step) > step.pc;
  const body = isForward ? emulator.flowAt(step.pc)?.bodyOf(step.pc) : undefined;
  if (!body || body.join === undefined || body.between.has(access.step.pc)) return false;
  return !sources.some(({ value: { origin } }) => origin.kind === "computed" && body.between.has(origin.step.pc));
}

/** What each loop around the access tested in its last two iterations, apart from the words of the address itself. */
function loopTests(expression: AddressExpression): LaneValue[][][] {
  const { access, lane, sources } = expression.formula;
  const inAddress = new Set(sources.map(keyOf));
  const emulator = expression.context.emulator();
  const matters = ([decision]: Decision[]) => !decision || !isAside(expression, emulator, decision.step);
  return repeatedDecisions(access.decisions, lane)
    .filter(matters)
    .map((decisions) =>
      decisions.map(({ conditions }) =>
        decidersOf(conditions, lane).filter((laneValue) => !inAddress.has(keyOf(laneValue))),
      ),
    );
}

/** The loaded element that bounds a loop: the same one is tested in every iteration. */
export function loopBound(expression: AddressExpression): Omit<BlamedElement, "leaf"> | undefined {
  for (const iterations of loopTests(expression)) {
    const [later = [], earlier = []] = iterations.map((tested) => elementsAmong(expression, tested));
    const steady = later.filter(({ element }) => earlier.some((other) => other.element.address === element.address));
    // A flag is tested in every iteration too, but it is 0 or 1.
    const bounds = steady.filter(({ element }) => Math.abs(Number(element.value)) > 1);
    if (bounds.length > 0) return sole(bounds);
  }
  return undefined;
}

/** Whether the innermost loop was kept going by data, or by something unknown. */
export function loopsOnData(expression: AddressExpression): boolean {
  const [tested = []] = loopTests(expression)[0] ?? [];
  return tested.some((laneValue) => laneValue.value.origin.kind === "loaded" || wordOf(laneValue) === undefined);
}
