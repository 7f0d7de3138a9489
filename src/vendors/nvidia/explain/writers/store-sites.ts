/**
 * Finds the instructions of a kernel that may write through some of its arguments, on any path and with any data.
 * A kernel that has none only reads that buffer, and need not be emulated.
 */
import type { ControlFlow } from "../../isa/emulator/control-flow.js";
import type { Step } from "../../isa/emulator/operation.js";
import {
  type AddressOperand,
  INSTRUCTION_BYTES,
  type Instruction,
  isFixedSlot,
  isPredicateSlot,
  type Operand,
  SLOT_COUNT,
} from "../../isa/instruction.js";

/** A bit for each slot that may hold a part of an address in the buffer. */
type Taint = bigint;
const bitOf = (slot: number): Taint => 1n << BigInt(slot);
/** Such an address may lie in shared or local memory. */
const ON_CHIP = bitOf(SLOT_COUNT);
/** R4 to R15. */
const CALL_ARGUMENTS = 0xfff0n;

/** These write where a descriptor says, which the emulator does not follow. */
const DESCRIBED_STORE = /^(?:TMASTG|TMAREDG|SUST|SURED|SUATOM)$/;
/** An opaque instruction has no known inputs. These are the ones that could pass an address on. */
const MAY_PASS_ON = /MOV|SEL|IADD|LDC|R2UR|PRMT/;

class PointerTaint {
  /** `offsets` are those of the pointers in constant bank 0. */
  constructor(private readonly offsets: number[]) {}

  #isPointerAt(offset: number): boolean {
    return this.offsets.some((start) => offset >= start && offset < start + 8);
  }

  #isIn(taint: Taint, operands: Operand[]): boolean {
    return operands.some((operand) =>
      operand.kind === "register"
        ? (taint & bitOf(operand.slot)) !== 0n
        : operand.kind === "constant" && operand.bank === 0 && this.#isPointerAt(operand.offset),
    );
  }

  #isLoaded(taint: Taint, { space, bank, base, offset }: AddressOperand, word: number): boolean {
    if (space !== "constant") return space !== "global" && (taint & ON_CHIP) !== 0n;
    return bank === 0 && (base.some(({ slot }) => !isFixedSlot(slot)) || this.#isPointerAt(offset + 4 * word));
  }

  after(taint: Taint, { name, unit, guard, inputs, outputs, memory }: Instruction): Taint {
    const isFed = unit === "opaque" ? MAY_PASS_ON.test(name) : this.#isIn(taint, inputs);
    let next = memory && memory.address.space !== "global" && isFed ? taint | ON_CHIP : taint;
    for (const [word, { slot }] of outputs.entries()) {
      if (isFixedSlot(slot) || isPredicateSlot(slot)) continue;
      if (memory ? this.#isLoaded(taint, memory.address, word) : isFed) next |= bitOf(slot);
      else if (isFixedSlot(guard.slot) && !guard.negate && unit !== "opaque") next &= ~bitOf(slot);
    }
    return next;
  }

  mayStore(taint: Taint, { name, unit, modifiers, memory }: Instruction): boolean {
    if (unit === "unknown" || DESCRIBED_STORE.test(name)) return true;
    if (name === "CALL") return modifiers.includes("ABS") && (taint & (CALL_ARGUMENTS | ON_CHIP)) !== 0n;
    if (!memory || memory.kind === "read" || !/global|generic/.test(memory.address.space)) return false;
    return this.#isIn(taint, [...memory.address.base, ...memory.address.uniform]);
  }
}

export function storeSites(flow: ControlFlow, entry: number, offsets: number[]): Step[] {
  const { routine } = flow;
  const pointers = new PointerTaint(offsets);
  const taints = new Map<number, Taint>([[entry, 0n]]);
  const returns = new Set<number>();
  // In the order of the code, so that only a loop takes another pass.
  for (let isSettled = false; !isSettled; ) {
    isSettled = true;
    for (let pc = routine.start; pc < routine.end; pc += INSTRUCTION_BYTES) {
      const taint = taints.get(pc);
      if (taint === undefined) continue;
      const { instruction } = routine.step(pc);
      if (instruction.name === "CALL") returns.add(pc + INSTRUCTION_BYTES);
      const after = pointers.after(taint, instruction);
      for (const next of [...flow.successors(pc, true), ...(instruction.name === "RET" ? returns : [])]) {
        const known = taints.get(next);
        if (known !== undefined && (known | after) === known) continue;
        taints.set(next, (known ?? 0n) | after);
        isSettled &&= next > pc;
      }
    }
  }
  const reached = [...taints].filter(([pc]) => routine.holds(pc)).sort(([a], [b]) => a - b);
  return reached.flatMap(([pc, taint]) =>
    pointers.mayStore(taint, routine.step(pc).instruction) ? routine.step(pc) : [],
  );
}
