import type { ActivityKind, KernelTime } from "../model/profile.js";

/** One call, or a row of statistics that stands for many. */
export interface Calls {
  calls: number;
  totalUs: number;
  minUs?: number;
  maxUs?: number;
}

export function oneCall(durationUs: number): Calls {
  return { calls: 1, totalUs: durationUs, minUs: durationUs, maxUs: durationUs };
}

const extreme = (pick: (a: number, b: number) => number, a: number | undefined, b: number | undefined) =>
  a === undefined || b === undefined ? undefined : pick(a, b);

/** Time by name. */
export class TimeTotals {
  readonly #rows = new Map<string, Calls & { number: number; kind: ActivityKind }>();

  /** Returns the name's place in `names()`. */
  add(name: string, kind: ActivityKind, { calls, totalUs, minUs, maxUs }: Calls): number {
    const row = this.#rows.get(name);
    if (!row) return this.#rows.set(name, { number: this.#rows.size, kind, calls, totalUs, minUs, maxUs }).size - 1;
    row.calls += calls;
    row.totalUs += totalUs;
    row.minUs = extreme(Math.min, row.minUs, minUs);
    row.maxUs = extreme(Math.max, row.maxUs, maxUs);
    return row.number;
  }

  names(): string[] {
    return [...this.#rows.keys()];
  }

  /** The largest first. */
  result(): KernelTime[] {
    const wholes = { host: 0, device: 0 };
    const sideOf = (kind: ActivityKind) => (kind === "host" ? "host" : "device");
    for (const { kind, totalUs } of this.#rows.values()) wholes[sideOf(kind)] += totalUs;
    const rows = [...this.#rows].map(([name, { kind, calls, totalUs, minUs, maxUs }]) => {
      const share = totalUs / (wholes[sideOf(kind)] || 1);
      return { name, kind, calls, totalUs, meanUs: totalUs / calls, minUs, maxUs, share };
    });
    return rows.sort((a, b) => b.totalUs - a.totalUs);
  }
}
