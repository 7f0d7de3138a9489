/** Says why an address is bad. */
import { plural } from "../../../../util/units.js";
import { ancestorsOf, keyOf, wordOf } from "../../isa/emulator/history.js";
import { type Cell, hasLane } from "../../isa/emulator/value.js";
import { type Culprit, culpritsBy, culpritsByTrial, onlyCulprit } from "./blame.js";
import type { Case } from "./case.js";
import { type Chain, chainFrom, elementStep, expressionOf, lineOf } from "./chain.js";
import { loopBound } from "./decisions.js";
import { labelOf } from "./element.js";
import { overrunCause } from "./overrun.js";
import { pointerOf, pointersInto } from "./pointer.js";
import { pointerCause } from "./pointer-cause.js";
import { type Reason, reasonFrom, sentences } from "./reason.js";
import type { LaneAccess } from "./resident.js";
import { extentText, isInRoom, isTriton, type Trail, trailOf } from "./trail.js";
import { alignmentOf, chipBounds, isInside } from "./verdict.js";

/** How many loads back an overrun is followed. */
const MAX_DEPTH = 3;
const MAX_LOADS = 16;

const CHECK_THE_SOURCE = "Find what wrote that element, or check the indices before the launch.";

function chainOf(trail: Trail, { load, element, leaf }: Culprit, wrap?: { cell: Cell; kept: bigint }): Chain {
  if (trail.fit.kind === "unexplained") return [elementStep(trail, load, element), ...chainFrom(trail, [])];
  const derived =
    keyOf(leaf) === keyOf(load)
      ? []
      : [{ text: "index made from it", value: String(trail.formula.valueOf(leaf)), line: lineOf(trail, leaf) }];
  return [elementStep(trail, load, element), ...derived, ...chainFrom(trail, [leaf], wrap)];
}

/** A pool does not say where its buffers end, but an element past another argument's pointer is likely an overrun's garbage. */
function liesInAnotherArgument({ given }: Trail, { load: { value, lane }, element }: Culprit): boolean {
  const { region, value: start = 0n } =
    (value.origin.kind === "loaded" && pointerOf(given, value.origin.touch, lane)) || {};
  return region !== undefined && pointersInto(given, region).some((other) => other > start && other <= element.address);
}

/**
 * Where even an element of 1 would leave the buffer, what multiplies it is at least as much to blame,
 * unless the element would leave the buffer with any stride.
 */
function isStrideTooLong(trail: Trail, { leaf, load }: Culprit): boolean {
  const { formula, room, fit } = trail;
  const exceedsRoom = (distance: bigint): boolean => distance ** 2n > (room.limit - room.least) ** 2n;
  const isUsedAsLoaded = fit.kind !== "unexplained" && keyOf(leaf) === keyOf(load);
  return isUsedAsLoaded && exceedsRoom(formula.stepOf(leaf)) && !exceedsRoom(formula.valueOf(leaf));
}

function badIndex(trail: Trail, culprit: Culprit): Reason {
  const { label, value } = culprit.element;
  const step = trail.fit.kind === "unexplained" ? undefined : trail.formula.stepOf(culprit.leaf);
  const text = sentences(`${label} is ${value}`, extentText(trail, step));
  const reason = reasonFrom("bad-index", text, CHECK_THE_SOURCE, culprit.element, chainOf(trail, culprit));
  return { ...reason, unproven: liesInAnotherArgument(trail, culprit) || isStrideTooLong(trail, culprit) };
}

function overflow(trail: Trail, wrap: { cell: Cell; kept: bigint }): Reason {
  const { formula } = trail;
  const feeding = new Set(ancestorsOf([wrap.cell]).map(keyOf));
  const fed = { ...trail, indices: trail.indices.filter((leaf) => feeding.has(keyOf(leaf))) };
  const culprit = onlyCulprit(
    trail,
    culpritsBy(fed, (share) => share >= 2n ** 30n || share <= -(2n ** 30n)),
  );
  const line = lineOf(trail, wrap.cell);
  const wrapped = `${expressionOf(trail, wrap.cell)} is ${formula.valueOf(wrap.cell)}, which wraps to ${wrap.kept} in 32 bits`;
  const text = culprit ? `${culprit.element.label} is ${culprit.element.value}, and ${wrapped}` : wrapped;
  const cast = isTriton(trail) ? "`index.to(tl.int64) * stride`" : "`(int64_t)index * stride`";
  const advice = `Compute the offset${line ? ` on line ${line}` : ""} in 64 bits, by casting before the arithmetic: ${cast}.`;
  const chain = culprit ? chainOf(trail, culprit, wrap) : chainFrom(trail, fed.indices, wrap);
  return reasonFrom("int32-overflow", text, advice, culprit?.element, chain);
}

function misalignment(trail: Trail): Reason | undefined {
  const { given, formula, pointer } = trail;
  const width = BigInt(alignmentOf(formula.touch));
  const { kind } = formula.touch.use;
  const needs = `${kind === "atomic" ? "an" : "a"} ${kind} of ${plural(width, "byte")} needs a multiple of ${width}`;
  const advice = `Keep the offset a multiple of ${plural(width, "byte")}, or use narrower accesses${isTriton(trail) ? "; check any `tl.multiple_of` hint" : ""}.`;
  if (pointer?.value !== undefined && pointer.value % width !== 0n) {
    const text = `${labelOf(given, pointer)} starts ${plural(pointer.value % width, "byte")} past a boundary, and ${needs}`;
    return reasonFrom(
      "misaligned-offset",
      text,
      "Pass an aligned pointer: a slice or a view may not be one. Or use narrower accesses.",
    );
  }
  const culprit = onlyCulprit(
    trail,
    culpritsBy(trail, (share) => share % width !== 0n),
  );
  const offset = formula.touch.exactAddress(formula.lane) - (pointer?.value ?? 0n);
  const where =
    pointer?.value === undefined
      ? `the address is ${offset % width} past a boundary`
      : `the offset into ${labelOf(given, pointer)} is ${plural(offset, "byte")}`;
  const text = `${culprit ? `${culprit.element.label} is ${culprit.element.value}, so ` : ""}${where}; ${needs}`;
  return reasonFrom(
    "misaligned-offset",
    text,
    advice,
    culprit?.element,
    culprit ? chainOf(trail, culprit) : chainFrom(trail, trail.indices),
  );
}

