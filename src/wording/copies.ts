/** Causes that concern a bulk copy. */
import type { Copy } from "../model/copy.js";
import { describeName } from "../model/operands.js";
import { formatBytes, plural } from "../util/units.js";
import { joined } from "../util/words.js";
import { describeExtent, describeScalar, elementIs } from "./operands.js";
import type { CauseOf } from "./suspects.js";

const listed = (items: (number | string)[] = []): string => `[${items.join(", ")}]`;
export const mapName = ({ map }: Copy): string =>
  map ? describeName(map, "tensor map") : "the tensor map that the kernel made";
const boxAt = ({ coordinates }: Copy): string =>
  coordinates ? `the box at ${listed(coordinates.map(describeScalar))}` : "the box";

/** "1024 bytes, a box of [8, 64] bfloat16". */
export function describeLoad({ bytes = 0, box, dtype }: Copy): string {
  return `${plural(bytes, "byte")}${box ? `, a box of ${listed(box)} ${dtype}` : ""}`;
}

/** How much of the dimension with the longest stride the buffer has room for. */
function roomFor({ shape = [], strides = [] }: Copy, needed: number, available: number): string | undefined {
  const spans = strides.map((stride, axis) => ((shape[axis] ?? 0) > 1 ? stride : 0));
  const stride = Math.max(...spans);
  const size = shape[spans.indexOf(stride)] ?? 0;
  const fitting = size - Math.ceil((needed - available) / stride);
  const noun = ["elements", "rows"][shape.length - 1 - spans.indexOf(stride)] ?? "slices";
  return fitting > 0 ? `room for ${fitting} of the ${size} ${noun}` : undefined;
}

export function badTensorMap({ copy, count, extent, needed = 0, available = 0 }: CauseOf<"bad-tensor-map">): string {
  const { shape, strides, dtype, box, coordinates } = copy;
  if (!shape) return `${mapName(copy)} is all zeros`;
  if (count)
    return `${mapName(copy)} has ${plural(shape.length, "dimension")}, ${listed(shape)}, and the copy gives ${plural(count, "coordinate")}`;
  const measure =
    formatBytes(needed) === formatBytes(available) ? (bytes: number) => plural(bytes, "byte") : formatBytes;
  const described = `${mapName(copy)} describes ${listed(shape)} ${dtype} with strides of ${listed(strides)} bytes, which takes ${measure(needed)}`;
  const isNamed = extent?.field === undefined && (extent?.name ?? extent?.argument) !== undefined;
  const size = `${extent?.atMost ? "at most " : ""}${measure(available)}`;
  const held =
    isNamed && extent?.shape
      ? `${describeExtent(extent)}, ${size}`
      : `${isNamed ? describeName(extent) : "its buffer"} has ${size}`;
  const outside =
    coordinates && `the box of ${listed(box)} at ${listed(coordinates.map(describeScalar))} reaches past that`;
  return joined([described, joined([held, roomFor(copy, needed, available)]), outside], "; ");
}

export function misalignedCopy(
  { element, part, value, bytes = 0, alignment }: CauseOf<"misaligned-offset">,
  copy: Copy,
): string {
  const needs = `a multiple of ${plural(alignment, "byte")}`;
  if (part === "box") {
    const start = `${boxAt(copy)} of ${mapName(copy)} starts ${value} bytes into a row`;
    return `${element ? `${elementIs(element)}, so ` : ""}${start}; a tensor copy must start at ${needs}`;
  }
  const what = part === "map" ? mapName(copy) : `the copy's ${part === "tile" ? "tile" : "mbarrier"} in shared memory`;
  return `${what} lies ${plural(bytes, "byte")} past a boundary, and must lie at ${needs}`;
}

export function negativeStore({ element }: CauseOf<"bad-index">, copy: Copy): string {
  return `${element ? `${elementIs(element)}, so ` : ""}a store goes to ${boxAt(copy)} of ${mapName(copy)}; only a load may have a negative coordinate`;
}

export function longCopy({ reached, extent = {} }: CauseOf<"missing-bounds-check">, copy: Copy): string {
  const { shared, bytes = 0 } = extent;
  const holder = shared ? "the block's shared memory" : describeName(extent);
  return `a copy of ${describeLoad(copy)}${copy.box ? "," : ""} starts at byte ${reached?.value} of ${holder}, which has ${plural(bytes, "byte")}`;
}
