/** Finds the 32-bit sum or product that wrapped on the way to an address. */
import { keyOf, wordOf } from "../../isa/emulator/history.js";
import type { Cell } from "../../isa/emulator/value.js";
import { type Formula, termsOf } from "./formula.js";

const MAX_TRIES = 12;

const fits = (value: bigint): boolean => BigInt.asIntN(32, value) === value;

export type Fit =
  /** The formula gives the address as it stands, or once a negative number is read as unsigned. */
  | { kind: "exact" }
  /** `cell` is the first result that did not fit, and `kept` what the register held. */
  | { kind: "wrapped"; cell: Cell; kept: bigint }
  | { kind: "unexplained" };

/** A wrap is proven when putting a register's own value in place of the true one gives the address exactly. */
export function fitOf(formula: Formula, addresses: Set<number>): Fit {
  const { touch, lane } = formula;
  const gives = (total: bigint): boolean => BigInt.asUintN(touch.isWide ? 64 : 32, total) === touch.exactAddress(lane);
  if (gives(formula.total)) return { kind: "exact" };

  const offsets = formula.cells.filter((cell) => !addresses.has(keyOf(cell)) && cell.value.origin.kind !== "literal");
  const tooLarge = offsets.filter((cell) => !fits(formula.valueOf(cell)));
  const held = (cell: Cell, signed: boolean): bigint =>
    BigInt(signed ? (wordOf(cell) ?? 0) : (wordOf(cell) ?? 0) >>> 0);
  const explains = (cells: Cell[], signed: boolean): boolean =>
    gives(formula.totalWith(new Map(cells.map((cell) => [keyOf(cell), held(cell, signed)]))));

  const tried = [...tooLarge.slice(0, MAX_TRIES), ...tooLarge.slice(MAX_TRIES).slice(-MAX_TRIES)];
  const firstWraps = tooLarge.filter((cell) =>
    termsOf(cell)?.every(({ factors }) => factors.every((factor) => fits(formula.valueOf(factor)))),
  );
  for (const cells of [...tried.map((cell) => [cell]), firstWraps.filter(isNarrow)]) {
    const signed = [true, false].find((asSigned) => explains(cells, asSigned));
    const [cell] = cells;
    if (signed === undefined || !cell) continue;
    // In a loop the sum that is used wrapped some rounds earlier.
    const first = firstWraps.find((wrap) => signed && formula.usersOf(wrap).includes(cell)) ?? cell;
    return { kind: "wrapped", cell: first, kept: held(first, signed) };
  }
  const negative = offsets.filter((cell) => formula.valueOf(cell) < 0n).slice(-MAX_TRIES);
  return negative.some((cell) => explains([cell], false)) ? { kind: "exact" } : { kind: "unexplained" };
}

function isNarrow({ value: { origin } }: Cell): boolean {
  return origin.kind === "computed" && !origin.step.instruction.modifiers.includes("WIDE");
}
