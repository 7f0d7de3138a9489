/** Executes one instruction that does not jump. */
import { isFixedSlot } from "../instruction.js";
import { COLLECTIVES } from "./collective.js";
import { evaluate } from "./evaluate.js";
import { executeAccess } from "./load-store.js";
import type { Step } from "./operation.js";
import { LITERAL, type MemoryAccess, TAINT, Value } from "./value.js";
import { assuming, type Warp } from "./warp.js";

/** Returns the memory access, if the instruction makes one. */
export function execute(warp: Warp, step: Step, reached: number): MemoryAccess | undefined {
  const { guard, memory, unit, name, outputs, clobbersShared } = step.instruction;
  const condition = warp.condition(guard);
  const lanes = reached & ~condition.value.lanesWhere(!condition.wanted);
  const conditions = memory?.enable ? [condition, warp.condition(memory.enable)] : [condition];
  const access = memory && warp.access(step, memory, reached, conditions);
  if (lanes === 0) return access;

  // A 16-bit value is put in a register by a permute that keeps the other half, even if nothing was ever there.
  const operands = step.instruction.inputs.map((input) =>
    name === "PRMT" && warp.isUnset(input) ? Value.of(0, LITERAL, TAINT.assumed) : warp.operand(input),
  );
  const unsure = lanes & ~condition.value.known;
  const inputs = unsure === 0 ? operands : operands.map((value) => assuming(condition, value));
  let results: (Value | undefined)[] = [];
  if (access) results = executeAccess(warp, access, inputs);
  else if (step.operation) results = evaluate(step, inputs, lanes);
  else if (unit === "collective" && unsure === 0) results = COLLECTIVES[name]?.(inputs, lanes, step, warp) ?? [];
  if (clobbersShared) {
    warp.block.shared.forget();
    // Such writes are asynchronous and may land at any time, so shared memory stays unknown from here on.
    warp.block.followsShared = false;
    warp.block.followsOwnCopies = false;
  }

  for (let at = 0; at < outputs.length; at++) {
    const slot = outputs[at]?.slot;
    if (slot === undefined || isFixedSlot(slot)) continue;
    const value = results[at] ?? Value.unknown();
    if (unsure === 0) warp.write(slot, value, lanes);
    else warp.writeIf(condition, step, slot, value, lanes);
  }
  return access;
}
