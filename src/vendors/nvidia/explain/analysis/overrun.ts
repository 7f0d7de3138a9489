/** Causes in which no loaded element is at fault: the kernel's own indices leave the buffer. */
import { keyOf, wordOf } from "../../isa/emulator/provenance.js";
import { type LaneValue, TAINT } from "../../isa/emulator/value.js";
import { type AddressExpression, extentText, isInValidRange, isTriton } from "./address-expression.js";
import { chainFrom, sourceName } from "./chain.js";
import { decidersOf, loopsOnData } from "./decisions.js";
import { dtypeAt } from "./element.js";
import { isPooled, parameterOf } from "./pointer.js";
import { type Reason, reasonFrom, sentences } from "./reason.js";

/** The scalar arguments that the access's own conditions, and the latest branches before it, were tested against. */
function testedArguments(expression: AddressExpression): string[] {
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
    const name = sourceName(expression, laneValue) ?? `argument ${parameter?.argument}`;
    return parameter && parameter.bytes <= 8 ? [`${name} (${wordOf(laneValue)})`] : [];
  });
}

function missingCheck(expression: AddressExpression): Reason {
  const { context, formula, pointer, validRange } = expression;
  const offset =
    formula.total - (pointer?.value ?? 0n) - (pointer && isPooled(context, pointer) ? 0n : validRange.least);
  const size = BigInt(dtypeAt(context, pointer)?.bytes ?? 0);
  const reached =
    expression.space !== "global"
      ? `byte ${formula.total - BigInt(context.sharedStart)}`
      : size
        ? `element ${offset / size}`
        : `byte ${offset}`;
  const [tested, check] = [testedArguments(expression), isTriton(expression) ? "mask" : "bounds check"];
  const guard = tested.length > 0 ? `the test against ${tested.join(" and ")} lets it through` : `no ${check} stops it`;
  const fix = isTriton(expression)
    ? "Give the load or store a mask: `mask=offsets < size`."
    : "Test the index first: `if (index < size)`.";
  const advice = `${tested.length > 0 ? `Correct the ${check} or the size that it uses.` : fix} If the kernel is right, the buffer is too small for this launch.`;
  return reasonFrom(
    "missing-bounds-check",
    sentences(`the index reaches ${reached} and ${guard}`, extentText(expression)),
    advice,
    undefined,
    chainFrom(expression, expression.indices),
  );
}

/** An argument that puts the address out of bounds for the very first thread. */
function badArgument(expression: AddressExpression): Reason | undefined {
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
  const guilty = indices.filter((leaf) => parameterOf(context, leaf) && isInValidRange(expression, offsetWith(leaf)));
  // A lone argument with a large step is a stride, and the buffer may as well be too short for it.
  const elementBytes = BigInt(dtypeAt(context, pointer)?.bytes ?? formula.access.use.bytes ?? 1);
  if (guilty.length === 1 && guilty.some((leaf) => formula.stepOf(leaf) > elementBytes)) return undefined;
  const names = guilty.map(
    (leaf) =>
      `${sourceName(expression, leaf) ?? `argument ${parameterOf(context, leaf)?.argument}`} is ${formula.valueOf(leaf)}`,
  );
  if (names.length === 0) return undefined;
  return reasonFrom(
    "bad-index",
    sentences(names.join(" and "), extentText(expression)),
    "Check the values that the launch passes.",
    undefined,
    chainFrom(expression, guilty),
  );
}

/** The value that a search starts from, left in place because nothing was found. */
function sentinel(expression: AddressExpression): Reason | undefined {
  const { formula, pointer } = expression;
  const leaf = formula.leaves.find(
    (laneValue) =>
      laneValue.value.origin.kind === "literal" && [2 ** 31 - 1, -(2 ** 31)].includes(wordOf(laneValue) ?? 0),
  );
  if (!leaf || !isInValidRange(expression, formula.total - formula.shareOf(leaf) - (pointer?.value ?? 0n)))
    return undefined;
  const text = sentences(`the index is the kernel's own constant ${wordOf(leaf)}`, extentText(expression));
  const advice = "Look for a search that found nothing, as one for a maximum does among NaNs.";
  return reasonFrom("bad-index", text, advice, undefined, chainFrom(expression, [leaf]));
}

export function overrunCause(expression: AddressExpression): Reason {
  const { formula, pointer, indices } = expression;
  const fromMemory = indices.filter(({ value }) => value.taint & TAINT.loads);
  const needsData = isInValidRange(expression, formula.total - formula.shareOf(...fromMemory) - (pointer?.value ?? 0n));
  return (
    sentinel(expression) ??
    badArgument(expression) ?? { ...missingCheck(expression), unproven: needsData || loopsOnData(expression) }
  );
}