/** An index that was itself read from outside its buffer is garbage, and the earlier read is the bug. */
function earlierOverrun({ given, formula }: Trail, depth: number): Reason | undefined {
  const loads = formula.sources.flatMap(({ value: { origin }, lane }) =>
    origin.kind === "loaded" ? [{ touch: origin.touch, lane }] : [],
  );
  for (const { touch, lane } of depth < MAX_DEPTH ? loads.slice(-MAX_LOADS) : []) {
    const region = hasLane(touch.known, lane) ? pointerOf(given, touch, lane)?.region : undefined;
    if (region && !isInside(region, touch.exactAddress(lane)))
      return boundsCause(trailOf(given, { touch, lane }), depth + 1);
  }
  return undefined;
}

/** A loop's bound is at fault only if the loop began inside the buffer. */
function runawayLoop(trail: Trail): Reason | undefined {
  const { formula, pointer } = trail;
  const bound = loopBound(trail);
  if (!bound) return undefined;
  const { load, element } = bound;
  const text = sentences(`${element.label} is ${element.value} and bounds the loop`, extentText(trail));
  const chain = [elementStep(trail, load, element), ...chainFrom(trail, [])];
  const { first } = formula.touch;
  const beganInside =
    hasLane(first.known, formula.lane) && isInRoom(trail, first.exactAddress(formula.lane) - (pointer?.value ?? 0n));
  return { ...reasonFrom("bad-index", text, CHECK_THE_SOURCE, element, chain), unproven: !beganInside };
}

/** Whether every word that went into the address is known, and known by its history. */
const isTraced = ({ formula }: Trail): boolean =>
  formula.sources.every((cell) => !/opaque|moved/.test(cell.value.origin.kind) && wordOf(cell) !== undefined);

function outliersOf(trail: Trail): Culprit[] {
  const { formula, pointer, fit, space } = trail;
  const isExact = fit.kind !== "unexplained";
  const start = pointer?.value ?? (space === "global" ? 0n : BigInt(chipBounds(trail.given, space).start));
  const offset = (isExact ? formula.total : formula.touch.exactAddress(formula.lane)) - start;
  // A small negative element is outside the buffer by itself too, but is no cause of an address far past its end.
  const accounts = (share: bigint): boolean =>
    (formula.touch.isWide && !pointer) || isInRoom(trail, offset - share) || share ** 2n >= (offset - share) ** 2n;
  const isBad = (share: bigint): boolean => !isInRoom(trail, share) && !isInRoom(trail, offset) && accounts(share);
  const byFormula = isExact ? culpritsBy(trail, isBad) : [];
  if (byFormula.length > 0 || fit.kind === "wrapped") return byFormula;
  return culpritsByTrial(trail, (share) => isBad(share) && isInRoom(trail, offset - share));
}

function indexCause(trail: Trail): Reason | undefined {
  const { formula, pointer, fit, space } = trail;
  const hasBounds =
    space === "global"
      ? pointer?.region !== undefined
      : space === "shared" && trail.given.site.sharedBytes !== undefined;
  const offset = formula.total - (pointer?.value ?? 0n);
  if (fit.kind === "wrapped" && pointer && isInRoom(trail, offset))
    return { ...overflow(trail, fit), unproven: !hasBounds };
  const outliers = outliersOf(trail);
  const culprit = onlyCulprit(trail, outliers);
  if (culprit) return badIndex(trail, culprit);
  if (outliers[0]) return { ...badIndex(trail, outliers[0]), unproven: true };
  if (fit.kind === "wrapped" && pointer) return { ...overflow(trail, fit), unproven: !isTraced(trail) };

  const isExplained = hasBounds && isTraced(trail) && fit.kind === "exact";
  const runaway = isExplained ? runawayLoop(trail) : undefined;
  if (runaway && !runaway.unproven) return runaway;
  // An element that is in range by itself may still be too large for the rest of the address.
  const [likely] = culpritsBy(trail, (share) => 2n * share * share > offset * offset);
  if (likely) return { ...badIndex(trail, likely), unproven: true };
  return isExplained ? overrunCause(trail) : undefined;
}

function boundsCause(trail: Trail, depth: number): Reason | undefined {
  return (
    earlierOverrun(trail, depth) ?? (trail.pointer && pointerCause(trail.given, trail.pointer)) ?? indexCause(trail)
  );
}

export function causeOf(given: Case, access: LaneAccess): Reason | undefined {
  const trail = trailOf(given, access);
  if (hasLane(access.touch.known, access.lane))
    return given.site.fault === "misaligned" ? misalignment(trail) : boundsCause(trail, 0);
  const pointer = pointerOf(given, access.touch, access.lane);
  return earlierOverrun(trail, 0) ?? (pointer && pointerCause(given, pointer));
}
