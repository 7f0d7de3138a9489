/** The state of a block and its warps. */
import type { Dim3 } from "../../../../model/common.js";
import {
  isFixedSlot,
  isUniformSlot,
  type MemoryUse,
  madeUpInstruction,
  type Operand,
  PT,
  type Register,
  RZ,
  SLOT_COUNT,
  UPT,
  URZ,
} from "../instruction.js";
import { evaluate } from "./evaluate.js";
import { SELECT } from "./integer.js";
import { type EmulatedLaunch, indexIn } from "./launch.js";
import { ChipMemory } from "./memory.js";
import type { Step } from "./operation.js";
import { ALL_LANES, type Condition, type Decision, MemoryAccess, merge, Value, WARP_SIZE } from "./value.js";

/** Lanes that run together. */
export interface Path {
  pc: number;
  lanes: number;
  /** What they wait for before `pc`: the block, a convergence barrier, or a set of lanes. */
  waits?: { block: true } | { barrier: number } | { lanes: number };
}

export class Block {
  readonly shared = new ChipMemory();
  /** What the threads gave to a reducing barrier; undefined where that is not known. */
  votes: (boolean | undefined)[] = [];
  reduction: { count: number; holds: boolean } | undefined;
  /**
   * With one warp run alone, the narrow asynchronous copies that it made itself are still followed. Pipelined loops fetch
   * their indices so, each thread always to its own slots.
   */
  followsOwnCopies = false;
  /** Rounds of a loop were left out. */
  skippedLoops = false;
  /** A sample of the device addresses that were written: one for each store instruction and warp. */
  readonly written = new Set<number>();

  constructor(
    readonly launch: EmulatedLaunch,
    readonly index: Dim3,
    /** Whether every write to shared memory is seen, and in an order that the GPU could have had. */
    public followsShared: boolean,
  ) {}

  /** Whether anything in shared memory may be known. */
  get seesShared(): boolean {
    return this.followsShared || (this.followsOwnCopies && !this.shared.isEmpty);
  }
}

export class Warp {
  readonly registers: (Value | undefined)[] = new Array(SLOT_COUNT);
  paths: Path[] = [];
  /** Lanes that may really have gone another way, at a branch that could not be decided. */
  doubtful = 0;
  /** Some code was stepped round or could not be followed. */
  skippedCode = false;
  /** Some lanes could not be followed any further. */
  abandoned = false;
  /** How often it went on at a branch where it may have left. With no limit, a loop would never end. */
  readonly undecidedExits = new Map<Step, number>();
  decisions: Decision | undefined;
  readonly barriers: number[] = [];
  /** Of each memory instruction, the first execution in which a lane took part. */
  readonly firstAccesses = new Map<Step, MemoryAccess>();
  private readonly locals: ChipMemory[] = [];
  private readonly specials = new Map<number, Value>();

  constructor(
    readonly block: Block,
    readonly index: number,
    public live: number,
    private readonly isFromEntry = false,
  ) {
    for (const slot of [RZ, URZ]) this.registers[slot] = block.launch.literal(0);
    for (const slot of [PT, UPT]) this.registers[slot] = block.launch.literal(1);
  }

  threadOf(lane: number): Dim3 {
    return indexIn(this.block.launch.facts.blockDim ?? [1, 1, 1], this.index * WARP_SIZE + lane);
  }

  local(lane: number): ChipMemory {
    this.locals[lane] ??= new ChipMemory();
    return this.locals[lane];
  }

  read(slot: number): Value {
    this.registers[slot] ??= Value.unknown();
    return this.registers[slot];
  }

  /** Whether nothing has written a register since the kernel started. */
  isUnset(operand: Operand): boolean {
    return this.isFromEntry && operand.kind === "register" && this.registers[operand.slot] === undefined;
  }

  operand(operand: Operand): Value {
    const { launch, index } = this.block;
    if (operand.kind === "register") return this.read(operand.slot);
    if (operand.kind === "immediate") return launch.literal(operand.value);
    if (operand.kind === "constant") return launch.constant(operand.bank, operand.offset);
    const value = this.specials.get(operand.id) ?? launch.special(operand.id, index, this.index);
    // An unknown one may be a clock, which differs each time.
    if (value.known !== 0) this.specials.set(operand.id, value);
    return value;
  }

  condition({ slot, negate }: Register): Condition {
    return { value: this.read(slot), wanted: !negate };
  }

  write(slot: number, value: Value, lanes: number): void {
    if (isFixedSlot(slot)) return;
    const isWhole = isUniformSlot(slot) || (this.live & ~lanes) === 0;
    this.registers[slot] = isWhole ? value : merge(lanes, value, this.read(slot));
  }

  /** A write that happens only if a condition of unknown state holds. It is kept as a select, in case that is learnt. */
  writeIf({ value: guard, wanted }: Condition, step: Step, slot: number, value: Value, lanes: number): void {
    const select: Step = { pc: step.pc, instruction: GUARDED_WRITE, operation: SELECT, inverted: wanted ? 0 : 0b100 };
    const [selected] = evaluate(select, [value, this.read(slot), guard], ALL_LANES);
    this.write(slot, selected ?? Value.unknown(), lanes);
  }

  /** Reads the address of a memory instruction. `operand` is the other end, for a copy. */
  access(step: Step, use: MemoryUse, reached: number, conditions: Condition[], operand = use.address): MemoryAccess {
    const read = ({ slot }: Register): Value => assuming(conditions[0], this.read(slot));
    const [base, uniform] = [operand.base.map(read), operand.uniform.map(read)];
    const access = new MemoryAccess(this, step, use, reached, conditions, operand, base, uniform);
    if (!this.firstAccesses.has(step) && access.lanes !== 0) this.firstAccesses.set(step, access);
    return access;
  }

  end(lanes: number): void {
    this.live &= ~lanes;
  }
}

/** What a value is to an instruction that runs under the same unknown condition as the one that wrote it. */
export function assuming(condition: Condition | undefined, value: Value): Value {
  const { origin } = value;
  if (origin.kind === "merged") {
    const fresh = assuming(condition, origin.fresh);
    return fresh === origin.fresh ? value : merge(origin.lanes, fresh, origin.stale);
  }
  if (origin.kind !== "computed" || origin.step.instruction !== GUARDED_WRITE) return value;
  const [written = value, , guard] = origin.inputs;
  return guard === condition?.value && condition?.wanted === (origin.step.inverted === 0) ? written : value;
}

const GUARDED_WRITE = madeUpInstruction("SEL");
