/** Sums a tensor up in bounded memory and time: range, NaN and Inf counts, stray indices and a histogram. */

import { dtypeOf, formatValue } from "../formats/tensor/dtype.js";
import { elementChunks } from "../formats/tensor/elements.js";
import { elementCount, indexAt, permuted, type StoredTensor, stridesOf } from "../formats/tensor/tensor.js";
import type { TensorSummary } from "../model/tensor.js";
import { plural } from "../util/units.js";
import { histogramOf } from "./histogram.js";
import { countOutliers, type Extreme, emptyTally, tallyChunk } from "./tally.js";

/** Read whatever the limit, so that no stray index is missed. */
const ALWAYS_READ = { integers: 1 << 22, floats: 1 << 20 };

function describeRange(count: number, min: string, max: string, whole: boolean): string {
  if (count === 1) return `one value, ${min}`;
  if (min === max) return whole ? `all ${min}` : `${count} values of ${min}`;
  return `${count} values in ${min}..${max}`;
}

function describeOutliers(values: string[]): string[] {
  const distinct = [...new Set(values)];
  if (distinct.length > 3) return [`${values.length} far outside`];
  return distinct.map((value) => {
    const count = values.filter((other) => other === value).length;
    return `${count === 1 ? "one" : count} of ${value}`;
  });
}

function describeCoverage(count: number, total: number, isCut: boolean): string {
  if (count === total) return "";
  const percent = Math.floor((100 * count) / total);
  if (isCut) return percent > 0 ? ` (the first ${percent}%)` : " (the start, under 1% of the tensor)";
  return ` (only ${count} of ${plural(total, "element")} saved)`;
}

/**
 * It stops after about `maxElements`, and the text then says so. The limit is a count, not a time, so that every machine
 * gives the same words. Complex numbers are summed up by their real and imaginary parts together.
 */
export function summarise(tensor: StoredTensor, maxElements = Number.POSITIVE_INFINITY): TensorSummary {
  const dtype = dtypeOf(tensor);
  const total = elementCount(tensor.shape);
  const strides = stridesOf(tensor);
  // The order in memory is the fastest, and the one in which a partial copy is a prefix.
  const axes = strides.map((_, axis) => axis).sort((a, b) => (strides[b] ?? 0) - (strides[a] ?? 0));
  const stored = permuted(tensor, axes);
  const tally = emptyTally(dtype);
  let isCut = false;
  for (const { bytes } of elementChunks(stored)) {
    isCut = tally.count >= Math.max(maxElements, ALWAYS_READ[dtype.float ? "floats" : "integers"]);
    if (isCut) break;
    tallyChunk(tally, bytes, dtype);
  }
  if (tally.count === 0) return { count: 0, text: total === 0 ? "empty" : "not saved" };

  const { count, nan, inf, lowest, highest } = tally;
  const show = (extreme: Extreme) => formatValue(extreme.value, dtype);
  const { low, high } = dtype.float ? { low: 0, high: 0 } : countOutliers(tally);
  const outliers = [...lowest.items.slice(0, low), ...highest.items.slice(0, high)]
    .sort((a, b) => a.position - b.position)
    .map((extreme) => {
      const index = indexAt(stored.shape, extreme.position);
      return { index: axes.map((_, axis) => index[axes.indexOf(axis)] ?? 0), value: show(extreme) };
    });
  const [min, max, from, to] = [lowest.items[0], highest.items[0], lowest.items[low], highest.items[high]];
  const odd = nan + inf + outliers.length;
  const ordinary = count * (dtype.kind === "complex" ? 2 : 1) - odd;
  const histogram = from && to && histogramOf(stored, count, Number(from.value), Number(to.value));
  const phrases = [
    ...(from && to ? [describeRange(ordinary, show(from), show(to), odd === 0 && count === total)] : []),
    ...describeOutliers(outliers.map((outlier) => outlier.value)),
    ...(nan > 0 ? [`${nan} NaN`] : []),
    ...(inf > 0 ? [`${inf} Inf`] : []),
  ];
  return {
    count,
    ...(min && max && { min: show(min), max: show(max) }),
    ...tally.moments.result(),
    ...(dtype.float && { nan, inf }),
    ...(outliers.length > 0 && { outliers }),
    ...(histogram && { histogram }),
    text: phrases.join(", ") + describeCoverage(count, total, isCut),
  };
}
