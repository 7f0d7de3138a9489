/** Says why an address is bad. */

import { FIND_THE_WRITER } from "../../../../model/advice.js";
import { type Claim, type Doubt, decided } from "../../../../model/cause.js";
import type { ChainStep } from "../../../../model/operands.js";
import { sole } from "../../../../util/lists.js";
import { plural } from "../../../../util/units.js";
import { ancestorsOf, keyOf, wordOf } from "../../isa/emulator/provenance.js";
import { hasLane } from "../../isa/emulator/value.js";
import {
  type AddressExpression,
  addressExpressionOf,
  extentOf,
  isInValidRange,
  isTriton,
} from "./address-expression.js";
import { type BlamedElement, blameByFormula, blameByTrial, singleOut } from "./blame.js";
import { chainFrom, elementStep, expressionOf, lineOf, scalarOf } from "./chain.js";
import type { Context } from "./context.js";
import { loopBound } from "./decisions.js";
import { nameOf } from "./element.js";
import { misreadIndex, otherTypesBits } from "./misread.js";
import type { Wrap } from "./overflow.js";
import { overrunCause } from "./overrun.js";
import { pointerOf, pointersInto } from "./pointer.js";
import { pointerCause } from "./pointer-cause.js";
import type { LaneAccess } from "./resident.js";
import type { AdvisedCause } from "./site.js";
import { alignmentOf, chipBounds, isInside } from "./validity.js";

/** How many loads back an overrun is followed. */
const MAX_DEPTH = 3;
const MAX_LOADS = 16;

function chainOf(expression: AddressExpression, { load, element, leaf }: BlamedElement, wrap?: Wrap): ChainStep[] {
  if (expression.fit.kind === "unexplained")
    return [elementStep(expression, load, element), ...chainFrom(expression, [])];
  const derived: ChainStep[] =
    keyOf(leaf) === keyOf(load)
      ? []
      : [{ step: "index", value: String(expression.formula.valueOf(leaf)), line: lineOf(expression, leaf) }];
  return [elementStep(expression, load, element), ...derived, ...chainFrom(expression, [leaf], wrap)];
}

