/** Loaded code, decoded one instruction at a time as it is reached. */
import { decode } from "../decode/decode.js";
import { INSTRUCTION_BYTES, type Instruction } from "../instruction.js";
import { DOUBLE_OPERATIONS } from "./double.js";
import { FLOAT_OPERATIONS } from "./float.js";
import { INTEGER_OPERATIONS } from "./integer.js";
import { invertedInputs, type Step } from "./operation.js";

const OPERATIONS: Partial<Record<Instruction["unit"], typeof INTEGER_OPERATIONS>> = {
  integer: INTEGER_OPERATIONS,
  float: FLOAT_OPERATIONS,
  double: DOUBLE_OPERATIONS,
};

/** One function's code, with the subroutines that the compiler placed in it. */
export class Routine {
  readonly end: number;
  private readonly steps = new Map<number, Step>();

  constructor(
    readonly start: number,
    private readonly code: Buffer,
    private readonly sm: number,
  ) {
    this.end = start + code.length - (code.length % INSTRUCTION_BYTES);
  }

  holds(pc: number): boolean {
    return pc >= this.start && pc < this.end && (pc - this.start) % INSTRUCTION_BYTES === 0;
  }

  /** Decodes the instruction at `pc`, which must lie in this routine. */
  step(pc: number): Step {
    const offset = pc - this.start;
    const known = this.steps.get(offset);
    if (known) return known;
    const instruction = decode(this.code, offset, this.sm);
    const { name, unit } = instruction;
    const step = {
      pc,
      instruction,
      operation: OPERATIONS[unit]?.[name]?.(instruction),
      inverted: invertedInputs(instruction),
    };
    this.steps.set(offset, step);
    return step;
  }
}

export class Program {
  private readonly routines: Routine[] = [];

  constructor(
    readonly sm: number,
    private readonly codeAt: (address: bigint) => { start: bigint; bytes: Buffer } | undefined,
  ) {}

  routineAt(pc: number): Routine | undefined {
    for (const routine of this.routines) if (routine.holds(pc)) return routine;
    const code = Number.isSafeInteger(pc) && pc >= 0 ? this.codeAt(BigInt(pc)) : undefined;
    const routine = code && new Routine(Number(code.start), code.bytes, this.sm);
    if (!routine?.holds(pc)) return undefined;
    this.routines.push(routine);
    return routine;
  }

  at(pc: number): Step | undefined {
    return this.routineAt(pc)?.step(pc);
  }
}

/** A jump's target address. An indirect jump adds a register to it. */
export function targetOf({ pc, instruction }: Step): number {
  return (instruction.target ?? 0) + (instruction.modifiers.includes("ABS") ? 0 : pc + INSTRUCTION_BYTES);
}
