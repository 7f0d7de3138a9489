/**
 * A warp does not stop at a named barrier. It runs on, through arithmetic and branches, and blocks at the next
 * instruction that others could notice. This finds the barrier that a warp may be held by, from where it stands.
 */
import type { ControlFlow } from "../../isa/emulator/control-flow.js";
import type { Step } from "../../isa/emulator/operation.js";
import { INSTRUCTION_BYTES, type Instruction, isFixedSlot } from "../../isa/instruction.js";

const MOST_STEPS = 200;

export interface Behind {
  step: Step;
  /** The registers that may have been written since. */
  changed: Set<number>;
}

const isArithmetic = ({ unit, memory }: Instruction): boolean =>
  /integer|float|double/.test(unit) || memory?.address.space === "constant";
const surelyBlocks = (instruction: Instruction): boolean =>
  !isArithmetic(instruction) && (instruction.unit === "memory" || /^(BAR|NOP|EXIT|[HIQB]GMMA)$/.test(instruction.name));

/** By the PCs at which a warp may be held. Of several barriers, the nearest before it. */
export function barriersBehind(flow: ControlFlow): Map<number, Behind> {
  const { routine } = flow;
  const found = new Map<number, Behind>();
  for (let start = routine.start; start < routine.end; start += INSTRUCTION_BYTES) {
    const step = routine.step(start);
    if (step.instruction.blocking?.on !== "named") continue;
    const [reached, changed] = [new Set(flow.successors(start, true)), new Set<number>()];
    for (const pc of reached) {
      const { instruction } = routine.step(pc);
      const mayHold = pc === start + INSTRUCTION_BYTES || !(isArithmetic(instruction) || instruction.name === "BRA");
      if (mayHold && (pc > start || !found.has(pc))) found.set(pc, { step, changed: new Set(changed) });
      // An instruction that its guard turns off may be passed.
      if ((surelyBlocks(instruction) && isFixedSlot(instruction.guard.slot)) || reached.size > MOST_STEPS) continue;
      for (const { slot } of instruction.outputs) changed.add(slot);
      for (const next of flow.successors(pc, true)) reached.add(next);
    }
  }
  return found;
}
