/** What each warp of a block waits for, in a core that was asked for. */
import { once } from "es-toolkit/function";
import type { Dim3 } from "../../../../model/common.js";
import { groupBy } from "../../../../util/lists.js";
import type { Block as CoreBlock, Warp as CoreWarp, Lane } from "../../dump/threads.js";
import type { EmulatedLaunch } from "../../isa/emulator/launch.js";
import type { Step } from "../../isa/emulator/operation.js";
import { targetOf } from "../../isa/emulator/program.js";
import { firstLane, maskOf, WARP_SIZE } from "../../isa/emulator/value.js";
import { Block } from "../../isa/emulator/warp.js";
import { FILES, INSTRUCTION_BYTES } from "../../isa/instruction.js";
import { type Poll, pollOf, StoppedWarp } from "./polling.js";

/** How far from a wait, or from where it meets its warp again, a waiting lane can be. */
const NEARBY_STEPS = 48;

export type Wait = { pc: number } & (
  | { on: "mbarrier"; address: number }
  /** With no `threads`, it takes every warp that has not exited. */
  | { on: "named"; id?: number; threads?: number }
  | { on: "cluster" }
  | { on: "registers"; count: number }
);

export interface WarpWait {
  /** Its number in the block. */
  index: number;
  /** One that waits, or else one that runs. */
  lane: Lane;
  /** Absent if it can go on. */
  wait?: Wait;
}

export interface BlockWaits {
  index: Dim3;
  shared?: Buffer;
  warps: WarpWait[];
}

function registersOf(warp: CoreWarp, lane: Lane): (slot: number) => number | undefined {
  const files = [
    { first: FILES.UP, words: once(warp.uniformPredicates) },
    { first: FILES.P, words: once(lane.predicates) },
    { first: FILES.UR, words: once(warp.uniformRegisters) },
    { first: FILES.R, words: once(lane.registers) },
  ];
  return (slot) => {
    const file = files.find(({ first }) => slot >= first);
    return file?.words()[slot - file.first];
  };
}

export class WaitFinder {
  private readonly polls = new Map<string, Poll>();
  private readonly nearWait = new Map<number, boolean>();

  constructor(private readonly launch: EmulatedLaunch) {}

  inBlock(source: CoreBlock, index: Dim3): BlockWaits {
    const [block, shared] = [new Block(this.launch, index, false), once(source.shared)];
    const warps = source.warps().flatMap((warp) => this.ofWarp(block, warp, shared) ?? []);
    const hasPoll = warps.some(({ wait }) => wait?.on === "mbarrier");
    return { index, shared: hasPoll ? shared() : undefined, warps: warps.sort((a, b) => a.index - b.index) };
  }

  private ofWarp(block: Block, warp: CoreWarp, shared: () => Buffer | undefined): WarpWait | undefined {
    const lanes = warp.lanes().sort((a, b) => Number(b.active) - Number(a.active));
    const [lead] = lanes;
    if (!lead) return undefined;
    const [[x, y, z], [width = 1, height = 1] = []] = [lead.thread, this.launch.facts.blockDim];
    const index = Math.floor((x + width * (y + height * z)) / WARP_SIZE);
    const stops = [...groupBy(lanes, ({ pc }) => String(pc)).values()];
    const states = stops.flatMap((stop) => {
      const [lane] = stop;
      const isParked = stops.length > 1 && this.isParked(Number(lane.pc));
      if (isParked && !lane.active) return [];
      const stopped = () => new StoppedWarp(block, index, maskOf(stop.map(({ id }) => id)), registersOf(warp, lane));
      const wait = this.waitAt(Number(lane.pc), stopped, shared);
      return wait || !isParked ? { lane, wait } : [];
    });
    // Lanes at a barrier of the block wait first for the rest of their warp.
    const state = states.find(({ wait }) => !wait) ?? states.find(({ wait }) => wait?.on === "mbarrier") ?? states[0];
    return { index, ...(state ?? { lane: lead }) };
  }

  /** Whether some lanes of a divided warp have nothing to do before they meet the others again, or exit. */
  private isParked(pc: number): boolean {
    const isMeeting = (step?: Step) => /^(BSYNC|WARPSYNC)$/.test(step?.instruction.name ?? "");
    const step = this.launch.program.at(pc);
    return (
      isMeeting(this.launch.program.at(pc - INSTRUCTION_BYTES)) || isMeeting(step) || step?.instruction.name === "EXIT"
    );
  }

  private waitAt(pc: number, stopped: () => StoppedWarp, shared: () => Buffer | undefined): Wait | undefined {
    const memory = this.isNearWait(pc) ? shared() : undefined;
    const poll = memory && this.pollAt(pc, stopped(), memory);
    const previous = this.launch.program.at(pc - INSTRUCTION_BYTES);
    const blocking = previous?.instruction.blocking;
    const warp = blocking && stopped();
    const { value, wanted } = (previous && warp?.condition(previous.instruction.guard)) ?? {};
    if (previous && warp && value?.lanesWhere(wanted ?? true) && blocking.on !== "registers" && !poll?.isLooping) {
      if (blocking.on === "cluster") return { pc: previous.pc, on: "cluster" };
      const [id, count] = [blocking.id, blocking.threads].map((operand) =>
        warp.operand(operand).at(firstLane(warp.live)),
      );
      const threads = count && (blocking.isPacked ? count >>> 16 : count) & 0xfff;
      return { pc: previous.pc, on: "named", id: id && id & 15, threads: threads || undefined };
    }
    if (!poll) return undefined;
    const polled = poll.step.instruction.blocking;
    if (polled?.on === "registers") return { pc: poll.step.pc, ...polled };
    return poll.address === undefined ? undefined : { pc: poll.step.pc, on: "mbarrier", address: poll.address };
  }

  private pollAt(pc: number, warp: StoppedWarp, shared: Buffer): Poll | undefined {
    const key = `${pc} ${warp.index}`;
    const poll = pollOf(warp, pc, shared, this.polls.get(key));
    if (poll) this.polls.set(key, poll);
    return poll;
  }

  /** Spares most running warps the reading of their registers. */
  private isNearWait(start: number): boolean {
    const known = this.nearWait.get(start);
    if (known !== undefined) return known;
    const reached = new Set([start]);
    let isNear = false;
    for (const pc of reached) {
      const step = this.launch.program.at(pc);
      if (isNear || reached.size > NEARBY_STEPS) break;
      if (!step) continue;
      const { mbarrier, blocking, name, target } = step.instruction;
      isNear ||= mbarrier === "wait" || blocking?.on === "registers" || name === "RET";
      reached.add(pc + INSTRUCTION_BYTES);
      if (target !== undefined && /^(BRA|CALL)$/.test(name)) reached.add(targetOf(step));
    }
    this.nearWait.set(start, isNear);
    return isNear;
  }
}
