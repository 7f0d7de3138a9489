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

/** A warp's registers, by slot. */
export type Registers = (Value | undefined)[];

/** Lanes of a warp that are at the same PC. A warp that has diverged has several paths. */
export interface Path {
  pc: number;
  lanes: number;
  /** What they wait for before `pc`: the block, a convergence barrier, or a set of lanes. */
  waits?: { block: true } | { barrier: number } | { lanes: number };
}

export class Block {
  readonly shared = new ChipMemory();
  /** Each thread's predicate at a reducing barrier, such as `__syncthreads_count`; undefined if it is unknown. */
  votes: (boolean | undefined)[] = [];
  reduction: { count: number; holds: boolean } | undefined;
  /**
   * When one warp runs alone, shared memory is unknown but for that warp's asynchronous copies of up to 8 bytes.
   * Pipelined loops prefetch their indices that way, and each thread reads back only what it copied.
   */
  followsOwnCopies = false;
  /** Some iterations of a loop were skipped. */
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
  readonly registers: Registers = new Array(SLOT_COUNT);
  paths: Path[] = [];
  /** Lanes that may really have gone another way, at a branch that could not be decided. */
  doubtful = 0;
  /** Some code was skipped or could not be followed, so the run may differ from the GPU's. */
  skippedCode = false;
  /** Some lanes could not be followed any further. */
  abandoned = false;
  /** By branch: how often the warp stayed at an exit that could not be decided. A limit on this ends such loops. */
  readonly undecidedExits = new Map<Step, number>();
  decisions: Decision | undefined;
  readonly barriers: number[] = [];
  /** By memory instruction: its first execution in which some lane took part. */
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
    // An unknown special register may be a clock, so it is not cached.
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

  /** A write under an unknown predicate. It becomes a select, which can be resolved if the predicate is learnt. */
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

/** The value given that `condition` holds: a write under that same unknown predicate has then taken effect. */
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
