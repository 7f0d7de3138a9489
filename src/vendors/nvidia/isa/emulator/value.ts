/** What a register holds across a warp. A lane's word may be unknown, and every word knows where it came from. */
import type { Step } from "./program.js";
import type { MemoryAccess } from "./touch.js";

export const WARP_SIZE = 32;
export const ALL_LANES = -1;

/** Bits of `Value.taint`. The lower ones each stand for some of the loads from device memory. */
export const TAINT = {
  loads: (1 << 28) - 1,
  /** After a reciprocal in an integer division: the quotient is exact, but the steps to it may differ from the GPU's. */
  dividing: 1 << 28,
  /** After any other reciprocal, whose last bit may differ from the GPU's. */
  approximate: 1 << 29,
  /** Made from a stand-in for something that the driver sets, such as the top of the stack. */
  assumed: 1 << 30,
} as const;

/** One lane's word. */
export interface LaneValue {
  value: Value;
  lane: number;
}

export type Origin =
  | { kind: "literal" }
  | { kind: "opaque" }
  | { kind: "constant"; bank: number; offset: number }
  | { kind: "special"; name: string }
  | { kind: "computed"; step: Step; inputs: Value[]; output: number }
  | { kind: "loaded"; access: MemoryAccess; word: number }
  /** A write to some lanes only. */
  | { kind: "merged"; lanes: number; fresh: Value; stale: Value }
  /** Through a shuffle, or through shared or local memory. */
  | { kind: "moved"; from: (LaneValue | undefined)[] };

export const LITERAL: Origin = { kind: "literal" };
export const OPAQUE: Origin = { kind: "opaque" };

export const hasLane = (lanes: number, lane: number): boolean => ((lanes >>> lane) & 1) === 1;
export const firstLane = (lanes: number): number => 31 - Math.clz32(lanes & -lanes);

export function lanesOf(mask: number): number[] {
  const lanes = [];
  for (let rest = mask; rest !== 0; rest &= rest - 1) lanes.push(firstLane(rest));
  return lanes;
}

export const maskOf = (lanes: number[]): number => lanes.reduce((mask, lane) => mask | (1 << lane), 0);

const ZEROS: number[] = Array.from({ length: WARP_SIZE }, () => 0);
/** Plain arrays, since they cost a tenth of what typed ones do to allocate. */
export const blankWords = (): number[] => ZEROS.slice();

let created = 0;

export class Value {
  /** Greater than that of every value it was made from. */
  readonly serial = ++created;

  constructor(
    /** Signed 32-bit words; 0 or 1 in a predicate. */
    public words: number[],
    public known: number,
    readonly origin: Origin,
    public taint = 0,
    /** Known, and the same, in every lane. */
    readonly uniform = false,
  ) {}

  static of(word: number, origin = LITERAL, taint = 0): Value {
    const words = blankWords();
    if (word !== 0) for (let lane = 0; lane < WARP_SIZE; lane++) words[lane] = word | 0;
    return new Value(words, ALL_LANES, origin, taint, true);
  }

  static unknown(origin = OPAQUE, taint = 0): Value {
    return new Value(ZEROS, 0, origin, taint);
  }

  /** Meaningless in a lane that is not known. */
  word(lane: number): number {
    return this.words[lane] as number;
  }

  at(lane: number): number | undefined {
    return hasLane(this.known, lane) ? this.word(lane) : undefined;
  }

  /** The lanes in which a predicate is known to be `state`. */
  lanesWhere(state: boolean): number {
    if (this.uniform) return (this.word(0) !== 0) === state ? ALL_LANES : 0;
    let set = 0;
    for (let lane = 0; lane < WARP_SIZE; lane++) set |= (this.word(lane) & 1) << lane;
    return (state ? set : ~set) & this.known;
  }

  /** Fills in a word that was found out afterwards. */
  learn(lane: number, word: number): void {
    if (hasLane(this.known, lane)) return;
    if (this.words === ZEROS) this.words = blankWords();
    this.words[lane] = word | 0;
    this.known |= 1 << lane;
  }
}

export function merge(lanes: number, fresh: Value, stale: Value): Value {
  const known = (fresh.known & lanes) | (stale.known & ~lanes);
  const origin: Origin = { kind: "merged", lanes, fresh, stale };
  if (known === 0) return Value.unknown(origin, fresh.taint | stale.taint);
  const words = blankWords();
  for (let lane = 0; lane < WARP_SIZE; lane++) words[lane] = (hasLane(lanes, lane) ? fresh : stale).word(lane);
  return new Value(words, known, origin, fresh.taint | stale.taint);
}

export function gather(from: (LaneValue | undefined)[]): Value {
  const gathered = Value.unknown({ kind: "moved", from });
  from.forEach((laneValue, lane) => {
    if (!laneValue) return;
    gathered.taint |= laneValue.value.taint;
    if (hasLane(laneValue.value.known, laneValue.lane)) gathered.learn(lane, laneValue.value.word(laneValue.lane));
  });
  return gathered;
}
