/** Recovers the faulting access from the core's registers, with only the straight-line code around it. */
import { type ControlFlow, isConditional } from "../../isa/emulator/control-flow.js";
import { execute } from "../../isa/emulator/execute.js";
import { type MemoryAccess, Value } from "../../isa/emulator/value.js";
import { Block, type Registers, Warp } from "../../isa/emulator/warp.js";
import { INSTRUCTION_BYTES } from "../../isa/instruction.js";
import type { Context } from "./context.js";
import { learnFromCore, type Stop, valuesOf } from "./registers.js";
import type { Participation } from "./validity.js";

export interface RecoveredAccess extends Participation {
  access: MemoryAccess;
}

/** How the lanes at a stop got there from the faulting instruction. */
export interface PathToStop {
  stop: Stop;
  /** The instructions that may have run since. */
  since: number[];
  /** All of those ran, in order, and every lane at the stop came this way. */
  straight: boolean;
}

const pcsBetween = (from: number, to: number): number[] =>
  Array.from({ length: (to - from) / INSTRUCTION_BYTES }, (_, at) => from + at * INSTRUCTION_BYTES);

export function pathToStop({ pc }: Context, flow: ControlFlow, stops: Stop[]): PathToStop | undefined {
  for (const stop of stops) {
    if (stop.pc === pc) return { stop, since: [], straight: true };
    const since = flow.between(pc, stop.pc);
    if (!since) continue;
    const straight = stop.pc > pc && flow.straightStart(stop.pc) <= pc;
    return { stop, since: straight ? pcsBetween(pc + INSTRUCTION_BYTES, stop.pc) : since, straight };
  }
  return undefined;
}

/** Whether the last execution is the one that faulted. A load stalls the warp; after a store, a loop may have gone on. */
export function stallsTheWarp({ step, use }: MemoryAccess, flow: ControlFlow): boolean {
  return (use.kind === "read" && !use.copyTo) || !flow.isInLoop(step.pc);
}

/** `unchanged` holds registers that emulation gave, and that cannot have changed before the fault. */
export function fromRegisters(
  context: Context,
  flow: ControlFlow,
  { stop, since, straight }: PathToStop,
  index: number,
  unchanged: Registers = [],
): RecoveredAccess | undefined {
  const warp = new Warp(new Block(context.launch, stop.state.block, false), index, stop.lanes);
  for (const [slot, value] of unchanged.entries()) warp.registers[slot] ??= value;
  const run = (pc: number): MemoryAccess | undefined => {
    const step = context.program.at(pc);
    return step && step.instruction.unit !== "control" ? execute(warp, step, stop.lanes) : undefined;
  };
  for (const pc of pcsBetween(flow.straightStart(context.pc), context.pc)) run(pc);
  const access = run(context.pc);
  const effects = flow.effectsOf(since);
  if (!access || effects.unbounded) return undefined;
  if (stop.pc === context.pc)
    for (const { slot } of access.step.instruction.outputs) warp.write(slot, Value.unknown(), stop.lanes);
  if (straight) for (const pc of since) run(pc);
  else for (const slot of effects.slots) warp.write(slot, Value.unknown(), stop.lanes);
  learnFromCore(warp, stop, stop.lanes, valuesOf(access));

  const mayLeave = since.some((pc) => {
    const step = context.program.at(pc);
    return step && /^(BRA|EXIT)$/.test(step.instruction.name) && isConditional(step);
  });
  const isAllHere = stop.state.lanes.every(({ pc }) => Number(pc) === stop.pc) && stop.lanes === -1;
  const isSure = straight || flow.dominates(context.pc, stop.pc);
  return { access, sure: isSure ? stop.lanes : 0, complete: stallsTheWarp(access, flow) && (!mayLeave || isAllHere) };
}
