/** Finds the 32-bit sum or product that wrapped on the way to an address. */
import { keyOf, wordOf } from "../../isa/emulator/provenance.js";
import type { LaneValue } from "../../isa/emulator/value.js";
import { type Formula, termsOf } from "./formula.js";

const MAX_TRIES = 12;
const ELEMENT_BYTES = [1n, 2n, 4n, 8n, 16n];

const fits = (value: bigint): boolean => BigInt.asIntN(32, value) === value;
const held = (laneValue: LaneValue, signed: boolean): bigint =>
  BigInt(signed ? (wordOf(laneValue) ?? 0) : (wordOf(laneValue) ?? 0) >>> 0);

export type Fit =
  /** The formula gives the address as it stands, or once a negative number is read as unsigned. */
  | { kind: "exact" }
  /** `laneValue` is the first result that did not fit, and `kept` what the register held. */
  | { kind: "wrapped"; laneValue: LaneValue; kept: bigint }
  | { kind: "unexplained" };

export type Wrap = Extract<Fit, { kind: "wrapped" }>;

/** A wrap is proven when putting a register's own value in place of the true one gives the address exactly. */
export function fitOf(formula: Formula, addresses: Set<number>): Fit {
  const { access, lane } = formula;
  const gives = (total: bigint): boolean =>
    BigInt.asUintN(access.isWide ? 64 : 32, total + formula.window) === access.exactAddress(lane);
  if (gives(formula.total)) return { kind: "exact" };

  const offsets = formula.laneValues.filter(
    (laneValue) => !addresses.has(keyOf(laneValue)) && laneValue.value.origin.kind !== "literal",
  );
  const tooLarge = offsets.filter((laneValue) => !fits(formula.valueOf(laneValue)));
  const explains = (laneValues: LaneValue[], signed: boolean): boolean =>
    gives(formula.totalWith(new Map(laneValues.map((laneValue) => [keyOf(laneValue), held(laneValue, signed)]))));

  const tried = [...tooLarge.slice(0, MAX_TRIES), ...tooLarge.slice(MAX_TRIES).slice(-MAX_TRIES)];
  const firstWraps = tooLarge.filter((laneValue) =>
    termsOf(laneValue)?.every(({ factors }) => factors.every((factor) => fits(formula.valueOf(factor)))),
  );
  const narrowWraps = firstWraps.filter(isNarrow);
  for (const laneValues of [...tried.map((laneValue) => [laneValue]), narrowWraps]) {
    const signed = [true, false].find((asSigned) => explains(laneValues, asSigned));
    const [laneValue] = laneValues;
    if (signed === undefined || !laneValue) continue;
    // In a loop the sum that is used wrapped some iterations earlier.
    const first = firstWraps.find((wrap) => signed && formula.usersOf(wrap).includes(laneValue)) ?? laneValue;
    return { kind: "wrapped", laneValue: first, kept: held(first, signed) };
  }
  const negative = offsets.filter((laneValue) => formula.valueOf(laneValue) < 0n).slice(-MAX_TRIES);
  if (negative.some((laneValue) => explains([laneValue], false))) return { kind: "exact" };
  return wrapInHighWord(formula, narrowWraps) ?? { kind: "unexplained" };
}

/**
 * To scale an index by the element's size, a compiler may shift what made the index further for the low word. Then only the
 * high word has the index itself. Its wrap is proven when that, times an element's size, is all that the address is off by.
 */
function wrapInHighWord(formula: Formula, inLowWord: LaneValue[]): Wrap | undefined {
  const { access, lane } = formula;
  const inHighWord = formula.evaluateHighWord().filter((sum) => isNarrow(sum) && !fits(formula.valueOf(sum)));
  const error = BigInt.asIntN(64, access.exactAddress(lane) - formula.total);
  const explains = (wraps: LaneValue[]): boolean => {
    const lost = wraps.reduce((sum, wrap) => sum + held(wrap, true) - formula.valueOf(wrap), 0n);
    return ELEMENT_BYTES.some((bytes) => bytes * lost === error);
  };
  const tried = inHighWord.slice(0, MAX_TRIES);
  const [laneValue] = [...tried.map((one) => [one]), tried, [...tried, ...inLowWord]].find(explains) ?? [];
  return laneValue && { kind: "wrapped", laneValue, kept: held(laneValue, true) };
}

function isNarrow({ value: { origin } }: LaneValue): boolean {
  return origin.kind === "computed" && !origin.step.instruction.modifiers.includes("WIDE");
}
