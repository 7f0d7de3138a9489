/** Says why an address is bad. */
import { plural } from "../../../../util/units.js";
import { ancestorsOf, keyOf, wordOf } from "../../isa/emulator/provenance.js";
import { hasLane, type LaneValue } from "../../isa/emulator/value.js";
import {
  type AddressExpression,
  addressExpressionOf,
  extentText,
  isInValidRange,
  isTriton,
} from "./address-expression.js";
import { type Culprit, culpritsBy, culpritsByTrial, onlyCulprit } from "./blame.js";
import { type Chain, chainFrom, elementStep, expressionOf, lineOf } from "./chain.js";
import type { Context } from "./context.js";
import { loopBound } from "./decisions.js";
import { labelOf } from "./element.js";
import { overrunCause } from "./overrun.js";
import { pointerOf, pointersInto } from "./pointer.js";
import { pointerCause } from "./pointer-cause.js";
import { type Reason, reasonFrom, sentences } from "./reason.js";
import type { LaneAccess } from "./resident.js";
import { alignmentOf, chipBounds, isInside } from "./validity.js";

/** How many loads back an overrun is followed. */
const MAX_DEPTH = 3;
const MAX_LOADS = 16;

const CHECK_THE_SOURCE = "Find what wrote that element, or check the indices before the launch.";

function chainOf(
  expression: AddressExpression,
  { load, element, leaf }: Culprit,
  wrap?: { laneValue: LaneValue; kept: bigint },
): Chain {
  if (expression.fit.kind === "unexplained")
    return [elementStep(expression, load, element), ...chainFrom(expression, [])];
  const derived =
    keyOf(leaf) === keyOf(load)
      ? []
      : [
          {
            text: "index made from it",
            value: String(expression.formula.valueOf(leaf)),
            line: lineOf(expression, leaf),
          },
        ];
  return [elementStep(expression, load, element), ...derived, ...chainFrom(expression, [leaf], wrap)];
}

/** A pool does not say where its buffers end, but an element past another argument's pointer is likely an overrun's garbage. */
function liesInAnotherArgument({ context }: AddressExpression, { load: { value, lane }, element }: Culprit): boolean {
  const { region, value: start = 0n } =
    (value.origin.kind === "loaded" && pointerOf(context, value.origin.access, lane)) || {};
  return (
    region !== undefined && pointersInto(context, region).some((other) => other > start && other <= element.address)
  );
}

/**
 * Where even an element of 1 would leave the buffer, what multiplies it is at least as much to blame,
 * unless the element would leave the buffer with any stride.
 */
function isStrideTooLong(expression: AddressExpression, { leaf, load }: Culprit): boolean {
  const { formula, validRange, fit } = expression;
  const exceedsRange = (distance: bigint): boolean => distance ** 2n > (validRange.limit - validRange.least) ** 2n;
  const isUsedAsLoaded = fit.kind !== "unexplained" && keyOf(leaf) === keyOf(load);
  return isUsedAsLoaded && exceedsRange(formula.stepOf(leaf)) && !exceedsRange(formula.valueOf(leaf));
}

function badIndex(expression: AddressExpression, culprit: Culprit): Reason {
  const { label, value } = culprit.element;
  const step = expression.fit.kind === "unexplained" ? undefined : expression.formula.stepOf(culprit.leaf);
  const text = sentences(`${label} is ${value}`, extentText(expression, step));
  const reason = reasonFrom("bad-index", text, CHECK_THE_SOURCE, culprit.element, chainOf(expression, culprit));
  return { ...reason, unproven: liesInAnotherArgument(expression, culprit) || isStrideTooLong(expression, culprit) };
}

function overflow(expression: AddressExpression, wrap: { laneValue: LaneValue; kept: bigint }): Reason {
  const { formula } = expression;
  const feeding = new Set(ancestorsOf([wrap.laneValue]).map(keyOf));
  const fed = { ...expression, indices: expression.indices.filter((leaf) => feeding.has(keyOf(leaf))) };
  const culprit = onlyCulprit(
    expression,
    culpritsBy(fed, (share) => share >= 2n ** 30n || share <= -(2n ** 30n)),
  );
  const line = lineOf(expression, wrap.laneValue);
  const wrapped = `${expressionOf(expression, wrap.laneValue)} is ${formula.valueOf(wrap.laneValue)}, which wraps to ${wrap.kept} in 32 bits`;
  const text = culprit ? `${culprit.element.label} is ${culprit.element.value}, and ${wrapped}` : wrapped;
  const cast = isTriton(expression) ? "`index.to(tl.int64) * stride`" : "`(int64_t)index * stride`";
  const advice = `Compute the offset${line ? ` on line ${line}` : ""} in 64 bits, by casting before the arithmetic: ${cast}.`;
  const chain = culprit ? chainOf(expression, culprit, wrap) : chainFrom(expression, fed.indices, wrap);
  return reasonFrom("int32-overflow", text, advice, culprit?.element, chain);
}

