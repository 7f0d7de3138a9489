/** One pass over a tensor's values: their moments, their NaNs and Infs, and those at either end. */
import { type Dtype, decodeExact, decodeValues, type Values } from "../formats/tensor/dtype.js";
import { Moments } from "./moments.js";

const MAX_OUTLIERS = 8;
/** An outlier lies this many times the others' whole range away from them, and no nearer than `MIN_OUTLIER_GAP`. */
const OUTLIER_FACTOR = 16;
const MIN_OUTLIER_GAP = 256;

export interface Extreme {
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

interface ValueTally {
  count: number;
  nan: number;
  inf: number;
  lowest: Extremes;
  highest: Extremes;
  moments: Moments;
}

export function emptyTally(dtype: Dtype): ValueTally {
  // Only integers are searched for outliers.
  const kept = dtype.float ? 1 : MAX_OUTLIERS + 1;
  const [lowest, highest] = [new Extremes(-1, kept), new Extremes(1, kept)];
  return { count: 0, nan: 0, inf: 0, lowest, highest, moments: new Moments() };
}

export function tallyChunk(tally: ValueTally, bytes: Buffer, dtype: Dtype): void {
  const values = decodeValues(bytes, dtype);
  const { min, max, allFinite } = tally.moments.add(values);
  const isExact = dtype.float || Math.max(-min, max) < 2 ** 53;
  const isOrdinary = allFinite && isExact && max <= tally.highest.bar && -min <= tally.lowest.bar;
  if (!isOrdinary) tallyExtremes(tally, values, bytes, dtype);
  tally.count += bytes.length / dtype.bytes;
}

function tallyExtremes(tally: ValueTally, values: Values, bytes: Buffer, dtype: Dtype): void {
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
export function countOutliers({ count, lowest, highest }: ValueTally): { low: number; high: number } {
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
