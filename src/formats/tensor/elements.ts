/** Reads any part of a tensor in row-major order, whatever its strides and byte order, in bounded memory. */
import { type Dtype, dtypeOf, partBytes, viewAs } from "./dtype.js";
import { elementCount, indexAt, rowMajorStrides, type StoredTensor, stridesOf } from "./tensor.js";

export const CHUNK_ELEMENTS = 1 << 16;
// A transposed tensor costs one read for each column of a chunk, so its chunks are larger.
const STRIDED_CHUNK_ELEMENTS = 1 << 21;
const CHEAP_READ_BYTES = 8192;

interface Axis {
  size: number;
  /** Strides in the file and in the result, in elements. */
  from: number;
  to: number;
}

export function isRowMajor(tensor: Pick<StoredTensor, "shape" | "strides">): boolean {
  const plain = rowMajorStrides(tensor.shape);
  return stridesOf(tensor).every((stride, axis) => stride === plain[axis] || tensor.shape[axis] === 1);
}

const reach = (axis: Axis) => (axis.size - 1) * axis.from;

function axesOf(tensor: StoredTensor): Axis[] {
  const from = stridesOf(tensor);
  return rowMajorStrides(tensor.shape).map((to, axis) => ({
    size: tensor.shape[axis] ?? 1,
    from: from[axis] ?? 0,
    to,
  }));
}

/** How many elements, from the first on in row-major order, are in the tensor's data. */
export function savedElements(tensor: StoredTensor): number {
  const total = elementCount(tensor.shape);
  const axes = axesOf(tensor);
  if (total === 0 || axes.some((axis) => reach(axis) < 0)) return 0;
  let room = Math.floor(tensor.data.size / dtypeOf(tensor).bytes);
  let rest = axes.reduce((sum, axis) => sum + reach(axis), 0);
  if (rest < room) return total;
  let position = 0;
  for (const axis of axes) {
    rest -= reach(axis);
    const firstCut = rest >= room ? 0 : Math.ceil((room - rest) / axis.from);
    position += firstCut * axis.to;
    room -= firstCut * axis.from;
  }
  return position;
}

type WordArray = Uint8Array | Uint16Array | Uint32Array;

function wordsOf(bytes: Uint8Array, elementBytes: number): WordArray {
  if (elementBytes === 1) return viewAs(bytes, Uint8Array);
  return elementBytes === 2 ? viewAs(bytes, Uint16Array) : viewAs(bytes, Uint32Array);
}

function copyWords(source: WordArray, from: number, target: WordArray, to: number, axes: Axis[], depth = 0): void {
  const axis = axes[depth];
  if (!axis) target[to] = source[from] as number;
  else if (depth + 1 < axes.length) {
    for (let i = 0; i < axis.size; i++) {
      copyWords(source, from + i * axis.from, target, to + i * axis.to, axes, depth + 1);
    }
  } else {
    for (let i = 0; i < axis.size; i++) target[to + i * axis.to] = source[from + i * axis.from] as number;
  }
}

/** Copies a box of elements, halving it until little of what one read brings is wasted. */
function gather(tensor: StoredTensor, bytes: number, from: number, target: WordArray, to: number, box: Axis[]): void {
  const axes = box.filter((axis) => axis.size > 1);
  const span = axes.reduce((sum, axis) => sum + reach(axis), 1);
  const count = axes.reduce((product, axis) => product * axis.size, 1);
  if ((span - 2 * count) * bytes <= CHEAP_READ_BYTES) {
    const words = bytes / target.BYTES_PER_ELEMENT;
    const scaled = axes.map((axis) => ({ size: axis.size, from: axis.from * words, to: axis.to * words }));
    if (words > 1) scaled.unshift({ size: words, from: 1, to: 1 });
    copyWords(wordsOf(tensor.data.read(from * bytes, span * bytes), bytes), 0, target, to * words, scaled);
    return;
  }
  const widest = axes.reduce((a, b) => (b.from > a.from ? b : a));
  const half = Math.floor(widest.size / 2);
  const resized = (size: number) => axes.map((axis) => (axis === widest ? { ...axis, size } : axis));
  gather(tensor, bytes, from, target, to, resized(half));
  gather(tensor, bytes, from + half * widest.from, target, to + half * widest.to, resized(widest.size - half));
}

function readStrided(tensor: StoredTensor, bytes: number, start: number, count: number): Buffer {
  const result = Buffer.allocUnsafeSlow(count * bytes);
  const target = wordsOf(result, bytes);
  const axes = axesOf(tensor);
  for (let done = 0; done < count; ) {
    const index = indexAt(tensor.shape, start + done);
    const outer = axes.findIndex((axis) => (start + done) % axis.to === 0 && axis.to <= count - done);
    const [first, ...inner] = axes.slice(outer) as [Axis, ...Axis[]];
    const size = Math.min(first.size - (index[outer] ?? 0), Math.floor((count - done) / first.to));
    const from = axes.reduce((sum, axis, i) => sum + axis.from * (index[i] ?? 0), 0);
    gather(tensor, bytes, from, target, done, [{ ...first, size }, ...inner]);
    done += size * first.to;
  }
  return result;
}

function littleEndian(bytes: Buffer, tensor: StoredTensor, dtype: Dtype): Buffer {
  const width = partBytes(dtype);
  if (!tensor.bigEndian || width === 1) return bytes;
  const copy = Buffer.from(bytes);
  return width === 2 ? copy.swap16() : width === 4 ? copy.swap32() : copy.swap64();
}

/** The little-endian bytes of `count` elements from `start` on, in row-major order. They must be saved ones. */
export function readElements(tensor: StoredTensor, start: number, count: number): Buffer {
  const dtype = dtypeOf(tensor);
  const bytes = isRowMajor(tensor)
    ? tensor.data.read(start * dtype.bytes, count * dtype.bytes)
    : readStrided(tensor, dtype.bytes, start, count);
  return littleEndian(bytes, tensor, dtype);
}

/** The first `count` elements in row-major order, a piece at a time. Every piece but the last is of one size. */
export function* elementChunks(
  tensor: StoredTensor,
  count = savedElements(tensor),
): Generator<{ start: number; bytes: Buffer }, void> {
  const step = isRowMajor(tensor) ? CHUNK_ELEMENTS : STRIDED_CHUNK_ELEMENTS;
  const { bytes: width } = dtypeOf(tensor);
  for (let start = 0; start < count; start += step) {
    const bytes = readElements(tensor, start, Math.min(step, count - start));
    for (let done = 0; done * width < bytes.length; done += CHUNK_ELEMENTS) {
      yield { start: start + done, bytes: bytes.subarray(done * width, (done + CHUNK_ELEMENTS) * width) };
    }
  }
}
