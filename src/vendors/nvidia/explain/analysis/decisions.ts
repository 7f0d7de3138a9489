/** What the branches on the way to an access were decided by. */
import { sole } from "../../../../util/lists.js";
import { ancestorsOf, keyOf, operandsOf, wordOf } from "../../isa/emulator/history.js";
import { type Cell, hasLane } from "../../isa/emulator/value.js";
import type { Decision } from "../../isa/emulator/warp.js";
import { type Culprit, elementsAmong } from "./blame.js";
import type { Trail } from "./trail.js";

const MAX_DECISIONS = 64;

/** The operands of the comparisons behind a predicate. */
function comparedIn(cell: Cell): Cell[] {
  const { origin } = cell.value;
  const isLogic = origin.kind === "computed" && /SETP$|^PLOP3$/.test(origin.step.instruction.name);
  return isLogic ? origin.inputs.map((value) => ({ value, lane: cell.lane })) : operandsOf(cell);
}

/** All that decided a condition in a lane. */
export function decidersOf(conditions: Decision["conditions"], lane: number): Cell[] {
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

/** What each loop around the access tested in its last two rounds, apart from the words of the address itself. */
function loopTests({ formula: { touch, lane, sources } }: Trail): Cell[][][] {
  const inAddress = new Set(sources.map(keyOf));
  return repeatedDecisions(touch.decisions, lane).map((decisions) =>
    decisions.map(({ conditions }) => decidersOf(conditions, lane).filter((cell) => !inAddress.has(keyOf(cell)))),
  );
}

/** The element that kept a loop going, tested round after round. */
export function loopBound(trail: Trail): Omit<Culprit, "leaf"> | undefined {
  for (const rounds of loopTests(trail)) {
    const [later = [], earlier = []] = rounds.map((tested) => elementsAmong(trail, tested));
    const steady = later.filter(({ element }) => earlier.some((other) => other.element.address === element.address));
    // A flag is tested round after round too.
    const bounds = steady.filter(({ element }) => Math.abs(Number(element.value)) > 1);
    if (bounds.length > 0) return sole(bounds);
  }
  return undefined;
}

/** Whether the innermost loop was kept going by data, or by something unknown. */
export function loopsOnData(trail: Trail): boolean {
  const [tested = []] = loopTests(trail)[0] ?? [];
  return tested.some((cell) => cell.value.origin.kind === "loaded" || wordOf(cell) === undefined);
}
