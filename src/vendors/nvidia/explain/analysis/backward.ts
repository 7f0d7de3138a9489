/** Works the faulting access out from the core's registers, with only the straight run of code around it. */

import { execute } from "../../isa/emulator/execute.js";
import { type Flow, isConditional } from "../../isa/emulator/flow.js";
import type { Touch } from "../../isa/emulator/touch.js";
import { Value } from "../../isa/emulator/value.js";
import { Block, Warp } from "../../isa/emulator/warp.js";
import { INSTRUCTION_BYTES } from "../../isa/instruction.js";
import type { Case } from "./case.js";
import { learnFromCore, type Stop, valuesOf } from "./registers.js";
import type { Witnesses } from "./verdict.js";

export interface Sighting extends Witnesses {
  touch: Touch;
}

/** How the lanes at a stop got there from the faulting instruction. */
export interface Aftermath {
  stop: Stop;
  /** The instructions that may have run since. */
  since: number[];
  /** They all ran, in order, and every lane at the stop came this way. */
  straight: boolean;
}

const span = (from: number, to: number): number[] =>
  Array.from({ length: (to - from) / INSTRUCTION_BYTES }, (_, at) => from + at * INSTRUCTION_BYTES);

export function aftermathOf({ pc }: Case, flow: Flow, stops: Stop[]): Aftermath | undefined {
  for (const stop of stops) {
    if (stop.pc === pc) return { stop, since: [], straight: true };
    const since = flow.between(pc, stop.pc);
    if (!since) continue;
    const straight = stop.pc > pc && flow.straightStart(stop.pc) <= pc;
    return { stop, since: straight ? span(pc + INSTRUCTION_BYTES, stop.pc) : since, straight };
  }
  return undefined;
}

/** A load holds the warp where its result is needed. After anything else, a loop may have come round again. */
export function holdsTheWarp({ step, use }: Touch, flow: Flow): boolean {
  return (use.kind === "read" && !use.copyTo) || !flow.isInLoop(step.pc);
}

/** `seed` holds registers that are known not to have changed since an earlier point. */
export function fromRegisters(
  given: Case,
  flow: Flow,
  after: Aftermath,
  index: number,
  seed: (Value | undefined)[] = [],
): Sighting | undefined {
  const { stop, since, straight } = after;
  const warp = new Warp(new Block(given.launch, stop.state.block, false), index, stop.lanes);
  for (const [slot, value] of seed.entries()) warp.registers[slot] ??= value;
  const run = (pc: number): Touch | undefined => {
    const step = given.program.at(pc);
    return step && step.instruction.unit !== "control" ? execute(warp, step, stop.lanes) : undefined;
  };
  for (const pc of span(flow.straightStart(given.pc), given.pc)) run(pc);
  const touch = run(given.pc);
  const effects = flow.effectsOf(since);
  if (!touch || effects.unbounded) return undefined;
  if (stop.pc === given.pc)
    for (const { slot } of touch.step.instruction.outputs) warp.write(slot, Value.unknown(), stop.lanes);
  if (straight) for (const pc of since) run(pc);
  else for (const slot of effects.slots) warp.write(slot, Value.unknown(), stop.lanes);
  learnFromCore(warp, stop, stop.lanes, valuesOf(touch));

  const mayLeave = since.some((pc) => {
    const step = given.program.at(pc);
    return step && /^(BRA|EXIT)$/.test(step.instruction.name) && isConditional(step);
  });
  const isAllHere = stop.state.lanes.every(({ pc }) => Number(pc) === stop.pc) && stop.lanes === -1;
  const isSure = straight || flow.dominates(given.pc, stop.pc);
  return { touch, sure: isSure ? stop.lanes : 0, complete: holdsTheWarp(touch, flow) && (!mayLeave || isAllHere) };
}
