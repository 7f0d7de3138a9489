/** One lane's address, taken apart. */
import { formatBytes, plural } from "../../../../util/units.js";
import { keyOf, wordOf } from "../../isa/emulator/provenance.js";
import type { LaneValue } from "../../isa/emulator/value.js";
import type { Context } from "./context.js";
import { dtypeAt, labelOf } from "./element.js";
import { Formula } from "./formula.js";
import { type Fit, fitOf } from "./overflow.js";
import { isPooled, type Pointer, pointerOf } from "./pointer.js";
import type { LaneAccess } from "./resident.js";
import { chipBounds, WILD_DISTANCE } from "./validity.js";

export interface AddressExpression {
  context: Context;
  formula: Formula;
  pointer?: Pointer;
  /** The cells that hold the pointer, or it and an offset. */
  addresses: Set<number>;
  /** The known leaves but for the pointer and literals, newest first. */
  indices: LaneValue[];
  fit: Fit;
  space: "global" | "shared" | "local" | "constant";
  /** The offsets from the pointer that are valid; with no buffer known, those that could be. */
  validRange: { least: bigint; limit: bigint };
}

function validRangeOf(
  context: Context,
  space: AddressExpression["space"],
  pointer: Pointer | undefined,
): AddressExpression["validRange"] {
  if (space !== "global") {
    const { start, end } = chipBounds(context, space);
    return { least: BigInt(start - end), limit: BigInt(end - start) };
  }
  if (!pointer?.region || pointer.value === undefined)
    return { least: -BigInt(WILD_DISTANCE), limit: BigInt(WILD_DISTANCE) };
  const least = pointer.region.start - pointer.value;
  return { least, limit: least + BigInt(pointer.region.bytes) };
}

export function addressExpressionOf(context: Context, { access, lane }: LaneAccess): AddressExpression {
  const formula = new Formula(context, access, lane);
  const space = access.spaceOf(access.address(lane));
  const pointer = space === "global" ? pointerOf(context, access, lane) : undefined;
  const addresses = new Set(pointer ? [pointer.low, ...formula.usersOf(pointer.low)].map(keyOf) : []);
  const isIndex = (leaf: LaneValue): boolean =>
    !addresses.has(keyOf(leaf)) && leaf.value.origin.kind !== "literal" && wordOf(leaf) !== undefined;
  const indices = formula.leaves.filter(isIndex).reverse();
  return {
    context,
    formula,
    pointer,
    addresses,
    indices,
    fit: fitOf(formula, addresses),
    space,
    validRange: validRangeOf(context, space, pointer),
  };
}

export const isTriton = ({ context }: AddressExpression): boolean => context.site.language === "triton";

export const isInValidRange = ({ validRange }: AddressExpression, offset: bigint): boolean =>
  offset >= validRange.least && offset < validRange.limit;

/** "`cache` has 16 rows". `step` is how many bytes one more of the index moves the address. */
export function extentText(
  { context, pointer, space, validRange }: AddressExpression,
  step?: bigint,
): string | undefined {
  const { sharedBytes } = context.site;
  if (space === "shared" && sharedBytes)
    return `the block has ${formatBytes(Math.max(0, sharedBytes - context.sharedStart))} of shared memory`;
  if (!pointer?.region) return undefined;
  const [{ bytes, bounds, buffer }, label, dtype] = [
    pointer.region,
    labelOf(context, pointer),
    dtypeAt(context, pointer),
  ];
  const [rows = 0, ...row] = buffer.shape ?? [];
  if (dtype && row.length > 0) {
    const rowBytes = (buffer.strides?.[0] ?? row.reduce((product, size) => product * size)) * dtype.bytes;
    return Number(step) === rowBytes
      ? `${label} has ${plural(rows, "row")}`
      : `${label} has shape [${buffer.shape?.join(", ")}]`;
  }
  if (isPooled(context, pointer)) return `${label} has at most ${formatBytes(validRange.limit)}`;
  if (bounds === "block") return `${label} has at most ${formatBytes(bytes)}`;
  const hasRows = step !== undefined && step > BigInt(dtype?.bytes ?? 16) && bytes % Number(step) === 0;
  if (hasRows) return `${label} has ${plural(bytes / Number(step), "row")} of ${formatBytes(step)}`;
  return `${label} has ${dtype ? plural(Math.floor(bytes / dtype.bytes), "element") : formatBytes(bytes)}`;
}
