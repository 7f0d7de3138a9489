/** The provenance graph: what a register holds across a warp, what it was made from, and the access that loaded it. */
import type { Dim3 } from "../../../../model/common.js";
import { type AddressOperand, type Instruction, type MemoryUse, type ResolvedSpace, WORD } from "../instruction.js";
import type { Step } from "./operation.js";

export const WARP_SIZE = 32;
export const ALL_LANES = -1;

/** Bits of `Value.taint`, which pass from inputs to results. A load from device memory sets one of `loads`, by its PC. */
export const TAINT = {
  loads: (1 << 28) - 1,
  /** After a reciprocal in an integer division: the quotient is exact, but the steps to it may differ from the GPU's. */
  dividing: 1 << 28,
  /** After any other reciprocal, whose last bit may differ from the GPU's. */
  approximate: 1 << 29,
  /** Made from a stand-in for something that the driver sets, such as the top of the stack. */
  assumed: 1 << 30,
} as const;

/** The 32-bit word that a value has in one lane. */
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

export const inLane = (values: Value[], lane: number): LaneValue[] => values.map((value) => ({ value, lane }));
export const taintOf = (values: Value[]): number => values.reduce((taint, value) => taint | value.taint, 0);
export const maskOf = (lanes: number[]): number => lanes.reduce((mask, lane) => mask | (1 << lane), 0);

const ZEROS: number[] = Array.from({ length: WARP_SIZE }, () => 0);
/** Plain arrays, since they cost a tenth of what typed ones do to allocate. */
export const blankWords = (): number[] => ZEROS.slice();

let created = 0;

export class Value {
  /** Its order of creation, which sorts a value after all that it was made from. */
  readonly serial = ++created;

  constructor(
    /** Signed 32-bit words; 0 or 1 in a predicate. */
    public words: number[],
    /** The mask of the lanes whose word is known. */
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

  /** Known in `lanes` only. */
  static byLane(lanes: number, wordIn: (lane: number) => number, origin = OPAQUE, taint = 0): Value {
    const value = Value.unknown(origin, taint);
    for (const lane of lanesOf(lanes)) value.learn(lane, wordIn(lane));
    return value;
  }

  /** The arithmetic instruction that wrote it last, if one did. */
  get source(): Instruction | undefined {
    const { origin } = this;
    if (origin.kind === "merged") return origin.fresh.source;
    return origin.kind === "computed" ? origin.step.instruction : undefined;
  }

  /** The word in a lane that is known. Elsewhere it means nothing; `at` checks. */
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

  /** Makes a lane known, as when the core's registers show its word. */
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

/** A predicate, and the state in which it lets an instruction run. */
export interface Condition {
  value: Value;
  wanted: boolean;
}

/** A conditional branch or exit that some lanes came to. `previous` links the warp's earlier ones. */
export interface Decision {
  step: Step;
  lanes: number;
  conditions: Condition[];
  previous: Decision | undefined;
}

interface AddressSpaces {
  spaceOf(address: number): ResolvedSpace;
  memory: { guessesAtomics: boolean; load(address: number, bytes: number): number | undefined };
}

/** What an access keeps of the `Warp` that made it. */
interface AccessingWarp {
  index: number;
  block: { index: Dim3; launch: AddressSpaces };
  decisions: Decision | undefined;
  doubtful: number;
  firstAccesses: Map<Step, MemoryAccess>;
  threadOf(lane: number): Dim3;
}

/** One execution of a memory instruction by a warp. */
export class MemoryAccess {
  readonly serial = ++created;
  readonly decisions: Decision | undefined;
  readonly doubtful: number;
  /** What it read from device memory, by word. */
  readonly loaded: Value[] = [];

  constructor(
    readonly warp: AccessingWarp,
    readonly step: Step,
    readonly use: MemoryUse,
    /** The lanes that reached it, whether or not their conditions held. */
    readonly reached: number,
    readonly conditions: Condition[],
    readonly operand: AddressOperand,
    /** The address's registers: a low word, and a high one if there is one. */
    readonly base: Value[],
    readonly uniform: Value[],
  ) {
    this.decisions = warp.decisions;
    this.doubtful = warp.doubtful;
  }

  /** The warp's first execution of the same instruction. */
  get first(): MemoryAccess {
    return this.warp.firstAccesses.get(this.step) ?? this;
  }

  /** The lanes that may have accessed memory: no condition of theirs is known to fail. */
  get lanes(): number {
    return this.conditions.reduce((lanes, { value, wanted }) => lanes & ~value.lanesWhere(!wanted), this.reached);
  }

  /** The lanes whose conditions are all known to hold. They accessed memory, unless they are `doubtful`. */
  get enabled(): number {
    return this.conditions.reduce((lanes, { value, wanted }) => lanes & value.lanesWhere(wanted), this.reached);
  }

  get parts(): Value[] {
    return [...this.base, ...this.uniform];
  }

  /** The lanes whose address is known. */
  get known(): number {
    return this.parts.reduce((lanes, part) => lanes & part.known, ALL_LANES);
  }

  get taint(): number {
    return taintOf(this.parts);
  }

  private low(lane: number): number {
    const { scale, offset } = this.operand;
    return ((this.base[0]?.word(lane) ?? 0) >>> 0) * scale + ((this.uniform[0]?.word(lane) ?? 0) >>> 0) + offset;
  }

  private high(lane: number): number {
    return (this.base[1]?.word(lane) ?? 0) + (this.uniform[1]?.word(lane) ?? 0) + Math.floor(this.low(lane) / WORD);
  }

  get isWide(): boolean {
    return this.base.length > 1 || this.uniform.length > 1;
  }

  /** As a plain number, for speed. It is exact below 2^53, where all memory lies. */
  address(lane: number): number {
    return (this.low(lane) >>> 0) + (this.isWide ? (this.high(lane) >>> 0) * WORD : 0);
  }

  exactAddress(lane: number): bigint {
    return BigInt(this.low(lane) >>> 0) + (this.isWide ? BigInt(this.high(lane) >>> 0) << 32n : 0n);
  }

  /** The instruction's space or, if that is generic, the one whose window holds the address. */
  spaceOf(address: number): ResolvedSpace {
    const { space } = this.operand;
    return space === "generic" ? this.warp.block.launch.spaceOf(address) : space;
  }
}
