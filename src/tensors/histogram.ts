import { decodeValues, dtypeOf, type Values } from "../formats/tensor/dtype.js";
import { elementChunks } from "../formats/tensor/elements.js";
import type { StoredTensor } from "../formats/tensor/tensor.js";
import type { TensorSummary } from "../model/tensor.js";

const HISTOGRAM_BINS = 32;

function addToBins(counts: Float64Array, values: Values, from: number, to: number, width: number): void {
  const last = counts.length - 1;
  for (let i = 0; i < values.length; i++) {
    const value = values[i] as number;
    if (!(value >= from && value <= to)) continue;
    const bin = ((value - from) / width) | 0;
    (counts[Math.min(bin, last)] as number)++;
  }
}

/** Of the first `count` elements, those between `from` and `last`. */
export function histogramOf(
  tensor: StoredTensor,
  count: number,
  from: number,
  last: number,
): TensorSummary["histogram"] {
  const dtype = dtypeOf(tensor);
  // Integers get bins of a whole number of values, or neighbouring bins would differ for no reason.
  const width = dtype.float ? (last - from) / HISTOGRAM_BINS : Math.ceil((last - from + 1) / HISTOGRAM_BINS);
  if (!(last > from && width > 0 && Number.isFinite(width))) return undefined;
  const counts = new Float64Array(dtype.float ? HISTOGRAM_BINS : Math.ceil((last - from + 1) / width));
  for (const { bytes } of elementChunks(tensor, count)) {
    addToBins(counts, decodeValues(bytes, dtype), from, last, width);
  }
  const to = dtype.float ? last : from + counts.length * width;
  return { from, to, ...(last < to - 1 && { last }), counts: [...counts] };
}
