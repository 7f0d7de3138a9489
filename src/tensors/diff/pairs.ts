/** Walks two tensors of one shape in step. */
import {
  type Dtype,
  decodeExact,
  decodeValues,
  dtypeOf,
  is64BitInteger,
  type Values,
} from "../../formats/tensor/dtype.js";
import { elementChunks } from "../../formats/tensor/elements.js";
import type { StoredTensor } from "../../formats/tensor/tensor.js";

export interface PairChunk {
  start: number;
  /** One number an element: its magnitude, if it is complex. */
  a: Values;
  b: Values;
  /** |a - b|, where those two numbers cannot give it. */
  distances?: Float64Array;
  /** Whether the two sides have the same bytes. */
  same?: boolean;
}

interface TypedBytes {
  bytes: Buffer;
  dtype: Dtype;
}

function complexParts({ bytes, dtype }: TypedBytes): Values {
  const values = decodeValues(bytes, dtype);
  if (dtype.kind === "complex") return values;
  return new Float64Array(2 * values.length).map((_, i) => (i % 2 === 0 ? (values[i / 2] as number) : 0));
}

function complexChunk(start: number, left: TypedBytes, right: TypedBytes): PairChunk {
  const [x, y] = [complexParts(left), complexParts(right)];
  const lengths = (part: (i: number) => number) =>
    new Float64Array(x.length / 2).map((_, i) => {
      const [real, imaginary] = [part(2 * i), part(2 * i + 1)];
      return Number.isNaN(real) || Number.isNaN(imaginary) ? Number.NaN : Math.hypot(real, imaginary);
    });
  const [a, b] = [lengths((i) => x[i] as number), lengths((i) => y[i] as number)];
  const gaps = lengths((i) => (x[i] === y[i] ? 0 : (x[i] as number) - (y[i] as number)));
  // As with real numbers, two equal infinities are NaN apart.
  const distances = gaps.map((gap, i) => {
    if (Number.isFinite((a[i] as number) + (b[i] as number))) return gap;
    return gap > 0 ? Number.POSITIVE_INFINITY : Number.NaN;
  });
  return { start, a, b, distances };
}

function exactDistances(a: Values, b: Values, left: TypedBytes, right: TypedBytes): Float64Array {
  const distances = new Float64Array(a.length);
  const exact = (side: TypedBytes, i: number) => BigInt(decodeExact(side.bytes, side.dtype, i));
  for (let i = 0; i < a.length; i++) {
    const x = a[i] as number;
    const y = b[i] as number;
    const rounded = Math.abs(x) >= 2 ** 53 || Math.abs(y) >= 2 ** 53;
    distances[i] = Math.abs(rounded ? Number(exact(left, i) - exact(right, i)) : x - y);
  }
  return distances;
}

function pairChunk(start: number, left: TypedBytes, right: TypedBytes): PairChunk {
  const dtypes = [left.dtype, right.dtype];
  if (dtypes.some((dtype) => dtype.kind === "complex")) return complexChunk(start, left, right);
  const a = decodeValues(left.bytes, left.dtype);
  if (left.dtype === right.dtype && left.bytes.equals(right.bytes)) return { start, a, b: a, same: true };
  const b = decodeValues(right.bytes, right.dtype);
  const wide = dtypes.some(is64BitInteger) && !dtypes.some((dtype) => dtype.float);
  return { start, a, b, distances: wide ? exactDistances(a, b, left, right) : undefined };
}

export function* pairChunks(a: StoredTensor, b: StoredTensor, count: number): Generator<PairChunk> {
  const others = elementChunks(b, count);
  for (const { start, bytes } of elementChunks(a, count)) {
    const other = others.next().value;
    if (other) yield pairChunk(start, { bytes, dtype: dtypeOf(a) }, { bytes: other.bytes, dtype: dtypeOf(b) });
  }
}
