/** Why the kernel failed, where its inputs prove it, and what is only odd about them. */
import { decodeExact, decodeValues, dtypeOf, findDtype } from "../../../formats/tensor/dtype.js";
import { elementChunks } from "../../../formats/tensor/elements.js";
import { indexAt, type StoredTensor } from "../../../formats/tensor/tensor.js";
import type { Cause } from "../../../model/kernel.js";
import { plural } from "../../../util/units.js";
import type { Trouble } from "../dump/errors/meaning.js";
import type { Fault } from "../dump/fault.js";
import { addressProblem, type LaunchArgument } from "./arguments.js";

export interface Diagnosis {
  cause?: Cause;
  suspects: string[];
}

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
const elementName = (name: string, index: number[]) => `\`${name}${index.length > 0 ? `[${index.join(", ")}]` : ""}\``;

function firstWhere(
  tensor: StoredTensor,
  test: (value: number) => boolean,
): { index: number[]; value: string } | undefined {
  const dtype = dtypeOf(tensor);
  let position = 0;
  for (const { bytes } of elementChunks(tensor)) {
    const at = decodeValues(bytes, dtype).findIndex(test);
    if (at >= 0) return { index: indexAt(tensor.shape, position + at), value: String(decodeExact(bytes, dtype, at)) };
    position += bytes.length / dtype.bytes;
  }
  return undefined;
}

function badElement(candidates: LaunchArgument[], test: (value: number) => boolean) {
  for (const { name, position, tensor } of candidates) {
    const found = tensor && firstWhere(tensor, test);
    if (found) {
      return { said: `${elementName(name, found.index)} is ${found.value}`, element: { argument: position, ...found } };
    }
  }
  return undefined;
}

/** The assertion gives the value and the bounds, and the dump the element. */
function assertedIndex({ assertion }: Fault, all: LaunchArgument[]): Cause | undefined {
  const [, value, low, high] = INDEX_ASSERTION.exec(assertion?.message ?? "") ?? [];
  if (!value) return undefined;
  const integers = all.filter((argument) => isInput(argument) && isIndexType(argument));
  // The first input is what is indexed, and may hold the same number by chance.
  const ordered = integers.toSorted((a, b) => Number(a === all[0]) - Number(b === all[0]));
  const found = badElement(ordered, (each) => each === Number(value));
  const bounds = `it must be at least ${low} and below ${high}`;
  return { kind: "bad-index", text: `${found?.said ?? `an index is ${value}`}; ${bounds}`, element: found?.element };
}

/** Whichever axis is indexed, an index beyond the longest is out of range. Negative ones may count from the end. */
function indexBeyondShape(kernel: string, all: LaunchArgument[]): Cause | undefined {
  const [table, indices] = all.filter(isInput);
  const shape = table?.operand.logicalShape ?? (table?.operand.format === "ND" ? table.operand.shape : undefined);
  if (!INDEXING.test(kernel) || !table || !shape?.length || !indices || !isIndexType(indices)) return undefined;
  const longest = Math.max(...shape);
  const found = badElement([indices], (value) => value >= longest || value < -longest);
  return (
    found && {
      kind: "bad-index",
      text: `${found.said}; \`${table.name}\` has the shape [${shape.join(", ")}]`,
      element: found.element,
    }
  );
}

function badPointer(all: LaunchArgument[]): Cause | undefined {
  const argument = all.find(({ operand: { address, bytes, unreadable } }) => unreadable || (address === 0n && bytes));
  if (!argument) return undefined;
  const kind = argument.operand.address === 0n ? "null-pointer" : "invalid-pointer";
  return { kind, text: `\`${argument.name}\` ${addressProblem(argument, all)}` };
}

function notFiniteInput(all: LaunchArgument[]): Cause | undefined {
  const floats = all.filter(({ operand }) => findDtype(operand.dtype)?.kind === "float" && !operand.dtypeBySize);
  const holders = floats.filter((each) => isInput(each) && (each.summary?.nan || each.summary?.inf));
  const found = badElement(holders, (value) => !Number.isFinite(value));
  return found && { kind: "not-finite-input", text: found.said, element: found.element };
}

function oddValues({ name, operand, summary }: LaunchArgument): string | undefined {
  if (!summary || operand.dtypeBySize) return undefined;
  const { nan = 0, inf = 0, outliers: [outlier] = [], min, max } = summary;
  if (nan + inf > 0) {
    const counts = [nan && `${nan} NaN`, inf && `${inf} Inf`].filter(Boolean).join(" and ");
    return `\`${name}\` holds ${counts}, which may have come from an earlier operator.`;
  }
  if (outlier) {
    return `${elementName(name, outlier.index)} is ${outlier.value}, far from the other values, and may be a bad index.`;
  }
  const extreme = [min, max].find(
    (value) => Math.abs(Number(value)) > (NEAR_LIMIT[operand.dtype ?? ""] ?? Number.POSITIVE_INFINITY),
  );
  return extreme && `\`${name}\` holds ${extreme}, near the limit of ${operand.dtype}, and may have overflowed.`;
}

function changedWords({ argumentsBefore, argumentsAfter }: Fault): string[] {
  const changed = argumentsBefore.filter((word, at) => (argumentsAfter[at] ?? word) !== word).length;
  return changed > 0
    ? [
        `The argument block differs in ${plural(changed, "word")} before and after the run, so something may have written over it.`,
      ]
    : [];
}

function loggedSigns({ copyFailed, unreadable, atomicStatus }: Fault, trouble: Trouble | undefined): string[] {
  return [
    copyFailed &&
      unreadable.length === 0 &&
      "CANN failed to dump the kernel's tensors, so the address of one may be bad, and zeros may stand for its values.",
    atomicStatus &&
      trouble === "global-address" &&
      "The log has `dha status 1`: an atomic addition may have overflowed, in this kernel or another on the device.",
  ].filter((text) => typeof text === "string");
}

export function diagnose(fault: Fault, kernel: string, trouble: Trouble | undefined, all: LaunchArgument[]): Diagnosis {
  const cause =
    assertedIndex(fault, all) ??
    (trouble === "global-address" ? (badPointer(all) ?? indexBeyondShape(kernel, all)) : undefined) ??
    (trouble === "not-finite" ? notFiniteInput(all) : undefined);
  const others = all.filter(
    ({ name, position }) => cause?.element?.argument !== position && !cause?.text.startsWith(`\`${name}\``),
  );
  const addresses = others.flatMap((argument) => {
    const problem = addressProblem(argument, all);
    return problem ? `\`${argument.name}\` ${problem}, which may be the cause.` : [];
  });
  const values = others.filter(isInput).flatMap((argument) => oddValues(argument) ?? []);
  const suspects = [...addresses, ...changedWords(fault), ...loggedSigns(fault, trouble), ...values];
  return { cause, suspects: suspects.slice(0, MAX_SUSPECTS) };
}
