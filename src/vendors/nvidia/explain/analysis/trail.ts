/** One lane's address, taken apart. */
import { formatBytes, plural } from "../../../../util/units.js";
import { keyOf, wordOf } from "../../isa/emulator/history.js";
import type { Cell } from "../../isa/emulator/value.js";
import type { Case } from "./case.js";
import { dtypeAt, labelOf } from "./element.js";
import { Formula } from "./formula.js";
import { type Fit, fitOf } from "./overflow.js";
import { isPooled, type Pointer, pointerOf } from "./pointer.js";
import type { LaneAccess } from "./resident.js";
import { chipBounds, WILD_DISTANCE } from "./verdict.js";

export interface Trail {
  given: Case;
  formula: Formula;
  pointer?: Pointer;
  /** The cells that hold the pointer, or it and an offset. */
  addresses: Set<number>;
  /** The known leaves but for the pointer and literals, newest first. */
  indices: Cell[];
  fit: Fit;
  space: "global" | "shared" | "local" | "constant";
  /** The offsets from the pointer that are valid; with no buffer known, those that could be. */
  room: { least: bigint; limit: bigint };
}

function roomOf(given: Case, space: Trail["space"], pointer: Pointer | undefined): Trail["room"] {
  if (space !== "global") {
    const { start, end } = chipBounds(given, space);
    return { least: BigInt(start - end), limit: BigInt(end - start) };
  }
  if (!pointer?.region || pointer.value === undefined)
    return { least: -BigInt(WILD_DISTANCE), limit: BigInt(WILD_DISTANCE) };
  const least = pointer.region.start - pointer.value;
  return { least, limit: least + BigInt(pointer.region.bytes) };
}

export function trailOf(given: Case, { touch, lane }: LaneAccess): Trail {
  const formula = new Formula(given, touch, lane);
  const space = touch.spaceOf(touch.address(lane));
  const pointer = space === "global" ? pointerOf(given, touch, lane) : undefined;
  const addresses = new Set(pointer ? [pointer.low, ...formula.usersOf(pointer.low)].map(keyOf) : []);
  const isIndex = (leaf: Cell): boolean =>
    !addresses.has(keyOf(leaf)) && leaf.value.origin.kind !== "literal" && wordOf(leaf) !== undefined;
  const indices = formula.leaves.filter(isIndex).reverse();
  return {
    given,
    formula,
    pointer,
    addresses,
    indices,
    fit: fitOf(formula, addresses),
    space,
    room: roomOf(given, space, pointer),
  };
}

export const isTriton = ({ given }: Trail): boolean => given.site.language === "triton";

export const isInRoom = ({ room }: Trail, offset: bigint): boolean => offset >= room.least && offset < room.limit;

/** "`cache` has 16 rows". `step` is how many bytes one more of the index moves the address. */
export function extentText({ given, pointer, space, room }: Trail, step?: bigint): string | undefined {
  const { sharedBytes } = given.site;
  if (space === "shared" && sharedBytes)
    return `the block has ${formatBytes(Math.max(0, sharedBytes - given.sharedStart))} of shared memory`;
  if (!pointer?.region) return undefined;
  const [{ bytes, bounds, buffer }, label, dtype] = [pointer.region, labelOf(given, pointer), dtypeAt(given, pointer)];
  const [rows = 0, ...row] = buffer.shape ?? [];
  if (dtype && row.length > 0) {
    const rowBytes = (buffer.strides?.[0] ?? row.reduce((product, size) => product * size)) * dtype.bytes;
    return Number(step) === rowBytes
      ? `${label} has ${plural(rows, "row")}`
      : `${label} has shape [${buffer.shape?.join(", ")}]`;
  }
  if (isPooled(given, pointer)) return `${label} has at most ${formatBytes(room.limit)}`;
  if (bounds === "block") return `${label} has at most ${formatBytes(bytes)}`;
  const hasRows = step !== undefined && step > BigInt(dtype?.bytes ?? 16) && bytes % Number(step) === 0;
  if (hasRows) return `${label} has ${plural(bytes / Number(step), "row")} of ${formatBytes(step)}`;
  return `${label} has ${dtype ? plural(Math.floor(bytes / dtype.bytes), "element") : formatBytes(bytes)}`;
}
