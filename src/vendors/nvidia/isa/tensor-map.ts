/** A tiled CUtensorMap. NVIDIA calls it opaque; a test holds this reading against the driver's own encodings. */
import { type Dtype, findDtype } from "../../../formats/tensor/dtype.js";
import type { AddressRange } from "../../../util/address-range.js";

export interface Dimension {
  size: number;
  /** In bytes. */
  stride: number;
  /** How many elements a box spans, of which it takes every `step`th; but all, in the innermost dimension. */
  box: number;
  step: number;
}

export interface TensorMap {
  address: bigint;
  dtype: Dtype;
  /** The innermost first, as the driver takes them. */
  dimensions: Dimension[];
  /** Its innermost dimension does not lie in one piece, so that nothing is known of where a box lies. */
  isInterleaved: boolean;
}

export const MAP_ALIGNMENT = 64;
/** Of a box's rows: their length, and where they start in global memory. */
export const BOX_ALIGNMENT = 16;

/** Not the order of CUtensorMapDataType. */
const DTYPES = "uint8 uint16 uint32 int32 uint64 int64 float16 float32 float32 float64 bfloat16".split(" ");
const MOST_DIMENSIONS = 5;
/** No shared memory holds a larger box. */
const MOST_BOX_BYTES = 1 << 18;

/** Undefined for bytes that are no tiled map, or one of a type of under 8 bits. */
export function readTensorMap(bytes: Buffer): TensorMap | undefined {
  if (bytes.length < 64) return undefined;
  const [address, flags] = [bytes.readBigUInt64LE(0), bytes.readUInt32LE(8)];
  const [rank, dtype] = [((flags >> 4) & 7) + 1, findDtype(DTYPES[(flags >> 7) & 15])];
  if (!dtype || rank > MOST_DIMENSIONS || (flags & 15) !== 0 || address % 16n !== 0n) return undefined;
  const isInterleaved = ((flags >> 11) & 3) !== 0;
  const strideOf = (outer: number) =>
    16 * (bytes.readUInt32LE(12 + 4 * outer) + ((bytes.readUInt32LE(28) >> (4 * outer)) & 15) * 2 ** 32);
  const dimensions = Array.from({ length: rank }, (_, axis) => ({
    size: bytes.readUInt32LE(32 + 4 * axis) + 1,
    stride: axis === 0 ? dtype.bytes : strideOf(axis - 1),
    box: bytes.readUInt8(55 + axis) + 1,
    step: ((bytes.readUInt16LE(52) >> (3 * axis)) & 7) + 1,
  }));
  return { address, dtype, dimensions, isInterleaved };
}

/** From its address to the end of its last element. */
export function spanOf({ dimensions, dtype }: Pick<TensorMap, "dimensions" | "dtype">): number {
  return dimensions.reduce((bytes, { size, stride }) => bytes + (size - 1) * stride, dtype.bytes);
}

/** What a load puts in shared memory, and so reports to its mbarrier, even where the box is clipped. */
export function boxBytesOf({ dimensions, dtype }: TensorMap): number {
  return dimensions.reduce((bytes, { box, step }, axis) => bytes * (axis ? Math.ceil(box / step) : box), dtype.bytes);
}

/** The global memory that a box touches, row by row. The hardware clips it to the map's sizes. */
export function rowsOfBox(map: TensorMap, coordinates: number[]): AddressRange[] {
  const [inner, ...outer] = map.dimensions;
  const [column = 0, ...others] = coordinates;
  if (!inner || map.isInterleaved || boxBytesOf(map) > MOST_BOX_BYTES) return [];
  const first = Math.max(column, 0);
  const bytes = (Math.min(column + inner.box, inner.size) - first) * inner.stride;
  let starts = bytes > 0 ? [map.address + BigInt(first * inner.stride)] : [];
  for (const [axis, { size, stride, box, step }] of outer.entries()) {
    const indices = Array.from({ length: Math.ceil(box / step) }, (_, at) => (others[axis] ?? 0) + at * step);
    starts = indices
      .filter((index) => index >= 0 && index < size)
      .flatMap((index) => starts.map((start) => start + BigInt(index) * BigInt(stride)));
  }
  return starts.map((start) => ({ start, bytes }));
}