/** In a pool no buffer's end is known. An element past another argument's pointer was probably read by an overrun. */
function liesInAnotherArgument(
  { context }: AddressExpression,
  { load: { value, lane }, element }: BlamedElement,
): boolean {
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
function isStrideTooLong(expression: AddressExpression, { leaf, load }: BlamedElement): boolean {
  const { formula, validRange, fit } = expression;
  const exceedsRange = (distance: bigint): boolean => distance ** 2n > (validRange.limit - validRange.least) ** 2n;
  const isUsedAsLoaded = fit.kind !== "unexplained" && keyOf(leaf) === keyOf(load);
  return isUsedAsLoaded && exceedsRange(formula.stepOf(leaf)) && !exceedsRange(formula.valueOf(leaf));
}

function badIndex(expression: AddressExpression, blamed: BlamedElement, doubt?: Doubt): AdvisedCause {
  const { element, leaf } = blamed;
  const misread = misreadIndex(expression, blamed);
  if (misread) return { cause: decided(misread.claim, doubt), advice: misread.advice, element };
  const extent = extentOf(
    expression,
    expression.fit.kind === "unexplained" ? undefined : expression.formula.stepOf(leaf),
  );
  const { bits, advice = FIND_THE_WRITER[element.operand.role === "counters" ? "counter" : "index"] } =
    otherTypesBits(expression, blamed) ?? {};
  const chain = chainOf(expression, blamed);
  const claim: Claim = { kind: "bad-index", element: element.operand, ...(bits && { bits }), extent, chain };
  if (liesInAnotherArgument(expression, blamed)) doubt ??= "pooled-buffer";
  if (isStrideTooLong(expression, blamed)) doubt ??= "long-stride";
  return { cause: decided(claim, doubt), advice, element };
}

function overflow(expression: AddressExpression, wrap: Wrap, doubt: Doubt | false): AdvisedCause {
  const { formula } = expression;
  const feeding = new Set(ancestorsOf([wrap.laneValue]).map(keyOf));
  const fed = { ...expression, indices: expression.indices.filter((leaf) => feeding.has(keyOf(leaf))) };
  const blamed = singleOut(
    expression,
    blameByFormula(fed, (contribution) => contribution >= 2n ** 30n || contribution <= -(2n ** 30n)),
  );
  const line = lineOf(expression, wrap.laneValue);
  const cast = isTriton(expression) ? "`index.to(tl.int64) * stride`" : "`(int64_t)index * stride`";
  const advice = `Compute the offset${line ? ` on line ${line}` : ""} in 64 bits, by casting before the arithmetic: ${cast}.`;
  const claim: Claim = {
    kind: "int32-overflow",
    element: blamed?.element.operand,
    terms: expressionOf(expression, wrap.laneValue),
    value: String(formula.valueOf(wrap.laneValue)),
    wrapped: String(wrap.kept),
    chain: blamed ? chainOf(expression, blamed, wrap) : chainFrom(expression, fed.indices, wrap),
  };
  return { cause: decided(claim, doubt), advice, element: blamed?.element };
}

function misalignment(expression: AddressExpression): AdvisedCause | undefined {
  const { context, formula, pointer } = expression;
  const width = BigInt(alignmentOf(formula.access));
  const name = pointer?.value === undefined ? undefined : nameOf(context, pointer);
  const common = {
    kind: "misaligned-offset",
    access: formula.access.use.kind,
    alignment: Number(width),
    pointer: name,
  } as const;
  const advice = `Keep the offset a multiple of ${plural(width, "byte")}, or use narrower accesses${isTriton(expression) ? "; check any `tl.multiple_of` hint" : ""}.`;
  if (pointer?.value !== undefined && pointer.value % width !== 0n) {
    return {
      cause: decided({ ...common, bytes: Number(pointer.value % width) }),
      advice: "Pass an aligned pointer: a slice or a view may not be one. Or use narrower accesses.",
    };
  }
  const blamed = singleOut(
    expression,
    blameByFormula(expression, (contribution) => contribution % width !== 0n),
  );
  const offset = formula.access.exactAddress(formula.lane) - (pointer?.value ?? 0n);
  const where = name ? { value: String(offset) } : { bytes: Number(offset % width) };
  const chain = blamed ? chainOf(expression, blamed) : chainFrom(expression, expression.indices);
  const element = blamed?.element;
  const term = expression.space === "shared" && !blamed ? misaligningTerm(expression, width) : undefined;
  const cause = decided({ ...common, ...where, ...term, element: element?.operand, chain });
  const divide = `Where shared memory is divided, round each offset up to a multiple of ${plural(width, "byte")}, or put the widest elements first.`;
  return { cause, advice: term ? divide : advice, element };
}

/** The one term that is out of line, if it is the same for the whole warp, as the size of an earlier array is. */
function misaligningTerm(expression: AddressExpression, width: bigint) {
  const { context, formula, indices } = expression;
  const leaf = sole(indices.filter((each) => formula.contributionOf(each) % width !== 0n));
  if (!leaf?.value.uniform) return undefined;
  const factors = [scalarOf(context, leaf, String(formula.valueOf(leaf))), { constant: String(formula.stepOf(leaf)) }];
  return { terms: [{ factors }], line: lineOf(expression, formula.usersOf(leaf)[0] ?? leaf) };
}

/** An index that was itself read from outside its buffer is garbage, and the earlier read is the bug. */
function earlierOverrun({ context, formula }: AddressExpression, depth: number): AdvisedCause | undefined {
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
function runawayLoop(expression: AddressExpression): AdvisedCause | undefined {
  const { formula, pointer } = expression;
  const bound = loopBound(expression);
  if (!bound) return undefined;
  const { load, element } = bound;
  const { first } = formula.access;
  const beganInside =
    hasLane(first.known, formula.lane) &&
    isInValidRange(expression, first.exactAddress(formula.lane) - (pointer?.value ?? 0n));
  if (!beganInside) return undefined;
  const chain = [elementStep(expression, load, element), ...chainFrom(expression, [])];
  const cause = decided({
    kind: "bad-index",
    element: element.operand,
    boundsLoop: true,
    extent: extentOf(expression),
    chain,
  });
  return { cause, advice: FIND_THE_WRITER.index, element };
}

/** Whether every word that went into the address has a known value and a known provenance. */
const isTraced = ({ formula }: AddressExpression): boolean =>
  formula.sources.every(
    (laneValue) => !/opaque|moved/.test(laneValue.value.origin.kind) && wordOf(laneValue) !== undefined,
  );

function outliersOf(expression: AddressExpression): BlamedElement[] {
  const { formula, pointer, fit, space } = expression;
  const isExact = fit.kind !== "unexplained";
  const start = pointer?.value ?? (space === "global" ? 0n : BigInt(chipBounds(expression.context, space).start));
  const offset = (isExact ? formula.total : formula.access.exactAddress(formula.lane)) - start;
  // A small negative element is outside the buffer by itself too, but is no cause of an address far past its end.
  const accounts = (contribution: bigint): boolean =>
    (formula.access.isWide && !pointer) ||
    isInValidRange(expression, offset - contribution) ||
    contribution ** 2n >= (offset - contribution) ** 2n;
  const isBad = (contribution: bigint): boolean =>
    !isInValidRange(expression, contribution) && !isInValidRange(expression, offset) && accounts(contribution);
  const byFormula = isExact ? blameByFormula(expression, isBad) : [];
  if (byFormula.length > 0 || fit.kind === "wrapped") return byFormula;
  return blameByTrial(
    expression,
    (contribution) => isBad(contribution) && isInValidRange(expression, offset - contribution),
  );
}

function indexCause(expression: AddressExpression): AdvisedCause | undefined {
  const { formula, pointer, fit, space } = expression;
  const hasBounds =
    space === "global"
      ? pointer?.region !== undefined
      : space === "shared" && expression.context.site.sharedBytes !== undefined;
  const offset = formula.total - (pointer?.value ?? 0n);
  if (fit.kind === "wrapped" && pointer && isInValidRange(expression, offset))
    return overflow(expression, fit, !hasBounds && "unknown-size");
  const outliers = outliersOf(expression);
  const blamed = singleOut(expression, outliers);
  if (blamed) return badIndex(expression, blamed);
  if (outliers[0]) return badIndex(expression, outliers[0], "rival-elements");
  if (fit.kind === "wrapped" && pointer) return overflow(expression, fit, !isTraced(expression) && "partial-proof");

  const isExplained = hasBounds && isTraced(expression) && fit.kind === "exact";
  const runaway = isExplained ? runawayLoop(expression) : undefined;
  if (runaway) return runaway;
  // An element that is in range by itself may still be too large for the rest of the address.
  const [likely] = blameByFormula(expression, (contribution) => 2n * contribution * contribution > offset * offset);
  if (likely) return badIndex(expression, likely, "partial-proof");
  return isExplained ? overrunCause(expression) : undefined;
}

function boundsCause(expression: AddressExpression, depth: number): AdvisedCause | undefined {
  const { access, lane } = expression.formula;
  return (
    earlierOverrun(expression, depth) ??
    (expression.pointer && pointerCause(expression.context, expression.pointer, access.exactAddress(lane))) ??
    indexCause(expression)
  );
}

export function causeOf(context: Context, laneAccess: LaneAccess): AdvisedCause | undefined {
  const expression = addressExpressionOf(context, laneAccess);
  if (hasLane(laneAccess.access.known, laneAccess.lane))
    return context.site.fault === "misaligned" ? misalignment(expression) : boundsCause(expression, 0);
  const pointer = pointerOf(context, laneAccess.access, laneAccess.lane);
  return earlierOverrun(expression, 0) ?? (pointer && pointerCause(context, pointer));
}