function misalignment(expression: AddressExpression): Reason | undefined {
  const { context, formula, pointer } = expression;
  const width = BigInt(alignmentOf(formula.access));
  const { kind } = formula.access.use;
  const needs = `${kind === "atomic" ? "an" : "a"} ${kind} of ${plural(width, "byte")} needs a multiple of ${width}`;
  const advice = `Keep the offset a multiple of ${plural(width, "byte")}, or use narrower accesses${isTriton(expression) ? "; check any `tl.multiple_of` hint" : ""}.`;
  if (pointer?.value !== undefined && pointer.value % width !== 0n) {
    const text = `${labelOf(context, pointer)} starts ${plural(pointer.value % width, "byte")} past a boundary, and ${needs}`;
    return reasonFrom(
      "misaligned-offset",
      text,
      "Pass an aligned pointer: a slice or a view may not be one. Or use narrower accesses.",
    );
  }
  const culprit = onlyCulprit(
    expression,
    culpritsBy(expression, (share) => share % width !== 0n),
  );
  const offset = formula.access.exactAddress(formula.lane) - (pointer?.value ?? 0n);
  const where =
    pointer?.value === undefined
      ? `the address is ${offset % width} past a boundary`
      : `the offset into ${labelOf(context, pointer)} is ${plural(offset, "byte")}`;
  const text = `${culprit ? `${culprit.element.label} is ${culprit.element.value}, so ` : ""}${where}; ${needs}`;
  return reasonFrom(
    "misaligned-offset",
    text,
    advice,
    culprit?.element,
    culprit ? chainOf(expression, culprit) : chainFrom(expression, expression.indices),
  );
}

/** An index that was itself read from outside its buffer is garbage, and the earlier read is the bug. */
function earlierOverrun({ context, formula }: AddressExpression, depth: number): Reason | undefined {
  const loads = formula.sources.flatMap(({ value: { origin }, lane }) =>
    origin.kind === "loaded" ? [{ access: origin.access, lane }] : [],
  );
  for (const { access, lane } of depth < MAX_DEPTH ? loads.slice(-MAX_LOADS) : []) {
    const region = hasLane(access.known, lane) ? pointerOf(context, access, lane)?.region : undefined;
    if (region && !isInside(region, access.exactAddress(lane)))
      return boundsCause(addressExpressionOf(context, { access, lane }), depth + 1);
  }
  return undefined;
}

/** A loop's bound is at fault only if the loop began inside the buffer. */
function runawayLoop(expression: AddressExpression): Reason | undefined {
  const { formula, pointer } = expression;
  const bound = loopBound(expression);
  if (!bound) return undefined;
  const { load, element } = bound;
  const text = sentences(`${element.label} is ${element.value} and bounds the loop`, extentText(expression));
  const chain = [elementStep(expression, load, element), ...chainFrom(expression, [])];
  const { first } = formula.access;
  const beganInside =
    hasLane(first.known, formula.lane) &&
    isInValidRange(expression, first.exactAddress(formula.lane) - (pointer?.value ?? 0n));
  return { ...reasonFrom("bad-index", text, CHECK_THE_SOURCE, element, chain), unproven: !beganInside };
}

/** Whether every word that went into the address is known, and known by its history. */
const isTraced = ({ formula }: AddressExpression): boolean =>
  formula.sources.every(
    (laneValue) => !/opaque|moved/.test(laneValue.value.origin.kind) && wordOf(laneValue) !== undefined,
  );

function outliersOf(expression: AddressExpression): Culprit[] {
  const { formula, pointer, fit, space } = expression;
  const isExact = fit.kind !== "unexplained";
  const start = pointer?.value ?? (space === "global" ? 0n : BigInt(chipBounds(expression.context, space).start));
  const offset = (isExact ? formula.total : formula.access.exactAddress(formula.lane)) - start;
  // A small negative element is outside the buffer by itself too, but is no cause of an address far past its end.
  const accounts = (share: bigint): boolean =>
    (formula.access.isWide && !pointer) ||
    isInValidRange(expression, offset - share) ||
    share ** 2n >= (offset - share) ** 2n;
  const isBad = (share: bigint): boolean =>
    !isInValidRange(expression, share) && !isInValidRange(expression, offset) && accounts(share);
  const byFormula = isExact ? culpritsBy(expression, isBad) : [];
  if (byFormula.length > 0 || fit.kind === "wrapped") return byFormula;
  return culpritsByTrial(expression, (share) => isBad(share) && isInValidRange(expression, offset - share));
}

function indexCause(expression: AddressExpression): Reason | undefined {
  const { formula, pointer, fit, space } = expression;
  const hasBounds =
    space === "global"
      ? pointer?.region !== undefined
      : space === "shared" && expression.context.site.sharedBytes !== undefined;
  const offset = formula.total - (pointer?.value ?? 0n);
  if (fit.kind === "wrapped" && pointer && isInValidRange(expression, offset))
    return { ...overflow(expression, fit), unproven: !hasBounds };
  const outliers = outliersOf(expression);
  const culprit = onlyCulprit(expression, outliers);
  if (culprit) return badIndex(expression, culprit);
  if (outliers[0]) return { ...badIndex(expression, outliers[0]), unproven: true };
  if (fit.kind === "wrapped" && pointer) return { ...overflow(expression, fit), unproven: !isTraced(expression) };

  const isExplained = hasBounds && isTraced(expression) && fit.kind === "exact";
  const runaway = isExplained ? runawayLoop(expression) : undefined;
  if (runaway && !runaway.unproven) return runaway;
  // An element that is in range by itself may still be too large for the rest of the address.
  const [likely] = culpritsBy(expression, (share) => 2n * share * share > offset * offset);
  if (likely) return { ...badIndex(expression, likely), unproven: true };
  return isExplained ? overrunCause(expression) : undefined;
}

function boundsCause(expression: AddressExpression, depth: number): Reason | undefined {
  return (
    earlierOverrun(expression, depth) ??
    (expression.pointer && pointerCause(expression.context, expression.pointer)) ??
    indexCause(expression)
  );
}

export function causeOf(context: Context, laneAccess: LaneAccess): Reason | undefined {
  const expression = addressExpressionOf(context, laneAccess);
  if (hasLane(laneAccess.access.known, laneAccess.lane))
    return context.site.fault === "misaligned" ? misalignment(expression) : boundsCause(expression, 0);
  const pointer = pointerOf(context, laneAccess.access, laneAccess.lane);
  return earlierOverrun(expression, 0) ?? (pointer && pointerCause(context, pointer));
}
