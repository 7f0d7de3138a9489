/** One execution of a memory instruction by a warp. */
import type { AddressOperand, MemoryUse, Register, Space } from "../instruction.js";
import type { Step } from "./program.js";
import { ALL_LANES, type Value } from "./value.js";
import { assuming, type Condition, type Decision, type Warp } from "./warp.js";

const WORD = 2 ** 32;

let executed = 0;

export class MemoryAccess {
  readonly serial = ++executed;
  /** The address's registers: a low word, and a high one if there is one. */
  readonly base: Value[];
  readonly uniform: Value[];
  readonly decisions: Decision | undefined;
  readonly doubtful: number;
  /** What it read from device memory, by word. */
  readonly loaded: Value[] = [];

  constructor(
    readonly warp: Warp,
    readonly step: Step,
    readonly use: MemoryUse,
    /** The lanes that reached it, whether or not their conditions held. */
    readonly reached: number,
    readonly conditions: Condition[],
    readonly operand: AddressOperand = use.address,
  ) {
    const read = ({ slot }: Register): Value => assuming(conditions[0], warp.read(slot));
    this.base = operand.base.map(read);
    this.uniform = operand.uniform.map(read);
    this.decisions = warp.decisions;
    this.doubtful = warp.doubtful;
    if (!warp.firstAccesses.has(step) && this.lanes !== 0) warp.firstAccesses.set(step, this);
  }

  /** The warp's first execution of the same instruction. */
  get first(): MemoryAccess {
    return this.warp.firstAccesses.get(this.step) ?? this;
  }

  /** The lanes that may have touched memory. */
  get lanes(): number {
    return this.conditions.reduce((lanes, { value, wanted }) => lanes & ~value.lanesWhere(!wanted), this.reached);
  }

  /** The lanes that did, if they came this way. */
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
    return this.parts.reduce((taint, part) => taint | part.taint, 0);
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

  /** Exact below 2^53, where all memory lies. */
  address(lane: number): number {
    return (this.low(lane) >>> 0) + (this.isWide ? (this.high(lane) >>> 0) * WORD : 0);
  }

  exactAddress(lane: number): bigint {
    return BigInt(this.low(lane) >>> 0) + (this.isWide ? BigInt(this.high(lane) >>> 0) << 32n : 0n);
  }

  /** The space that an address lies in, which for a generic one the windows decide. */
  spaceOf(address: number): Exclude<Space, "generic"> {
    const { space } = this.operand;
    return space === "generic" ? this.warp.block.launch.spaceOf(address) : space;
  }
}
