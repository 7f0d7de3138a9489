/** Names the shape of a disagreement, and only when every element bears it out. */

import { type Dtype, dtypeOf, formatValue } from "../../formats/tensor/dtype.js";
import { isRowMajor } from "../../formats/tensor/elements.js";
import { elementCount, permuted, type StoredTensor } from "../../formats/tensor/tensor.js";
import type { Pattern } from "../../model/comparison.js";
import type { ErrorTally } from "./errors.js";
import type { Mismatches } from "./mismatches.js";
import { pairChunks } from "./pairs.js";
import { placePattern } from "./place-patterns.js";
import { roundingLimit } from "./tolerance.js";

/** Fewer elements than this can fall into a pattern by luck. */
const MIN_ELEMENTS = 4;
const MIN_RUN_LENGTH = 4;
/** Each pair of axes is tried, so the cost grows with the square of the rank. */
const MAX_TRANSPOSED_RANK = 6;

export interface Sides {
  a: StoredTensor;
  b: StoredTensor;
  /** What the texts call them. */
  labels: [string, string];
  /** The coarsest float that the values went through. */
  precision: Dtype | undefined;
  /** The size of an ordinary element of `b`. */
  typical: number;
}

/** Whether `a` is `factor * b` but for rounding. It stops at the first element that is not. */
function follows(a: StoredTensor, b: StoredTensor, factor: number, { precision, typical }: Sides): boolean {
  // A factor is itself rounded, so even integers need a little room.
  const limit = Math.max(roundingLimit(precision), factor === 1 ? 0 : 1e-12);
  for (const chunk of pairChunks(a, b, elementCount(a.shape))) {
    for (let i = 0; i < chunk.a.length; i++) {
      const actual = chunk.a[i] as number;
      const expected = factor * (chunk.b[i] as number);
      const distance = (factor === 1 ? chunk.distances?.[i] : undefined) ?? Math.abs(actual - expected);
      const room = limit * (Math.abs(expected) + Math.abs(factor) * typical);
      if (Number.isFinite(distance) ? distance > room : !Object.is(actual, expected)) return false;
    }
  }
  return true;
}

const sameShape = (a: StoredTensor, b: StoredTensor) => a.shape.join() === b.shape.join();

function swapped(tensor: StoredTensor, first: number, second: number): StoredTensor {
  return permuted(
    tensor,
    tensor.shape.map((_, axis) => (axis === first ? second : axis === second ? first : axis)),
  );
}

/** Two axes swapped; or, for a matrix that is not square, rows stored where columns should be. */
export function transposition(sides: Sides): Pattern | undefined {
  const { a, b, labels } = sides;
  const rank = a.shape.length;
  if (rank < 2 || rank > MAX_TRANSPOSED_RANK || rank !== b.shape.length || elementCount(a.shape) < MIN_ELEMENTS)
    return undefined;
  const found = (text: string): Pattern => ({
    kind: "transposed",
    text,
    hint: "two strides or two indices may be swapped, or a transposed input may be read as contiguous",
  });
  for (let second = rank - 1; second > 0; second--) {
    for (let first = second - 1; first >= 0; first--) {
      const turned = swapped(b, first, second);
      if (!sameShape(a, turned) || !follows(a, turned, 1, sides)) continue;
      return found(`${labels[0]} is ${labels[1]} transposed${rank > 2 ? `, in axes ${first} and ${second}` : ""}`);
    }
  }
  if (!sameShape(a, b)) return undefined;
  const byColumns = (tensor: StoredTensor, other: StoredTensor) => {
    const turned = swapped(other, rank - 2, rank - 1);
    return isRowMajor(tensor) && follows({ ...tensor, shape: turned.shape, strides: undefined }, turned, 1, sides);
  };
  if (!byColumns(a, b) && !byColumns(b, a)) return undefined;
  return found(`${labels[0]} and ${labels[1]} hold the same values, one row by row and the other column by column`);
}

/** Rounds to the dtype's precision, but keeps enough digits to tell the factor from 1. */
function roundedFactor(factor: number, precision: Dtype | undefined): number {
  const trusted = Math.min(6, Math.ceil((precision?.float?.mantissaBits ?? 52) / 3));
  const telling = Math.ceil(-Math.log10(Math.abs(factor - 1) || 1)) + 2;
  return Number(factor.toPrecision(Math.max(trusted, telling)));
}

function constantFactor(sides: Sides, tally: ErrorTally): Pattern | undefined {
  const factor = tally.sums.ab / tally.sums.bb;
  // Complex numbers are seen here by their magnitudes only, which prove no factor.
  if (dtypeOf(sides.a).kind === "complex") return undefined;
  const varied = tally.mismatched >= MIN_ELEMENTS && tally.wrongB.state === "many";
  if (!varied || !Number.isFinite(factor) || factor === 0 || !follows(sides.a, sides.b, factor, sides)) {
    return undefined;
  }
  const shown = roundedFactor(factor, sides.precision);
  return {
    kind: "constant-factor",
    text: `${sides.labels[0]} is ${sides.labels[1]} times ${shown} throughout`,
    hint: "a scale, a sign or a division by a count may be missing or applied twice",
    factor: shown,
  };
}

/** "A holds 0", if one side has a single value wherever they mismatch, and the other does not, or that value is 0. */
function filler({ a, b, labels }: Sides, { wrongA, wrongB }: ErrorTally): string | undefined {
  const sides = [
    { tensor: a, label: labels[0], own: wrongA, other: wrongB },
    { tensor: b, label: labels[1], own: wrongB, other: wrongA },
  ];
  const side = sides.find(({ own, other }) => own.state === "one" && (other.state === "many" || own.value === 0));
  if (!side || Math.abs(side.own.value) === Number.POSITIVE_INFINITY) return undefined;
  return `${side.label} holds ${formatValue(side.own.value, dtypeOf(side.tensor))}`;
}

function neverWritten(held: string | undefined, tally: ErrorTally, mismatches: Mismatches): Pattern | undefined {
  const allZero = tally.sums.aa === 0 || tally.sums.bb === 0;
  const inStretches = tally.mismatched >= MIN_RUN_LENGTH * mismatches.runs;
  if (!held || tally.mismatched < MIN_ELEMENTS || !(allZero || inStretches)) return undefined;
  const cause = "the grid may be too small, a store may be masked out, or the result may go to another tensor";
  return {
    kind: "never-written",
    text: `${held} wherever they differ, as if never written`,
    hint: held.endsWith("nan") ? `unless the kernel computed those NaNs, ${cause}` : cause,
  };
}

function rounding({ precision }: Sides, tally: ErrorTally): Pattern | undefined {
  if (!precision || tally.scaled.error > roundingLimit(precision)) return undefined;
  return {
    kind: "rounding",
    text: `the errors are no more than ${precision.name} rounding gives on values of this size`,
    hint: "another order of summing or a fused multiply-add does this; if so, loosen the tolerance",
  };
}

export function findPattern(sides: Sides, tally: ErrorTally, mismatches: Mismatches): Pattern | undefined {
  if (tally.different === 0) return undefined;
  const onlyRounding = rounding(sides, tally);
  if (onlyRounding || tally.mismatched === 0) return onlyRounding;
  const held = filler(sides, tally);
  const whole = transposition(sides) ?? constantFactor(sides, tally);
  const placed = whole ? undefined : placePattern(mismatches);
  if (placed && held) return { ...placed, text: `${placed.text}; ${held} there, as if never written` };
  return whole ?? placed ?? neverWritten(held, tally, mismatches);
}
