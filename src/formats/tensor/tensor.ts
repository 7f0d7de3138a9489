import type { ByteSource } from "../bytes.js";

/** A tensor whose bytes stay on disk until they are read. */
export interface StoredTensor {
  name: string;
  /** PyTorch's spelling: "float32", "bfloat16", "int64", "float8_e4m3fn". Untyped bytes are "uint8". */
  dtype: string;
  shape: number[];
  /** In elements. Absent means row-major. */
  strides?: number[];
  bigEndian?: boolean;
  /** Starts at the first element. Shorter than the shape needs when only a part was saved. */
  data: ByteSource;
}

/** The tensors that an input holds, and what of it could not be read. */
export interface TensorFile {
  tensors: StoredTensor[];
  notes: string[];
  /** Tensors that are there, but in a form that faultscene cannot read. */
  unread?: string[];
}

/** What one call of a writer left at the start of a file, which more may follow. */
export interface SavedValue extends TensorFile {
  end: number;
}

const MAX_RANK = 64;

export function elementCount(shape: readonly number[]): number {
  return shape.includes(0) ? 0 : shape.reduce((count, size) => count * size, 1);
}

/** Whether a value from a file can be a shape, or a list of strides. */
export function isSizeList(value: unknown): value is number[] {
  return (
    Array.isArray(value) && value.length <= MAX_RANK && value.every((size) => Number.isSafeInteger(size) && size >= 0)
  );
}

export function isShape(value: unknown): value is number[] {
  return isSizeList(value) && Number.isSafeInteger(elementCount(value));
}

export function rowMajorStrides(shape: readonly number[]): number[] {
  return shape.map((_, axis) => elementCount(shape.slice(axis + 1)));
}

export function columnMajorStrides(shape: readonly number[]): number[] {
  return rowMajorStrides(shape.toReversed()).reverse();
}

export function stridesOf(tensor: Pick<StoredTensor, "shape" | "strides">): number[] {
  return tensor.strides ?? rowMajorStrides(tensor.shape);
}

/** The index of the element that comes at `position` in row-major order. */
export function indexAt(shape: readonly number[], position: number): number[] {
  return rowMajorStrides(shape).map((stride, axis) => Math.floor(position / stride) % (shape[axis] ?? 1));
}

/** The index of the element that lies `offset` elements into the storage, if the strides put one there. */
export function indexAtOffset({ shape, strides }: Partial<StoredTensor>, offset: number): number[] | undefined {
  if (!shape) return undefined;
  const index = shape.map(() => 0);
  let rest = offset;
  for (const [axis, stride] of [...stridesOf({ shape, strides }).entries()].sort((a, b) => b[1] - a[1])) {
    index[axis] = stride > 0 ? Math.min(Math.floor(rest / stride), (shape[axis] ?? 1) - 1) : 0;
    rest -= index[axis] * stride;
  }
  return rest === 0 && index.every((along) => along >= 0) ? index : undefined;
}

/** The same elements in `shape`, if the tensor is flat or the two shapes differ only by axes of size 1. */
export function reshaped(tensor: StoredTensor, shape: number[]): StoredTensor | undefined {
  if (elementCount(tensor.shape) !== elementCount(shape)) return undefined;
  const isLong = (size: number | undefined) => size !== 1;
  const strides = stridesOf(tensor).filter((_, axis) => isLong(tensor.shape[axis]));
  if (strides.length <= 1) {
    return { ...tensor, shape, strides: rowMajorStrides(shape).map((stride) => stride * (strides[0] ?? 1)) };
  }
  if (tensor.shape.filter(isLong).join() !== shape.filter(isLong).join()) return undefined;
  return { ...tensor, shape, strides: shape.map((size) => (isLong(size) ? (strides.shift() ?? 0) : 0)) };
}

/** The same bytes with the axes in another order. */
export function permuted(tensor: StoredTensor, axes: readonly number[]): StoredTensor {
  const strides = stridesOf(tensor);
  return {
    ...tensor,
    shape: axes.map((axis) => tensor.shape[axis] ?? 1),
    strides: axes.map((axis) => strides[axis] ?? 0),
  };
}
