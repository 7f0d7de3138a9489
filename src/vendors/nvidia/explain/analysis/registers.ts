/** Compares an emulated warp with the registers in the core, and fills in from them what it could not compute. */
import { learn, originalOf, refresh } from "../../isa/emulator/provenance.js";
import { hasLane, inLane, lanesOf, type MemoryAccess, maskOf, TAINT, type Value } from "../../isa/emulator/value.js";
import type { Registers, Warp } from "../../isa/emulator/warp.js";
import { FILES, isFixedSlot } from "../../isa/instruction.js";
import type { LaneState, WarpState } from "./site.js";

/** Enough for the instructions between a load and the access that uses it. */
const REFRESHED_WORDS_PER_LANE = 400;

/** The lanes of the core's warp that stopped at one PC. A warp that had diverged has several stops. */
export interface Stop {
  pc: number;
  lanes: number;
  state: WarpState;
}

/** The stop of the active lanes comes first. */
export function stopsOf(state: WarpState): Stop[] {
  const ordered = state.lanes.toSorted((a, b) => Number(b.active) - Number(a.active));
  return [...new Set(ordered.map(({ pc }) => pc))].map((pc) => ({
    pc: Number(pc),
    lanes: maskOf(state.lanes.filter((lane) => lane.pc === pc).map(({ lane }) => lane)),
    state,
  }));
}

export function coreWord({ state }: Stop, lane: LaneState, slot: number): number | undefined {
  if (isFixedSlot(slot)) return undefined;
  if (slot < FILES.UR) return lane.registers[slot];
  if (slot >= FILES.P && slot < FILES.UP) return lane.predicates[slot - FILES.P];
  // Lanes on another path may have changed the uniform registers since.
  if (state.lanes.some(({ pc }) => pc !== lane.pc)) return undefined;
  return slot < FILES.P ? state.uniformRegisters[slot - FILES.UR] : state.uniformPredicates[slot - FILES.UP];
}

const lanesAt = (stop: Stop, lanes: number): LaneState[] =>
  stop.state.lanes.filter(({ lane }) => hasLane(stop.lanes & lanes, lane));

/**
 * Whether the registers agree with the core's. A value may differ if it is not certain to the bit, or if it comes from
 * a load outside `relevant`: the kernel may have overwritten that data since, and the address does not depend on it.
 */
export function agrees(
  registers: Registers,
  stop: Stop,
  lanes: number,
  relevant: number,
  fault?: MemoryAccess,
): boolean {
  const states = lanesAt(stop, lanes);
  const isInFlight = (value: Value, lane: number): boolean => {
    const { origin } = originalOf({ value, lane }).value;
    return fault !== undefined && origin.kind === "loaded" && origin.access.serial >= fault.serial;
  };
  return registers.every((value, slot) => {
    if (!value || slot >= FILES.P || (value.taint & ~(relevant & TAINT.loads)) !== 0) return true;
    return states.every((state) => {
      const [ours, theirs] = [value.at(state.lane), coreWord(stop, state, slot)];
      return ours === undefined || theirs === undefined || ours === (theirs | 0) || isInFlight(value, state.lane);
    });
  });
}

/** Fills in unknown registers from the core, then recomputes what `wanted` is made from. */
export function learnFromCore(warp: Warp, stop: Stop, lanes: number, wanted: Value[]): void {
  const states = lanesAt(stop, lanes);
  // Predicates first: they say which write of a register took effect.
  for (let slot = warp.registers.length - 1; slot >= 0; slot--) {
    const value = warp.registers[slot];
    for (const state of states) {
      const word = value && coreWord(stop, state, slot);
      if (value && word !== undefined) learn({ value, lane: state.lane }, word);
    }
  }
  for (const lane of lanesOf(lanes)) refresh(inLane(wanted, lane), REFRESHED_WORDS_PER_LANE);
}

/** The values that decide an access: its address and its predicates. */
export const valuesOf = (access: MemoryAccess): Value[] => [
  ...access.parts,
  ...access.conditions.map(({ value }) => value),
];
