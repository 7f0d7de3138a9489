/** One lane's address, taken apart into a pointer, indices and the range that they should have kept to. */

import { WILD_DISTANCE } from "../../../../model/kernel.js";
import type { Extent } from "../../../../model/operands.js";
import { keyOf, wordOf } from "../../isa/emulator/provenance.js";
import type { LaneValue } from "../../isa/emulator/value.js";
import type { ResolvedSpace } from "../../isa/instruction.js";
import type { Context } from "./context.js";
import { dtypeAt, nameOf } from "./element.js";
import { Formula } from "./formula.js";
import { type Fit, fitOf } from "./overflow.js";
import { isPooled, type Pointer, pointerOf } from "./pointer.js";
import type { LaneAccess } from "./resident.js";
import { chipBounds } from "./validity.js";

export interface AddressExpression {
  context: Context;
  formula: Formula;
  pointer?: Pointer;
  /** By `keyOf`, the words of the formula that are addresses: the pointer, and each sum that includes it. */
  addresses: Set<number>;
  /** The formula's known leaves, other than the pointer and literals, newest first. */
  indices: LaneValue[];
  fit: Fit;
  space: ResolvedSpace;
  validRange: ValidRange;
}

/** The offsets from the pointer that are valid; with no buffer known, those that could be. */
type ValidRange = { least: bigint; limit: bigint };

export function validRangeOf(context: Context, space: ResolvedSpace, pointer: Pointer | undefined): ValidRange {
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

/** Whether an argument points into a tensor past its start, as a slice does that is itself not known. */
export const isViewOf = ({ region, value, argument }: Pointer): boolean =>
  argument !== undefined && region?.bounds === "tensor" && value !== region.start;

/** The buffer's size in the measure that suits an index, of which one more moves the address by `step` bytes. */
export function extentOf(
  { context, pointer, space, validRange }: Pick<AddressExpression, "context" | "pointer" | "space" | "validRange">,
  step?: bigint,
): Extent | undefined {
  const { sharedBytes } = context.site;
  if (space === "shared" && sharedBytes) return { shared: true, bytes: Math.max(0, sharedBytes - context.sharedStart) };
  if (!pointer?.region) return undefined;
  const { bytes, bounds, buffer } = pointer.region;
  const [name, dtype] = [nameOf(context, pointer), dtypeAt(context, pointer)];
  // The tensor's shape is not the argument's, and only its end bounds the argument.
  if (isViewOf(pointer)) return { ...name, bytes: Number(validRange.limit), atMost: true };
  const [rows = 0, ...row] = buffer.shape ?? [];
  if (dtype && row.length > 0) {
    const rowBytes = (buffer.strides?.[0] ?? row.reduce((product, size) => product * size)) * dtype.bytes;
    return Number(step) === rowBytes ? { ...name, rows } : { ...name, shape: buffer.shape };
  }
  if (isPooled(context, pointer)) return { ...name, bytes: Number(validRange.limit), atMost: true };
  if (bounds === "block") return { ...name, bytes, atMost: true };
  const hasRows = step !== undefined && step > BigInt(dtype?.bytes ?? 16) && bytes % Number(step) === 0;
  if (hasRows) return { ...name, rows: bytes / Number(step), rowBytes: Number(step) };
  return dtype ? { ...name, elements: Math.floor(bytes / dtype.bytes) } : { ...name, bytes };
}
