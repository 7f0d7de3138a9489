/** Finds the loaded element that made an address bad. */
import { ancestorsOf, keyOf, operandsOf } from "../sass/machine/history.js";
import { type Cell, hasLane, TAINT } from "../sass/machine/value.js";
import type { Decision } from "../sass/machine/warp.js";
import { elementOf } from "./element.js";
import { otherHalf } from "./pointer.js";
import type { LoadedElement } from "./site.js";
import type { Trail } from "./trail.js";

/** Each costs an evaluation of the whole formula. */
const MAX_LEAVES = 24;
const MAX_DECISIONS = 64;

export interface Culprit {
  /** The loaded word. */
  load: Cell;
  element: LoadedElement;
  /** The leaf of the formula that it is, or that was computed from it. */
  leaf: Cell;
}

const isLoad = ({ value }: Cell): boolean => value.origin.kind === "loaded";
const isFloat = ({ value: { origin } }: Cell): boolean =>
  origin.kind === "computed" && origin.step.instruction.name === "F2I";

/** The elements that some words were made from. Two halves that are both there count as one element of 64 bits. */
export function elementsAmong(
  { given }: Pick<Trail, "given">,
  sources: Cell[],
  isWide?: (low: Cell) => boolean,
): Omit<Culprit, "leaf">[] {
  const keys = new Set(sources.map(keyOf));
  const float = sources.some(isFloat);
  const found = new Map<bigint, Omit<Culprit, "leaf">>();
  for (const load of sources.filter(isLoad).slice(-MAX_LEAVES)) {
    const high = otherHalf(given, load, "high");
    const element = elementOf(given, load, { wide: isWide?.(load) || (high && keys.has(keyOf(high))), float });
    const isHalf = [...found.values()].some(
      (other) => other.element.bytes === 8 && other.element.address + 4n === element?.address,
    );
    if (element && !isHalf && !found.has(element.address)) found.set(element.address, { load, element });
  }
  return [...found.values()];
}

/** An element, with the leaves of the formula that it is or that were made from it by a division, a mask or a conversion. */
interface Contributor extends Omit<Culprit, "leaf"> {
  leaves: Cell[];
  /** Those that owe their size to it alone. */
  own: Cell[];
}

function contributorsOf(trail: Trail): Contributor[] {
  const { formula, indices } = trail;
  const byAddress = new Map<bigint, Contributor>();
  for (const leaf of indices.filter(({ value }) => value.taint & TAINT.loads).slice(0, MAX_LEAVES)) {
    const sources = ancestorsOf([leaf]);
    const elements = elementsAmong(trail, sources, (low) => formula.highOf(low) !== undefined);
    for (const found of elements) {
      const contributor = byAddress.get(found.element.address) ?? { ...found, leaves: [], own: [] };
      byAddress.set(found.element.address, contributor);
      contributor.leaves.push(leaf);
      // Dividing and masking only make a number smaller, so a larger leaf owes its size to something else.
      const isLarger = Math.abs(Number(found.element.value)) < Math.abs(Number(formula.valueOf(leaf)));
      if (elements.length === 1 && (!isLarger || isLoad(leaf) || sources.some(isFloat))) contributor.own.push(leaf);
    }
  }
  return [...byAddress.values()];
}

const magnitude = (share: bigint): bigint => (share < 0n ? -share : share);

/** The elements whose own share of the address is bad, whatever the rest of it is. */
export function culpritsBy(trail: Trail, isBad: (share: bigint) => boolean): Culprit[] {
  const { formula } = trail;
  return contributorsOf(trail).flatMap(({ load, element, leaves, own }) => {
    // A remainder is the element less a multiple of its quotient, so only all its leaves together count.
    if (!isBad(formula.shareOf(...leaves))) return [];
    const shares = own.map((leaf) => ({ leaf, share: formula.shareOf(leaf) })).filter(({ share }) => isBad(share));
    const [largest] = shares.sort((a, b) => Number(magnitude(b.share) - magnitude(a.share)));
    return largest ? [{ load, element, leaf: largest.leaf }] : [];
  });
}

/** Of several factors, the index is the one that differs from thread to thread; a stride is loaded from one place. */
export function onlyCulprit(culprits: Culprit[]): Culprit | undefined {
  const varies = ({ load: { value, lane } }: Culprit): boolean => {
    const parts = value.origin.kind === "loaded" ? value.origin.touch.parts : [];
    return ancestorsOf(parts.map((part) => ({ value: part, lane }))).some((cell) =>
      /special|loaded/.test(cell.value.origin.kind),
    );
  };
  const left = culprits.length > 1 ? culprits.filter(varies) : culprits;
  return left.length === 1 ? left[0] : undefined;
}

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

/** The element that kept a loop going: loaded once, tested round after round, and no part of the address itself. */
export function loopBound(trail: Trail): Omit<Culprit, "leaf"> | undefined {
  const { touch, lane, sources } = trail.formula;
  const inAddress = new Set(sources.map(keyOf));
  for (const decisions of repeatedDecisions(touch.decisions, lane)) {
    const [later = [], earlier = []] = decisions.map(({ conditions }) => decidersOf(conditions, lane));
    const tested = new Set(later.map(keyOf));
    const steady = earlier.filter((cell) => tested.has(keyOf(cell)) && !inAddress.has(keyOf(cell)));
    // A flag is tested round after round too.
    const bounds = elementsAmong(trail, steady).filter(({ element }) => Math.abs(Number(element.value)) > 1);
    if (bounds.length > 0) return bounds.length === 1 ? bounds[0] : undefined;
  }
  return undefined;
}
