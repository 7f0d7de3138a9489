/** Finds the faulting access of a warp that the core still holds. */
import type { Doubt } from "../../../../model/cause.js";
import type { Dim3 } from "../../../../model/common.js";
import { STACK_POINTER } from "../../dump/threads.js";
import { hasLane, lanesOf, type MemoryAccess, TAINT, WARP_SIZE } from "../../isa/emulator/value.js";
import type { Context } from "./context.js";
import { type Emulation, emulateWarp, type TargetWarp } from "./from-entry.js";
import { fromRegisters, pathToStop } from "./from-registers.js";
import { agrees, stopsOf } from "./registers.js";
import type { WarpState } from "./site.js";
import { type Strategy, tryStrategies } from "./strategies.js";
import { boundsValidity, faultingLanes } from "./validity.js";

/** One lane's part in one access. */
export interface LaneAccess {
  access: MemoryAccess;
  lane: number;
}

export interface LocatedFault {
  block?: Dim3;
  /** The access that faulted. `lanes` are those proven to have; with none, only the instruction is known. */
  access?: MemoryAccess;
  lanes: number[];
  /** Other warps or blocks fault too, so no one thread is the faulting one. */
  widespread?: boolean;
  /** The first execution that left its buffer. It shows the cause when emulation did not reach the fault itself. */
  earlierAccess?: LaneAccess;
  /** The core's registers hold the address, so it does not rest on memory that may have changed. */
  isInRegisters: boolean;
  /** Why the cause can be no more than a suspect. */
  doubt?: Doubt;
  note?: string;
  ranClean?: boolean;
}

export function warpIndex({ site }: Context, { lanes }: WarpState): number {
  const [x = 0, y = 0, z = 0] = lanes[0]?.thread ?? [];
  const [width = 1, height = 1] = site.blockDim ?? [];
  return Math.floor((x + width * (y + height * z)) / WARP_SIZE);
}

/** How far the core's stack lies from the emulated one, if the faulting address depends on that. */
function stackOffset({ stop }: TargetWarp, { first, stackPointer }: Emulation): number {
  const state = stop.state.lanes.find(({ lane }) => hasLane(stop.lanes & (stackPointer?.known ?? 0), lane));
  if (!state || !stackPointer || !first || first.spaceOf(first.address(state.lane)) !== "local") return 0;
  return (state.registers[STACK_POINTER] ?? 0) - stackPointer.word(state.lane);
}

function bestEmulation(context: Context, target: TargetWarp): Emulation | undefined {
  const emulations: Emulation[] = [];
  const run = (strategy: Strategy): Emulation => {
    const emulation = emulateWarp(context, target, strategy);
    const offset = stackOffset(target, emulation);
    if (offset === 0) return emulation;
    context.launch.moveStack(offset);
    return emulateWarp(context, target, strategy);
  };
  for (const emulation of tryStrategies(context, run)) {
    if (emulation.confirmed ? !emulation.improvable : emulation.firstOutside.size > 0) return emulation;
    emulations.push(emulation);
  }
  return emulations.findLast(({ confirmed }) => confirmed) ?? emulations.find(({ first }) => first) ?? emulations[0];
}

function firstOutsideOf(context: Context, { firstOutside }: Emulation, lanes: number[]): LaneAccess | undefined {
  if (context.site.fault !== "address") return undefined;
  const accesses = [...firstOutside].map(([lane, access]) => ({ access, lane }));
  const wanted = accesses.filter(({ lane }) => lanes.length === 0 || lanes.includes(lane));
  return wanted.find(({ access, lane }) => /faults|stray/.test(boundsValidity(context, access, lane)));
}

export function locateResident(context: Context, state: WarpState): LocatedFault {
  const stops = stopsOf(state);
  const flow = context.emulator().flowAt(context.pc);
  const path = flow && pathToStop(context, flow, stops);
  const stop = path?.stop ?? stops[0];
  if (!flow || !stop) return { block: state.block, lanes: [], isInRegisters: false };

  const index = warpIndex(context, state);
  const recovered = path && fromRegisters(context, flow, path, index);
  const emulator = context.emulator(context.pc, stop.pc);
  const target = { emulator, flow, stop, straight: path?.straight ?? false, index, recovered };
  const emulation = context.isRunnable ? bestEmulation(context, target) : undefined;
  const { confirmed } = emulation ?? {};
  const lanes = confirmed ? faultingLanes(context, confirmed.access, confirmed) : [];
  const isRecovered = (lane: number): boolean => hasLane((recovered?.access.known ?? 0) & (recovered?.sure ?? 0), lane);
  if (confirmed && (lanes.length > 0 || !recovered || lanesOf(recovered.access.known).length === 0)) {
    return {
      block: state.block,
      access: confirmed.access,
      lanes,
      isInRegisters: lanes.every(isRecovered) || !emulation?.independent,
    };
  }

  // The emulation never had the core's registers: it ran out of steps, lost its way, or read other data than the GPU.
  const unchanged = emulation && agrees(emulation.unchanged, stop, stop.lanes, TAINT.loads) ? emulation.unchanged : [];
  const completed = path && fromRegisters(context, flow, path, index, unchanged);
  const access = completed?.access ?? emulation?.first;
  const provenLanes = completed ? faultingLanes(context, completed.access, completed) : [];
  const earlierAccess = emulation && firstOutsideOf(context, emulation, provenLanes);
  const isConsistent =
    !earlierAccess ||
    (!emulation.finished && agrees(emulation.unchanged, stop, stop.lanes, earlierAccess.access.taint));
  const doubt = isConsistent ? undefined : "registers-differ";
  return { block: state.block, access, lanes: provenLanes, earlierAccess, isInRegisters: !earlierAccess, doubt };
}
