/** The fields that the 128-bit encodings share. Mesa's NAK encoder describes most; the rest were read off nvdisasm. */
import { FILES, type Instruction, isFixedSlot, type Operand, type Register, URZ } from "../instruction.js";

type Modifier = string | false | undefined;

/** What a decoder gives. Undefined means a variant that it does not know. */
export type Decoded = Pick<Instruction, "name" | "unit"> &
  Partial<Omit<Instruction, "modifiers">> & { modifiers?: Modifier[] };
export type Decoders = Record<number, (encoding: Encoding) => Decoded | undefined>;

/** Which of an operand's sign bits the instruction has. Others use those bits for something else. */
type Signs = "none" | "negate" | "both";

/** A function that makes the instructions of one unit. */
export function builderOf(unit: Instruction["unit"]) {
  return (name: string, outputs: Register[], inputs: Operand[], ...modifiers: Modifier[]): Decoded => {
    return { name, unit, outputs, inputs, modifiers };
  };
}

export const immediate = (value: number): Operand => ({ kind: "immediate", value });

/** A register and those that follow it. */
export function words(first: Register, count: number): Register[] {
  const registers = [first];
  for (let { slot } = first; registers.length < count; ) {
    if (!isFixedSlot(slot)) slot++;
    registers.push({ kind: "register", slot, continues: true });
  }
  return registers;
}

/** A 64-bit operand. An immediate is sign-extended. */
export function pair(low: Operand): Operand[] {
  if (low.kind === "register") return words(low, 2);
  if (low.kind === "constant")
    return [low, { kind: "constant", bank: low.bank, offset: low.offset + 4, continues: true }];
  return [low, { kind: "immediate", value: low.kind === "immediate" ? low.value >> 31 : 0, continues: true }];
}

export class Encoding {
  readonly operation: number;
  /** Says which operands are registers, immediates, constants or uniform registers. */
  readonly form: number;
  /** Set for an instruction of the uniform datapath, whose register fields name uniform registers. */
  uniform = false;
  private readonly words: number[];

  constructor(
    code: Buffer,
    offset: number,
    readonly sm: number,
  ) {
    this.words = [0, 4, 8, 12].map((at) => code.readInt32LE(offset + at));
    this.operation = this.field(0, 9);
    this.form = this.field(9, 3);
  }

  /** The unsigned number in `count` bits, at most 48, from bit `from`. */
  field(from: number, count: number): number {
    const left = 32 - (from & 31);
    if (count > left) return this.field(from, left) + this.field(from + left, count - left) * 2 ** left;
    return ((this.words[from >> 5] ?? 0) << (left - count)) >>> (32 - count);
  }

  signed(from: number, count: number): number {
    return this.field(from, count) - (this.bit(from + count - 1) ? 2 ** count : 0);
  }

  bit(at: number): boolean {
    return this.field(at, 1) === 1;
  }

  vectorRegister(at: number): Register {
    return { kind: "register", slot: this.field(at, 8) };
  }

  uniformRegister(at: number): Register {
    const bits = this.sm >= 100 ? 8 : 6;
    const index = this.field(at, bits);
    return { kind: "register", slot: index === 2 ** bits - 1 ? URZ : FILES.UR + index };
  }

  register(at: number): Register {
    return this.uniform ? this.uniformRegister(at) : this.vectorRegister(at);
  }

  predicateOut(at: number, uniform = this.uniform): Register {
    return { kind: "register", slot: (uniform ? FILES.UP : FILES.P) + this.field(at, 3) };
  }

  predicateIn(at: number, uniform = this.uniform): Register {
    return { kind: "register", slot: this.predicateOut(at, uniform).slot, negate: this.bit(at + 3) };
  }

  a(signs: Signs = "none"): Operand {
    return this.withSigns(this.register(24), signs, 72, 73);
  }

  b(signs: Signs = "none"): Operand {
    return this.swapped() ? this.narrowSlot(signs) : this.wideSlot(signs);
  }

  c(signs: Signs = "none"): Operand {
    return this.swapped() ? this.wideSlot(signs) : this.narrowSlot(signs);
  }

  /** Bits 32 to 63, the wide slot, usually hold operand B. In these forms they hold C, and B is at bit 64. */
  swapped(): boolean {
    return this.form === 2 || this.form === 3 || this.form === 7;
  }

  /** A constant reached through a uniform register, which is not decoded. */
  hasBindlessConstant(): boolean {
    return (this.form === 5 || (this.form === 3 && this.sm < 100)) && this.bit(91);
  }

  private narrowSlot(signs: Signs): Operand {
    return this.withSigns(this.register(64), signs, 75, 74);
  }

  private wideSlot(signs: Signs): Operand {
    if (this.form === 2 || this.form === 4) return immediate(this.signed(32, 32));
    if (this.form === 3 || this.form === 5) {
      return this.withSigns({ kind: "constant", bank: this.field(54, 5), offset: this.field(38, 16) }, signs, 63, 62);
    }
    return this.withSigns(this.form === 1 ? this.register(32) : this.uniformRegister(32), signs, 63, 62);
  }

  private withSigns(operand: Operand, signs: Signs, negate: number, absolute: number): Operand {
    if (signs === "none") return operand;
    return { ...operand, negate: this.bit(negate), absolute: signs === "both" && this.bit(absolute) };
  }
}
