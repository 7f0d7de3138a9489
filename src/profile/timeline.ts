/** One device's activities in time: how busy it was, its longest gaps, and where it waited for launches. */
import type { DeviceTime, Gap, Stretch } from "../model/profile.js";

const SHOWN = 5;
/** Kernels that are queued back to back still lie a microsecond or two apart. */
const MIN_WAIT_US = 3;
/** A longer gap is a pause of the program, not the cost of a launch. */
const MAX_WAIT_US = 5000;
const MIN_LATE_LAUNCHES = 8;
/** A launch-bound stretch is not ended by this many launches in a row that came in time. */
const MAX_PROMPT_LAUNCHES = 4;

const PAGE_BITS = 14;
type ColumnPage = Float64Array | Float32Array | Uint32Array;

/** Millions of numbers, in pages so that growing copies nothing. */
class Column {
  length = 0;
  readonly #pages: ColumnPage[] = [];

  constructor(readonly type: new (length: number) => ColumnPage) {}

  push(value: number): void {
    const at = this.length++ % (1 << PAGE_BITS);
    if (at === 0) this.#pages.push(new this.type(1 << PAGE_BITS));
    (this.#pages.at(-1) as ColumnPage)[at] = value;
  }

  at(row: number): number {
    return (this.#pages[row >> PAGE_BITS] as ColumnPage)[row % (1 << PAGE_BITS)] as number;
  }

  /** The rows by rising value. */
  order(): Uint32Array {
    const rows = new Uint32Array(this.length).map((_, row) => row);
    const isSorted = rows.every((row) => row === 0 || this.at(row - 1) <= this.at(row));
    return isSorted ? rows : rows.sort((a, b) => this.at(a) - this.at(b));
  }
}

/** When the host's call for each launch returned, by the id that it shares with its kernel. */
export class LaunchCalls {
  readonly #ids = new Column(Uint32Array);
  readonly #ends = new Column(Float64Array);
  #order: Uint32Array | undefined;

  get size(): number {
    return this.#ids.length;
  }

  add(id: number, endUs: number): void {
    this.#ids.push(id);
    this.#ends.push(endUs);
  }

  endOf(id: number): number | undefined {
    this.#order ??= this.#ids.order();
    for (let low = 0, high = this.#order.length; low < high; ) {
      const middle = (low + high) >>> 1;
      const row = this.#order[middle] as number;
      if (this.#ids.at(row) === id) return this.#ends.at(row);
      if (this.#ids.at(row) < id) low = middle + 1;
      else high = middle;
    }
    return undefined;
  }
}

function keepLargest<Item>(items: Item[], item: Item, sizeOf: (item: Item) => number): void {
  const place = items.findIndex((other) => sizeOf(item) > sizeOf(other));
  items.splice(place < 0 ? items.length : place, 0, item);
  items.splice(SHOWN);
}

class StretchFinder {
  readonly stretches: Stretch[] = [];
  count = 0;
  idleUs = 0;
  #open: Stretch | undefined;
  #late = 0;
  #prompt = 0;

  addLate(idleFrom: number, waitUs: number, end: number): void {
    this.#open ??= { startUs: idleFrom, durationUs: 0, launches: 0, idleUs: 0 };
    this.#open.durationUs = end - this.#open.startUs;
    this.#open.launches += this.#prompt + 1;
    this.#open.idleUs += waitUs;
    this.#late++;
    this.#prompt = 0;
  }

  addPrompt(): void {
    if (this.#open && ++this.#prompt > MAX_PROMPT_LAUNCHES) this.close();
  }

  close(): void {
    const stretch = this.#open;
    if (stretch && this.#late >= MIN_LATE_LAUNCHES && stretch.idleUs >= stretch.durationUs / 2) {
      this.count++;
      this.idleUs += stretch.idleUs;
      keepLargest(this.stretches, stretch, ({ idleUs }) => idleUs);
    }
    [this.#open, this.#late, this.#prompt] = [undefined, 0, 0];
  }
}

export class Timeline {
  readonly #starts = new Column(Float64Array);
  readonly #durations = new Column(Float32Array);
  readonly #kernels = new Column(Uint32Array);
  readonly #launchIds = new Column(Uint32Array);

  /** `kernel` indexes the names that `analyse` is given. */
  add(startUs: number, durationUs: number, kernel: number, launchId = 0): void {
    this.#starts.push(startUs);
    this.#durations.push(durationUs);
    this.#kernels.push(kernel);
    this.#launchIds.push(launchId);
  }

  analyse(name: string, names: string[], calls: LaunchCalls): DeviceTime {
    const order = this.#starts.order();
    const origin = this.#starts.at(order[0] ?? 0);
    const nameAt = (row: number) => names[this.#kernels.at(row)] ?? "";
    const finder = new StretchFinder();
    const gaps: Gap[] = [];
    let [idleUs, busyUntil, lastToEnd] = [0, 0, 0];
    for (const row of order) {
      const start = this.#starts.at(row) - origin;
      const end = start + this.#durations.at(row);
      const wait = Math.max(0, start - busyUntil);
      idleUs += wait;
      if (wait > (gaps[SHOWN - 1]?.durationUs ?? MIN_WAIT_US)) {
        const gap = { startUs: busyUntil, durationUs: wait, after: nameAt(lastToEnd), before: nameAt(row) };
        keepLargest(gaps, gap, ({ durationUs }) => durationUs);
      }
      if (wait > MAX_WAIT_US) finder.close();
      else if (wait >= MIN_WAIT_US && this.#cameLate(row, wait, calls)) finder.addLate(busyUntil, wait, end);
      else finder.addPrompt();
      if (end >= busyUntil) [busyUntil, lastToEnd] = [end, row];
    }
    finder.close();
    const { count, stretches } = finder;
    const basis = calls.size > 0 ? "launch-calls" : "timing";
    const launchBound = count > 0 ? ({ basis, count, idleUs: finder.idleUs, stretches } as const) : undefined;
    return { name, spanUs: busyUntil, busyUs: busyUntil - idleUs, idleUs, gaps, launchBound };
  }

  /** Whether the host was still to finish this launch when the device fell idle. */
  #cameLate(row: number, waitUs: number, calls: LaunchCalls): boolean {
    if (calls.size === 0) return waitUs > this.#durations.at(row);
    return (calls.endOf(this.#launchIds.at(row)) ?? Number.NEGATIVE_INFINITY) > this.#starts.at(row) - waitUs;
  }
}
