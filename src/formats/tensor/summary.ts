/** Sums a tensor up in bounded memory and time: range, NaN and Inf counts, stray indices and a histogram. */
import type { TensorSummary } from "../../model/tensor.js";
import { plural } from "../../model/units.js";
import { type Dtype, decodeExact, decodeValues, dtypeOf, formatValue, type Values } from "./dtype.js";
import { elementChunks } from "./elements.js";
import { Moments } from "./moments.js";
import { elementCount, indexAt, permuted, type StoredTensor, stridesOf } from "./tensor.js";

const MAX_OUTLIERS = 8;
/** An outlier lies this many times the others' whole range away from them, and no nearer than `MIN_OUTLIER_GAP`. */
const OUTLIER_FACTOR = 16;
const MIN_OUTLIER_GAP = 256;
const HISTOGRAM_BINS = 32;
/** Read whatever the budget, so that the same tensor gets the same words, and no stray index is missed. */
const ALWAYS_READ = { integers: 1 << 22, floats: 1 << 20 };

interface Extreme {
  value: number | bigint;
  position: number;
}

/** The few highest (`sign` 1) or lowest (-1) values, the most extreme first. */
class Extremes {
  readonly items: Extreme[] = [];
  /** What `sign * value` must reach to be worth offering. */
  bar = Number.NEGATIVE_INFINITY;

  constructor(
    readonly sign: 1 | -1,
    readonly capacity: number,
  ) {}

  offer(value: number | bigint, position: number): void {
    const place = this.items.findIndex((item) => (this.sign > 0 ? value > item.value : value < item.value));
    this.items.splice(place < 0 ? this.items.length : place, 0, { value, position });
    if (this.items.length > this.capacity) this.items.pop();
    if (this.items.length === this.capacity) this.bar = this.sign * Number(this.items.at(-1)?.value);
  }
}

interface Tally {
  count: number;
  nan: number;
  inf: number;
  lowest: Extremes;
  highest: Extremes;
  moments: Moments;
}

function tallyChunk(tally: Tally, bytes: Buffer, dtype: Dtype): void {
  const values = decodeValues(bytes, dtype);
  const { min, max, allFinite } = tally.moments.add(values);
  const isExact = dtype.float || Math.max(-min, max) < 2 ** 53;
  const isOrdinary = allFinite && isExact && max <= tally.highest.bar && -min <= tally.lowest.bar;
  if (!isOrdinary) tallyExtremes(tally, values, bytes, dtype);
  tally.count += bytes.length / dtype.bytes;
}

function tallyExtremes(tally: Tally, values: Values, bytes: Buffer, dtype: Dtype): void {
  const { lowest, highest } = tally;
  // Sorted data would make a new extreme of every element if it were read from the wrong end.
  const backwards = (values[0] as number) < (values[values.length - 1] as number);
  for (let step = 0; step < values.length; step++) {
    const i = backwards ? values.length - 1 - step : step;
    const j = values.length - 1 - i;
    const high = values[i] as number;
    const low = values[j] as number;
    if (Number.isNaN(high)) tally.nan++;
    else if (!Number.isFinite(high)) tally.inf++;
    else if (!dtype.float && Math.abs(high) >= 2 ** 53) {
      if (high >= highest.bar) highest.offer(decodeExact(bytes, dtype, i), tally.count + i);
    } else if (high > highest.bar) highest.offer(high, tally.count + i);
    if (!dtype.float && Math.abs(low) >= 2 ** 53) {
      if (-low >= lowest.bar) lowest.offer(decodeExact(bytes, dtype, j), tally.count + j);
    } else if (-low > lowest.bar && Number.isFinite(low)) lowest.offer(low, tally.count + j);
  }
}

/** How many of the lowest and highest values stand far from all the others: as many as can be said to. */
function countOutliers({ count, lowest, highest }: Tally): { low: number; high: number } {
  const most = Math.min(MAX_OUTLIERS, Math.floor(count / 4));
  const at = (side: Extremes, rank: number) => Number(side.items[rank]?.value);
  for (let total = most; total > 0; total--) {
    for (let low = 0; low <= total; low++) {
      const high = total - low;
      const gap = Math.max(MIN_OUTLIER_GAP, OUTLIER_FACTOR * (at(highest, high) - at(lowest, low)));
      const apart = (side: Extremes, n: number) => n === 0 || Math.abs(at(side, n - 1) - at(side, n)) > gap;
      if (apart(lowest, low) && apart(highest, high)) return { low, high };
    }
  }
  return { low: 0, high: 0 };
}

function addToBins(counts: Float64Array, values: Values, from: number, to: number, width: number): void {
  const last = counts.length - 1;
  for (let i = 0; i < values.length; i++) {
    const value = values[i] as number;
    if (!(value >= from && value <= to)) continue;
    const bin = ((value - from) / width) | 0;
    (counts[Math.min(bin, last)] as number)++;
  }
}

function histogramOf(tensor: StoredTensor, count: number, from: number, last: number): TensorSummary["histogram"] {
  const dtype = dtypeOf(tensor);
  // Integers get bins of a whole number of values, or neighbouring bins would differ for no reason.
  const width = dtype.float ? (last - from) / HISTOGRAM_BINS : Math.ceil((last - from + 1) / HISTOGRAM_BINS);
  if (!(last > from && width > 0 && Number.isFinite(width))) return undefined;
  const counts = new Float64Array(dtype.float ? HISTOGRAM_BINS : Math.ceil((last - from + 1) / width));
  for (const { bytes } of elementChunks(tensor, count))
    addToBins(counts, decodeValues(bytes, dtype), from, last, width);
  return { from, to: dtype.float ? last : from + counts.length * width, counts: [...counts] };
}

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

function describeCoverage(count: number, total: number, timedOut: boolean): string {
  if (count === total) return "";
  const percent = Math.floor((100 * count) / total);
  if (timedOut) return percent > 0 ? ` (the first ${percent}%)` : " (the start, under 1% of the tensor)";
  return ` (only ${count} of ${plural(total, "element")} saved)`;
}

/**
 * `budgetMs` bounds the time, at the price of looking at only the first part; the text then says so. Complex numbers
 * are summed up by their real and imaginary parts together.
 */
export function summarise(tensor: StoredTensor, budgetMs = Number.POSITIVE_INFINITY): TensorSummary {
  const dtype = dtypeOf(tensor);
  const total = elementCount(tensor.shape);
  const strides = stridesOf(tensor);
  // The order in memory is the fastest, and the one in which a partial copy is a prefix.
  const axes = strides.map((_, axis) => axis).sort((a, b) => (strides[b] ?? 0) - (strides[a] ?? 0));
  const stored = permuted(tensor, axes);
  const kept = dtype.float ? 1 : MAX_OUTLIERS + 1;
  const extremes = { lowest: new Extremes(-1, kept), highest: new Extremes(1, kept) };
  const tally = { count: 0, nan: 0, inf: 0, ...extremes, moments: new Moments() };
  const deadline = performance.now() + budgetMs / 2; // the histogram takes the other half
  let timedOut = false;
  for (const { bytes } of elementChunks(stored)) {
    timedOut = tally.count >= ALWAYS_READ[dtype.float ? "floats" : "integers"] && performance.now() > deadline;
    if (timedOut) break;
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
    text: phrases.join(", ") + describeCoverage(count, total, timedOut),
  };
}
