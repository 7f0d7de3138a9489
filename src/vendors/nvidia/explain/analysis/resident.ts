/** Finds the faulting access of a warp that the core still holds. */
import type { Dim3 } from "../../../../model/common.js";
import { STACK_POINTER } from "../../dump/threads.js";
import type { Touch } from "../../isa/emulator/touch.js";
import { hasLane, lanesOf, TAINT, WARP_SIZE } from "../../isa/emulator/value.js";
import { type Attempt, attempts } from "./attempts.js";
import { aftermathOf, fromRegisters, type Sighting } from "./backward.js";
import type { Case } from "./case.js";
import { type Replay, replayWarp, type Subject } from "./forward.js";
import { agrees, stopsOf } from "./registers.js";
import type { WarpState } from "./site.js";
import { boundsVerdict, faultingLanes } from "./verdict.js";

/** One lane's part in one access. */
export interface LaneAccess {
  touch: Touch;
  lane: number;
}

export interface Located {
  block?: Dim3;
  /** The access that faulted, and its lanes that did. With no lanes, only the instruction is known. */
  touch?: Touch;
  lanes: number[];
  /** Other warps or blocks fault too, so no one thread is the faulting one. */
  widespread?: boolean;
  /** The access that shows the cause, where that is an earlier one. */
  telling?: LaneAccess;
  /** The core's registers hold the address, so it does not rest on memory that may have changed. */
  witnessed: boolean;
  /** Why the cause can be no more than a suspect. */
  doubt?: string;
  note?: string;
  ranClean?: boolean;
}

export function warpIndex({ site }: Case, { lanes }: WarpState): number {
  const [x = 0, y = 0, z = 0] = lanes[0]?.thread ?? [];
  const [width = 1, height = 1] = site.blockDim ?? [];
  return Math.floor((x + width * (y + height * z)) / WARP_SIZE);
}

/** How far the core's stack lies from ours, if the faulting address depends on that. */
function stackOffset({ stop }: Subject, { first, stackPointer }: Replay): number {
  const state = stop.state.lanes.find(({ lane }) => hasLane(stop.lanes & (stackPointer?.known ?? 0), lane));
  if (!state || !stackPointer || !first || first.spaceOf(first.address(state.lane)) !== "local") return 0;
  return (state.registers[STACK_POINTER] ?? 0) - stackPointer.word(state.lane);
}

function bestReplay(given: Case, subject: Subject, entry: number): Replay | undefined {
  const replays: Replay[] = [];
  const run = (attempt: Attempt): Replay => {
    const replay = replayWarp(given, subject, entry, attempt);
    const offset = stackOffset(subject, replay);
    if (offset === 0) return replay;
    given.launch.moveStack(offset);
    return replayWarp(given, subject, entry, attempt);
  };
  for (const replay of attempts(given, run)) {
    if (replay.confirmed ? !replay.improvable : replay.departures.size > 0) return replay;
    replays.push(replay);
  }
  return replays.findLast(({ confirmed }) => confirmed) ?? replays.find(({ first }) => first) ?? replays[0];
}

function departureOf(given: Case, { departures }: Replay, lanes: number[]): LaneAccess | undefined {
  const accesses = [...departures].map(([lane, touch]) => ({ touch, lane }));
  const wanted = accesses.filter(({ lane }) => lanes.length === 0 || lanes.includes(lane));
  return wanted.find(({ touch, lane }) => /faults|stray/.test(boundsVerdict(given, touch, lane)));
}

/** The re-execution never had the core's registers: it ran out of time, lost its way, or read other data than the GPU. */
function unconfirmed(given: Case, { stop }: Subject, replay: Replay, seen: Sighting | undefined): Located {
  const lanes = seen ? faultingLanes(given, seen.touch, seen) : [];
  const telling = given.site.fault === "address" ? departureOf(given, replay, lanes) : undefined;
  const isConsistent = !replay.finished && agrees(replay.seed, stop, stop.lanes, telling?.touch.taint ?? 0);
  const doubt =
    telling && !isConsistent ? "the registers in the core differ from those of the re-execution" : undefined;
  return { touch: seen?.touch ?? replay.first, lanes, telling, witnessed: !telling, doubt };
}

export function locateResident(given: Case, state: WarpState): Located {
  const stops = stopsOf(state);
  const flow = given.machine().flowAt(given.pc);
  const after = flow && aftermathOf(given, flow, stops);
  const stop = after?.stop ?? stops[0];
  if (!flow || !stop) return { block: state.block, lanes: [], witnessed: false };

  const index = warpIndex(given, state);
  const seen = after && fromRegisters(given, flow, after, index);
  const subject = {
    machine: given.machine(given.pc, stop.pc),
    flow,
    stop,
    straight: after?.straight ?? false,
    index,
    seen,
  };
  const replay = given.entry === undefined ? undefined : bestReplay(given, subject, given.entry);
  const { confirmed } = replay ?? {};
  const lanes = confirmed ? faultingLanes(given, confirmed.touch, confirmed) : [];
  const isSeen = (lane: number): boolean => hasLane((seen?.touch.known ?? 0) & (seen?.sure ?? 0), lane);
  if (confirmed && (lanes.length > 0 || !seen || lanesOf(seen.touch.known).length === 0)) {
    return {
      block: state.block,
      touch: confirmed.touch,
      lanes,
      witnessed: lanes.every(isSeen) || !replay?.independent,
    };
  }

  const seed = replay && agrees(replay.seed, stop, stop.lanes, TAINT.loads) ? replay.seed : [];
  const seeded = after && fromRegisters(given, flow, after, index, seed);
  const blank: Replay = { independent: false, departures: new Map(), seed, finished: false };
  return { block: state.block, ...unconfirmed(given, subject, replay ?? blank, seeded) };
}
