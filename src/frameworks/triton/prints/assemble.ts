/** Puts the elements that one label of one program printed back into a tensor. */
import { memorySource } from "../../../formats/bytes.js";
import { elementCount, rowMajorStrides, type StoredTensor } from "../../../formats/tensor/tensor.js";
import { elementOffset } from "../../../model/tensor.js";
import { gcd } from "../../../util/gcd.js";
import { countEach, sumOf } from "../../../util/lists.js";

/** A few stray lines must not make a huge tensor. */
const MAX_ELEMENTS_PER_PRINTED = 16;

/** Triton's default of four warps. */
const USUAL_THREADS = 128;

export interface Assembled {
  /** One print's shape. */
  shape: number[];
  /** Each print's values in row-major order, oldest print first. A value that never came is a hole. */
  prints: (string | undefined)[][];
  /** Equal lines were kept once, and there were more than the usual number of threads would print. */
  mayHideRepeats?: boolean;
}

/** How many threads print each element: every value of every element comes a multiple of this many times. */
function copiesOf(histories: string[][]): number {
  let copies = 0;
  for (const history of histories) {
    for (const count of countEach(history).values()) copies = gcd(count, copies);
    if (copies === 1) break;
  }
  return copies;
}

function withoutCopies(history: string[], copies: number): string[] {
  const counts = new Map<string, number>();
  return history.filter((value) => {
    const count = counts.get(value) ?? 0;
    counts.set(value, count + 1);
    return count % copies === 0;
  });
}

/** `elements` maps "3,12" to all the values that were printed for that index, in order. */
export function assemble(elements: Map<string, string[]>): Assembled | undefined {
  const indices = [...elements.keys()].map((key) => (key ? key.split(",").map(Number) : []));
  if (!indices.every((index) => index.every(Number.isSafeInteger))) return undefined;
  const all = [...elements.values()];
  const steady = all.every((history) => history.every((value) => value === history[0]));
  const copies = copiesOf(all);
  const histories = all.map((history) => (steady ? history.slice(0, 1) : withoutCopies(history, copies)));
  // Every size of a Triton tensor is a power of two, which tells that its last lines were lost.
  const shape = (indices[0] ?? []).map((_, axis) => {
    const size = indices.reduce((most, index) => Math.max(most, (index[axis] ?? 0) + 1), 1);
    return 2 ** Math.ceil(Math.log2(size));
  });
  const count = histories.reduce((most, history) => Math.max(most, history.length), 0);
  const printed = sumOf(histories, (history) => history.length);
  if (count * elementCount(shape) > MAX_ELEMENTS_PER_PRINTED * printed) return undefined;
  const prints = Array.from({ length: count }, () =>
    new Array<string | undefined>(elementCount(shape)).fill(undefined),
  );
  const strides = rowMajorStrides(shape);
  for (const [at, index] of indices.entries()) {
    const position = elementOffset(index, strides);
    for (const [turn, value] of (histories[at] ?? []).entries()) {
      (prints[turn] as (string | undefined)[])[position] = value;
    }
  }
  const lines = sumOf(all, (history) => history.length);
  return { shape, prints, mayHideRepeats: lines > count * Math.max(elementCount(shape), USUAL_THREADS) };
}

function integerOf(text: string): bigint {
  if (/^(?:true|false|\(nil\))$/i.test(text)) return text.toLowerCase() === "true" ? 1n : 0n;
  return BigInt(text.replace(/^[-+]/, "")) * (text.startsWith("-") ? -1n : 1n);
}

/** Whether some float32 prints as this text. */
function fitsFloat32(text: string): boolean {
  const [, decimals = "", exponent = "0"] = /^[-+]?\d+\.?(\d*)(?:e([-+]?\d+))?$/i.exec(text) ?? [];
  const halfOfLastDigit = 0.5000001 * 10 ** (Number(exponent) - decimals.length);
  return !(Math.abs(Math.fround(Number(text)) - Number(text)) > halfOfLastDigit);
}

/** The text does not say how wide a value was: floats are float32 unless their digits need more, and integers 64-bit. A hole is NaN, or 0. */
export function tensorOf(name: string, { shape, prints }: Assembled): StoredTensor {
  const values = prints.flat();
  const stored = (dtype: string, { buffer }: { buffer: ArrayBufferLike }): StoredTensor => ({
    name,
    dtype,
    shape: prints.length > 1 ? [prints.length, ...shape] : shape,
    data: memorySource(new Uint8Array(buffer), name),
  });
  if (values.some((text) => text !== undefined && /^[-+]?(?:\d+[.e]|nan|inf)/i.test(text))) {
    const numbers = values.map((text) => Number(text?.replace(/inf/i, "Infinity")));
    return values.every((text) => fitsFloat32(text ?? "nan"))
      ? stored("float32", Float32Array.from(numbers))
      : stored("float64", Float64Array.from(numbers));
  }
  const integers = values.map((text) => integerOf(text ?? "0"));
  return stored(integers.some((value) => value >= 1n << 63n) ? "uint64" : "int64", BigInt64Array.from(integers));
}
