/** Why the kernel failed, where its inputs prove it, and what is only odd about them. */

import { decodeExact, decodeValues, dtypeOf, findDtype } from "../../../formats/tensor/dtype.js";
import { elementChunks } from "../../../formats/tensor/elements.js";
import { indexAt, type StoredTensor } from "../../../formats/tensor/tensor.js";
import { type Cause, type Claim, decided, suspected } from "../../../model/cause.js";
import type { Element } from "../../../model/operands.js";
import type { ErrorKind } from "../dump/errors/meaning.js";
import type { AiCoreFault } from "../dump/fault.js";
import { addressProblem, type LaunchArgument } from "./arguments.js";

const INDEX_ASSERTION = /Index (-?\d{1,20}) out of range ?\[ ?(-?\d{1,20})[, ]+(\d{1,20}) ?\)/;
/** Operators whose first input is addressed by the values of their second. */
const INDEXING =
  /^(?:te_)?(?:gather(?:v\d|nd|elements(?:v\d)?)?d?|scatter(?:nd)?(?:add|update|elements(?:v\d)?)|embedding)$/i;
const MAX_SUSPECTS = 6;
/** Values this near to their type's limit overflow in the next addition. */
const NEAR_LIMIT: Record<string, number> = {
  float16: 0.9 * 65504,
  float32: 3.06e38,
  bfloat16: 3.05e38,
  int32: 0.9 * 2 ** 31,
  int64: 0.9 * 2 ** 63,
};

const isInput = ({ operand }: LaunchArgument) => operand.role === "input" || operand.role === undefined;
const isIndexType = ({ operand }: LaunchArgument) =>
  /^u?int(?:32|64)$/.test(operand.dtype ?? "") && !operand.dtypeBySize;

function firstWhere(
  tensor: StoredTensor,
  test: (value: number) => boolean,
): { index: number[]; value: string } | undefined {
  const dtype = dtypeOf(tensor);
  for (const { start, bytes } of elementChunks(tensor)) {
    const at = decodeValues(bytes, dtype).findIndex(test);
    if (at >= 0) return { index: indexAt(tensor.shape, start + at), value: String(decodeExact(bytes, dtype, at)) };
  }
  return undefined;
}

function badElement(candidates: LaunchArgument[], test: (value: number) => boolean): Element | undefined {
  for (const { name, position, tensor } of candidates) {
    const found = tensor && firstWhere(tensor, test);
    if (found) return { name, argument: position, ...found };
  }
  return undefined;
}

/** The assertion gives the value and the bounds, and the dump the element. */
function assertedIndex({ assertion }: AiCoreFault, all: LaunchArgument[]): Claim | undefined {
  const [, value, low, high] = INDEX_ASSERTION.exec(assertion?.message ?? "") ?? [];
  if (!value || !low || !high) return undefined;
  const integers = all.filter((argument) => isInput(argument) && isIndexType(argument));
  // The first input is what is indexed, and may hold the same number by chance.
  const ordered = integers.toSorted((a, b) => Number(a === all[0]) - Number(b === all[0]));
  const element = badElement(ordered, (each) => each === Number(value));
  return { kind: "bad-index", ...(element ? { element } : { value }), bounds: [low, high] };
}

/** Whichever axis is indexed, an index beyond the longest is out of range. Negative ones may count from the end. */
function indexBeyondShape(kernel: string, all: LaunchArgument[]): Claim | undefined {
  const [table, indices] = all.filter(isInput);
  const shape = table?.operand.logicalShape ?? (table?.operand.format === "ND" ? table.operand.shape : undefined);
  if (!INDEXING.test(kernel) || !table || !shape?.length || !indices || !isIndexType(indices)) return undefined;
  const longest = Math.max(...shape);
  const element = badElement([indices], (value) => value >= longest || value < -longest);
  return element && { kind: "bad-index", element, indexed: { name: table.name, shape } };
}

function badPointer(all: LaunchArgument[]): Claim | undefined {
  const argument = all.find(({ operand: { address, bytes, unreadable } }) => unreadable || (address === 0n && bytes));
  return argument && addressProblem(argument, all);
}

function notFiniteInput(all: LaunchArgument[]): Claim | undefined {
  const floats = all.filter(({ operand }) => findDtype(operand.dtype)?.kind === "float" && !operand.dtypeBySize);
  const holders = floats.filter((each) => isInput(each) && (each.summary?.nan || each.summary?.inf));
  const element = badElement(holders, (value) => !Number.isFinite(value));
  return element && { kind: "not-finite-input", element };
}

function oddValues({ name, operand: { dtype = "", dtypeBySize }, summary }: LaunchArgument): Claim | undefined {
  if (!summary || dtypeBySize) return undefined;
  const { outliers: [outlier] = [], min, max } = summary;
  const [nan, inf] = [summary.nan, summary.inf].map((count) => (count ? String(count) : undefined));
  if (nan || inf) return { kind: "holds-non-finite", buffer: { name }, nan, inf };
  if (outlier) return { kind: "outlier", element: { name, ...outlier } };
  const value = [min, max].find((each) => Math.abs(Number(each)) > (NEAR_LIMIT[dtype] ?? Number.POSITIVE_INFINITY));
  return value ? { kind: "near-limit", buffer: { name }, value, dtype } : undefined;
}

export function causesOf(
  fault: AiCoreFault,
  kernel: string,
  trouble: ErrorKind | undefined,
  all: LaunchArgument[],
): Cause[] {
  const { argumentsBefore, argumentsAfter, copyFailed, unreadable, atomicStatus } = fault;
  const claim =
    assertedIndex(fault, all) ??
    (trouble === "global-address" ? (badPointer(all) ?? indexBeyondShape(kernel, all)) : undefined) ??
    (trouble === "not-finite" ? notFiniteInput(all) : undefined);
  const blamed = claim && "pointer" in claim ? claim.pointer : claim?.element;
  const others = all.filter(({ position }) => position !== blamed?.argument);
  const count = argumentsBefore.filter((word, at) => (argumentsAfter[at] ?? word) !== word).length;
  const suspects = suspected(
    ...others.map((argument) => addressProblem(argument, all)),
    count > 0 && { kind: "changed-arguments", count },
    !!copyFailed && unreadable.length === 0 && { kind: "failed-dump" },
    !!atomicStatus && trouble === "global-address" && { kind: "atomic-overflow" },
    ...others.filter(isInput).map(oddValues),
  );
  return [...(claim ? [decided(claim)] : []), ...suspects.slice(0, MAX_SUSPECTS)];
}
