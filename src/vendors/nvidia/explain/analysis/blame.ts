/** Finds the loaded element that made an address bad. */
import { sole } from "../../../../util/lists.js";
import { ancestorsOf, keyOf, operandsOf, originalOf } from "../../isa/emulator/provenance.js";
import { inLane, type LaneValue, TAINT } from "../../isa/emulator/value.js";
import { shiftWith } from "../../isa/emulator/what-if.js";
import { type AddressExpression, isInValidRange } from "./address-expression.js";
import { elementOf } from "./element.js";
import { otherHalf } from "./pointer.js";
import type { LoadedElement } from "./site.js";

/** Trying a leaf costs one evaluation of the whole formula. */
const MAX_LEAVES = 24;

export interface BlamedElement {
  /** The loaded word. */
  load: LaneValue;
  element: LoadedElement;
  /** The formula's leaf: the loaded word itself, or a value computed from it. */
  leaf: LaneValue;
}

const isLoad = ({ value }: LaneValue): boolean => value.origin.kind === "loaded";
const isFloat = ({ value: { origin } }: LaneValue): boolean =>
  origin.kind === "computed" && origin.step.instruction.name === "F2I";

/** The words that are operands of float instructions, by `keyOf`, each with the float's size in bytes. */
function floatInputs(sources: LaneValue[]): Map<number, number> {
  return new Map(
    sources.flatMap((laneValue) => {
      const { origin } = laneValue.value;
      if (origin.kind !== "computed") return [];
      const { name, unit, modifiers } = origin.step.instruction;
      if (!/float|double/.test(unit) || /^(I2F|HADD2)/.test(name)) return [];
      const bytes = unit === "double" && modifiers.at(-1) !== "F32" ? 8 : 4;
      return operandsOf(laneValue).map((operand): [number, number] => [keyOf(originalOf(operand)), bytes]);
    }),
  );
}

/** The elements that some words were made from. Two halves that are both there count as one element of 64 bits. */
export function elementsAmong(
  { context }: Pick<AddressExpression, "context">,
  sources: LaneValue[],
  isWide?: (low: LaneValue) => boolean,
): Omit<BlamedElement, "leaf">[] {
  const keys = new Set(sources.map(keyOf));
  const floats = floatInputs(sources);
  const found = new Map<bigint, Omit<BlamedElement, "leaf">>();
  for (const load of sources.filter(isLoad).slice(-MAX_LEAVES)) {
    const high = otherHalf(context, load, "high");
    const floatBytes = floats.get(keyOf(load));
    const wide = floatBytes ? floatBytes === 8 : isWide?.(load) || (high && keys.has(keyOf(high)));
    const element = elementOf(context, load, { wide, float: floatBytes !== undefined });
    const isHalf = [...found.values()].some(
      (other) => other.element.bytes === 8 && other.element.address + 4n === element?.address,
    );
    if (element && !isHalf && !found.has(element.address)) found.set(element.address, { load, element });
  }
  return [...found.values()];
}

/** An element, with the formula's leaves that depend on it: directly, or through a division, a mask or a conversion. */
interface Contributor extends Omit<BlamedElement, "leaf"> {
  leaves: LaneValue[];
  /** The leaves whose size comes from this element alone. */
  own: LaneValue[];
}

function contributorsOf(expression: AddressExpression): Contributor[] {
  const { formula, indices } = expression;
  const byAddress = new Map<bigint, Contributor>();
  for (const leaf of indices.filter(({ value }) => value.taint & TAINT.loads).slice(0, MAX_LEAVES)) {
    const sources = ancestorsOf([leaf]);
    const elements = elementsAmong(expression, sources, (low) => formula.highOf(low) !== undefined);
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

const magnitude = (contribution: bigint): bigint => (contribution < 0n ? -contribution : contribution);

/** The elements whose own contribution of the address is bad, whatever the rest of it is. */
export function blameByFormula(
  expression: AddressExpression,
  isBad: (contribution: bigint) => boolean,
): BlamedElement[] {
  const { formula } = expression;
  return contributorsOf(expression).flatMap(({ load, element, leaves, own }) => {
    // A remainder is the element less a multiple of its quotient, so only all its leaves together count.
    if (!isBad(formula.contributionOf(...leaves))) return [];
    const contributions = own
      .map((leaf) => ({ leaf, contribution: formula.contributionOf(leaf) }))
      .filter(({ contribution }) => isBad(contribution));
    const [largest] = contributions.sort((a, b) => Number(magnitude(b.contribution) - magnitude(a.contribution)));
    return largest ? [{ load, element, leaf: largest.leaf }] : [];
  });
}

/** The words of an element at half its value. */
function halved({ float, value, bytes }: LoadedElement): number[] {
  const half = float
    ? (bytes === 8 ? Float64Array : Float32Array).of(Number(value) / 2)
    : BigInt64Array.of(BigInt(value) / 2n);
  return [...new Int32Array(half.buffer)];
}

/** For an address that is no sum of products: recomputes it with each element zero, then halved. */
export function blameByTrial(expression: AddressExpression, isBad: (contribution: bigint) => boolean): BlamedElement[] {
  const { access, lane } = expression.formula;
  const sources = ancestorsOf(inLane(access.parts, lane));
  return elementsAmong(expression, sources).flatMap(({ load, element }) => {
    if (load.value === expression.pointer?.low.value || !(element.float || /^-?\d+$/.test(element.value))) return [];
    const high = element.bytes === 8 ? otherHalf(expression.context, load, "high") : undefined;
    const shiftAt = ([low = 0, upper = 0]: number[]): bigint =>
      shiftWith(
        access,
        lane,
        high
          ? [
              [load, low],
              [high, upper],
            ]
          : [[load, low]],
      ) ?? 0n;
    const [whole, half] = [shiftAt([]), shiftAt(halved(element))];
    // A hash moves the address too, but not in proportion to its key.
    const isProportional = magnitude(whole - 2n * half) * 100n < magnitude(whole);
    return isProportional && isBad(-whole) ? [{ load, element, leaf: load }] : [];
  });
}

/** Of several factors, the one that is too large even if the others are 1. */
function badAlone(expression: AddressExpression, candidates: BlamedElement[]): BlamedElement[] {
  return candidates.filter(({ leaf }) => {
    const ones = candidates.map((other): [number, bigint] => [keyOf(other.leaf), 1n]);
    const totalAt = (value: bigint): bigint => expression.formula.totalWith(new Map([...ones, [keyOf(leaf), value]]));
    return !isInValidRange(expression, totalAt(expression.formula.valueOf(leaf)) - totalAt(0n));
  });
}

/** Picks the one that is bad alone, or else the one whose address varies by thread: all load a stride from one place. */
export function singleOut(expression: AddressExpression, candidates: BlamedElement[]): BlamedElement | undefined {
  const alone = candidates.length > 1 ? badAlone(expression, candidates) : candidates;
  if (alone.length === 1) return alone[0];
  const varies = ({ load: { value, lane } }: BlamedElement): boolean => {
    const parts = value.origin.kind === "loaded" ? value.origin.access.parts : [];
    return ancestorsOf(inLane(parts, lane)).some((laneValue) => /special|loaded/.test(laneValue.value.origin.kind));
  };
  return sole(candidates.filter(varies));
}
