/** Causes in which no loaded element is at fault: the kernel's own indices leave the buffer. */
import { keyOf, wordOf } from "../../isa/emulator/history.js";
import { type Cell, TAINT } from "../../isa/emulator/value.js";
import { chainFrom, sourceName } from "./chain.js";
import { decidersOf, loopsOnData } from "./decisions.js";
import { dtypeAt } from "./element.js";
import { isPooled, parameterOf } from "./pointer.js";
import { type Reason, reasonFrom, sentences } from "./reason.js";
import { extentText, isInRoom, isTriton, type Trail } from "./trail.js";

/** The scalar arguments that the access's own conditions, and the latest branches before it, were tested against. */
function testedArguments(trail: Trail): string[] {
  const { touch, lane } = trail.formula;
  const machine = trail.given.machine();
  const isInLoop = (pc: number): boolean => machine.flowAt(pc)?.isInLoop(pc) ?? false;
  // The test of a loop that has ended guards nothing.
  const branches = [touch.decisions, touch.decisions?.previous].flatMap((decision) =>
    decision && (isInLoop(touch.step.pc) || !isInLoop(decision.step.pc)) ? decision.conditions : [],
  );
  const conditions = [...touch.conditions, ...branches];
  const inAddress = new Set(trail.formula.sources.map(keyOf));
  const tested = decidersOf(conditions, lane).filter((cell) => !inAddress.has(keyOf(cell)) && wordOf(cell));
  return tested.flatMap((cell) => {
    const parameter = parameterOf(trail.given, cell);
    const name = sourceName(trail, cell) ?? `argument ${parameter?.argument}`;
    return parameter && parameter.bytes <= 8 ? [`${name} (${wordOf(cell)})`] : [];
  });
}

function missingCheck(trail: Trail): Reason {
  const { given, formula, pointer, room } = trail;
  const offset = formula.total - (pointer?.value ?? 0n) - (pointer && isPooled(given, pointer) ? 0n : room.least);
  const size = BigInt(dtypeAt(given, pointer)?.bytes ?? 0);
  const reached =
    trail.space !== "global"
      ? `byte ${formula.total - BigInt(given.sharedStart)}`
      : size
        ? `element ${offset / size}`
        : `byte ${offset}`;
  const [tested, check] = [testedArguments(trail), isTriton(trail) ? "mask" : "bounds check"];
  const guard = tested.length > 0 ? `the test against ${tested.join(" and ")} lets it through` : `no ${check} stops it`;
  const fix = isTriton(trail)
    ? "Give the load or store a mask: `mask=offsets < size`."
    : "Test the index first: `if (index < size)`.";
  const advice = `${tested.length > 0 ? `Correct the ${check} or the size that it uses.` : fix} If the kernel is right, the buffer is too small for this launch.`;
  return reasonFrom(
    "missing-bounds-check",
    sentences(`the index reaches ${reached} and ${guard}`, extentText(trail)),
    advice,
    undefined,
    chainFrom(trail, trail.indices),
  );
}

/** An argument that puts the address out of bounds for the very first thread. */
function badArgument(trail: Trail): Reason | undefined {
  const { given, formula, pointer, indices } = trail;
  const firstThread = indices
    .filter((leaf) => leaf.value.origin.kind !== "constant")
    .map((leaf): [number, bigint] => [keyOf(leaf), 0n]);
  const offsetWith = (...zeroed: Cell[]): bigint =>
    formula.totalWith(new Map([...firstThread, ...zeroed.map((leaf): [number, bigint] => [keyOf(leaf), 0n])])) -
    (pointer?.value ?? 0n);
  if (
    trail.space !== "global" ||
    isInRoom(trail, offsetWith()) ||
    given.machine().flowAt(given.pc)?.isInLoop(formula.touch.step.pc)
  )
    return undefined;
  const guilty = indices.filter((leaf) => parameterOf(given, leaf) && isInRoom(trail, offsetWith(leaf)));
  // A lone argument with a large step is a stride, and the buffer may as well be too short for it.
  const elementBytes = BigInt(dtypeAt(given, pointer)?.bytes ?? formula.touch.use.bytes ?? 1);
  if (guilty.length === 1 && guilty.some((leaf) => formula.stepOf(leaf) > elementBytes)) return undefined;
  const names = guilty.map(
    (leaf) =>
      `${sourceName(trail, leaf) ?? `argument ${parameterOf(given, leaf)?.argument}`} is ${formula.valueOf(leaf)}`,
  );
  if (names.length === 0) return undefined;
  return reasonFrom(
    "bad-index",
    sentences(names.join(" and "), extentText(trail)),
    "Check the values that the launch passes.",
    undefined,
    chainFrom(trail, guilty),
  );
}

/** The value that a search starts from, left in place because nothing was found. */
function sentinel(trail: Trail): Reason | undefined {
  const { formula, pointer } = trail;
  const leaf = formula.leaves.find(
    (cell) => cell.value.origin.kind === "literal" && [2 ** 31 - 1, -(2 ** 31)].includes(wordOf(cell) ?? 0),
  );
  if (!leaf || !isInRoom(trail, formula.total - formula.shareOf(leaf) - (pointer?.value ?? 0n))) return undefined;
  const text = sentences(`the index is the kernel's own constant ${wordOf(leaf)}`, extentText(trail));
  const advice = "Look for a search that found nothing, as one for a maximum does among NaNs.";
  return reasonFrom("bad-index", text, advice, undefined, chainFrom(trail, [leaf]));
}

export function overrunCause(trail: Trail): Reason {
  const { formula, pointer, indices } = trail;
  const fromMemory = indices.filter(({ value }) => value.taint & TAINT.loads);
  const needsData = isInRoom(trail, formula.total - formula.shareOf(...fromMemory) - (pointer?.value ?? 0n));
  return sentinel(trail) ?? badArgument(trail) ?? { ...missingCheck(trail), unproven: needsData || loopsOnData(trail) };
}
