/** Causes in which no loaded element is at fault: the kernel's own indices leave the buffer. */

import { type Claim, decided } from "../../../../model/cause.js";
import type { Scalar } from "../../../../model/operands.js";
import { keyOf, wordOf } from "../../isa/emulator/provenance.js";
import { type LaneValue, TAINT } from "../../isa/emulator/value.js";
import { type AddressExpression, extentOf, isInValidRange, isTriton, isViewOf } from "./address-expression.js";
import { chainFrom, scalarOf } from "./chain.js";
import { decidersOf, loopsOnData } from "./decisions.js";
import { dtypeAt } from "./element.js";
import { fitsAnother, wrongLayout } from "./layout.js";
import { isPooled, parameterOf } from "./pointer.js";
import type { AdvisedCause } from "./site.js";

function argumentAt({ context }: AddressExpression, laneValue: LaneValue, number: string): Scalar {
  return { ...scalarOf(context, laneValue, number), argument: parameterOf(context, laneValue)?.argument };
}

/** The scalar arguments that the access's own conditions, and the latest branches before it, were tested against. */
function testedArguments(expression: AddressExpression): Scalar[] {
  const { access, lane } = expression.formula;
  const emulator = expression.context.emulator();
  const isInLoop = (pc: number): boolean => emulator.flowAt(pc)?.isInLoop(pc) ?? false;
  // The test of a loop that has ended guards nothing.
  const branches = [access.decisions, access.decisions?.previous].flatMap((decision) =>
    decision && (isInLoop(access.step.pc) || !isInLoop(decision.step.pc)) ? decision.conditions : [],
  );
  const conditions = [...access.conditions, ...branches];
  const inAddress = new Set(expression.formula.sources.map(keyOf));
  const tested = decidersOf(conditions, lane).filter(
    (laneValue) => !inAddress.has(keyOf(laneValue)) && wordOf(laneValue),
  );
  return tested.flatMap((laneValue) => {
    const parameter = parameterOf(expression.context, laneValue);
    return parameter && parameter.bytes <= 8 ? argumentAt(expression, laneValue, String(wordOf(laneValue))) : [];
  });
}

function missingCheck(expression: AddressExpression, isSure: boolean): AdvisedCause {
  const { context, formula, pointer, validRange } = expression;
  const isFromPointer = pointer && (isPooled(context, pointer) || isViewOf(pointer));
  const offset = formula.total - (pointer?.value ?? 0n) - (isFromPointer ? 0n : validRange.least);
  const isGlobal = expression.space === "global";
  const size = BigInt((isGlobal && dtypeAt(context, pointer)?.bytes) || 0);
  const value = String(isGlobal ? offset / (size || 1n) : formula.total - BigInt(context.sharedStart));
  const [tested, guard] = [testedArguments(expression), isTriton(expression) ? "mask" : "bounds check"] as const;
  const fix = isTriton(expression)
    ? "Give the load or store a mask: `mask=offsets < size`."
    : "Test the index first: `if (index < size)`.";
  const advice = value.startsWith("-")
    ? `The index is negative, so no test against a size stops it. Look for a -1 that stands for "none" or a step back from the first element, and test for that before the access.`
    : size && tested.some((scalar) => fitsAnother(expression, scalar, offset / size))
      ? `The ${guard} fits another argument, which has just that many elements. Pass a buffer as large, and a contiguous one: an expanded tensor is smaller than its shape.`
      : `${tested.length > 0 ? `Correct the ${guard} or the size that it uses.` : fix} If the kernel is right, the buffer is too small for this launch.`;
  const claim: Claim = {
    kind: "missing-bounds-check",
    guard,
    reached: { unit: size ? "element" : "byte", value },
    scalars: tested,
    extent: extentOf(expression),
    chain: chainFrom(expression, expression.indices),
  };
  return { cause: decided(claim, !isSure && "partial-proof"), advice };
}

/** An argument that puts the address out of bounds for the very first thread. */
function badArgument(expression: AddressExpression): AdvisedCause | undefined {
  const { context, formula, pointer, indices } = expression;
  const firstThread = indices
    .filter((leaf) => leaf.value.origin.kind !== "constant")
    .map((leaf): [number, bigint] => [keyOf(leaf), 0n]);
  const offsetWith = (...zeroed: LaneValue[]): bigint =>
    formula.totalWith(new Map([...firstThread, ...zeroed.map((leaf): [number, bigint] => [keyOf(leaf), 0n])])) -
    (pointer?.value ?? 0n);
  if (
    expression.space !== "global" ||
    isInValidRange(expression, offsetWith()) ||
    context.emulator().flowAt(context.pc)?.isInLoop(formula.access.step.pc)
  )
    return undefined;
  const blamed = indices.filter((leaf) => parameterOf(context, leaf) && isInValidRange(expression, offsetWith(leaf)));
  // A lone argument with a large step is a stride, and the buffer may as well be too short for it.
  const elementBytes = BigInt(dtypeAt(context, pointer)?.bytes ?? formula.access.use.bytes ?? 1);
  if (blamed.length === 1 && blamed.some((leaf) => formula.stepOf(leaf) > elementBytes)) return undefined;
  if (blamed.length === 0) return undefined;
  const scalars = blamed.map((leaf) => argumentAt(expression, leaf, String(formula.valueOf(leaf))));
  return {
    cause: decided({ kind: "bad-index", scalars, extent: extentOf(expression), chain: chainFrom(expression, blamed) }),
    advice: "Check the values that the launch passes.",
  };
}

/** The value that a search starts from, left in place because nothing was found. */
function sentinel(expression: AddressExpression): AdvisedCause | undefined {
  const { formula, pointer } = expression;
  const leaf = formula.leaves.find(
    (laneValue) =>
      laneValue.value.origin.kind === "literal" && [2 ** 31 - 1, -(2 ** 31)].includes(wordOf(laneValue) ?? 0),
  );
  if (!leaf || !isInValidRange(expression, formula.total - formula.contributionOf(leaf) - (pointer?.value ?? 0n)))
    return undefined;
  const constant = String(wordOf(leaf));
  return {
    cause: decided({ kind: "bad-index", constant, extent: extentOf(expression), chain: chainFrom(expression, [leaf]) }),
    advice: "Look for a search that found nothing, as one for a maximum does among NaNs.",
  };
}

export function overrunCause(expression: AddressExpression): AdvisedCause {
  const { formula, pointer, indices } = expression;
  const fromMemory = indices.filter(({ value }) => value.taint & TAINT.loads);
  const needsData = isInValidRange(
    expression,
    formula.total - formula.contributionOf(...fromMemory) - (pointer?.value ?? 0n),
  );
  const isSure = !needsData && !loopsOnData(expression);
  return (
    sentinel(expression) ??
    wrongLayout(expression, isSure) ??
    badArgument(expression) ??
    missingCheck(expression, isSure)
  );
}
