/** What each warp of a block waits for, in a core that was asked for. */

import { memoize, once } from "es-toolkit/function";
import type { Dim3 } from "../../../../model/common.js";
import { groupBy } from "../../../../util/lists.js";
import type { Block as CoreBlock, Warp as CoreWarp, Lane } from "../../dump/threads.js";
import { isConditional } from "../../isa/emulator/control-flow.js";
import type { Emulator } from "../../isa/emulator/emulator.js";
import type { EmulatedLaunch } from "../../isa/emulator/launch.js";
import type { Step } from "../../isa/emulator/operation.js";
import { targetOf } from "../../isa/emulator/program.js";
import { firstLane, maskOf, WARP_SIZE } from "../../isa/emulator/value.js";
import { Block } from "../../isa/emulator/warp.js";
import { FILES, INSTRUCTION_BYTES, isFixedSlot, type Operand } from "../../isa/instruction.js";
import type { Context } from "./context.js";
import { type Behind, barriersBehind } from "./named-barriers.js";
import { type Poll, pollOf, StoppedWarp } from "./polling.js";

/** How far from a wait, or from where it meets its warp again, a waiting lane can be. */
const NEARBY_STEPS = 48;

export type Wait = { pc: number } & (
  | { on: "mbarrier"; address: number }
  /** With no `threads`, it takes every warp that has not exited. With no `id`, neither is known. */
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
  /** The lanes that stand with that one. */
  stopped?(): StoppedWarp;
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

function namedWait({ step: { pc, instruction }, changed }: Behind, warp: StoppedWarp): Wait | undefined {
  const { guard, blocking } = instruction;
  const wordOf = (operand: Operand) =>
    operand.kind === "register" && changed.has(operand.slot) && !isFixedSlot(operand.slot)
      ? undefined
      : warp.operand(operand).at(firstLane(warp.live));
  if (blocking?.on !== "named" || wordOf(guard) === Number(guard.negate ?? false)) return undefined;
  const [id, count] = [wordOf(blocking.id), wordOf(blocking.threads)];
  if (id === undefined || count === undefined) return { pc, on: "named" };
  return { pc, on: "named", id: id & 15, threads: (blocking.isPacked ? count >>> 16 : count) & 0xfff || undefined };
}

/**
 * ptxas leaves one try of a wait in place, and puts the loop of further ones at the kernel's end. The line table gives
 * that loop its own line, but may give it another wait's callers; and the first try its callers, but another's line.
 */
function placeOfWait(context: Context, pc: number): number {
  const routine = context.program.routineAt(pc);
  const earlier: Step[] = [];
  for (let at = pc; routine?.holds(at); at -= INSTRUCTION_BYTES) earlier.push(routine.step(at));
  const end = earlier.find((step) => /^(BRA|EXIT|BPT)$/.test(step.instruction.name) && !isConditional(step));
  const entersLoop = (step: Step) => step.instruction.name === "BRA" && targetOf(step) - INSTRUCTION_BYTES === end?.pc;
  const entry = earlier.findIndex(entersLoop);
  const first = earlier.slice(entry, entry + NEARBY_STEPS).find(({ instruction }) => instruction.mbarrier === "wait");
  const isItsOwn = first && first.instruction.outputs[0]?.slot === earlier[entry]?.instruction.guard.slot;
  return isItsOwn && context.lineAt(first.pc) === context.lineAt(pc) ? first.pc : pc;
}

export class WaitFinder {
  private readonly polls = new Map<string, Poll>();
  private readonly nearWait = new Map<number, boolean>();

  private readonly barriersBehind = memoize(barriersBehind);
  private readonly placeOfWait = memoize((pc: number) => placeOfWait(this.context, pc));
  private readonly launch: EmulatedLaunch;
  private readonly emulator: Emulator;

  constructor(private readonly context: Context) {
    this.launch = context.launch;
    this.emulator = context.emulator();
  }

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
    const busy = stops.filter(([{ pc }]) => !this.isParked(Number(pc)));
    const states = (busy.length > 0 ? busy : stops.slice(0, 1)).map((stop) => {
      const [[lane], mask] = [stop, maskOf(stop.map(({ id }) => id))];
      const stopped = once(() => new StoppedWarp(block, index, mask, registersOf(warp, lane)));
      return { lane, stopped, wait: this.waitAt(Number(lane.pc), stopped, shared) };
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
    if (this.launch.program.at(pc)?.instruction.blocking?.on === "cluster") return { pc, on: "cluster" };
    const memory = this.isNearWait(pc) ? shared() : undefined;
    const poll = memory && this.pollAt(pc, stopped(), memory);
    // Nothing shows whether a wait for registers would fail, so a barrier before it comes first.
    const flow = poll?.isLooping && poll.address !== undefined ? undefined : this.emulator.flowAt(pc);
    const behind = flow && this.barriersBehind(flow).get(pc);
    const named = behind && namedWait(behind, stopped());
    if (named) return named;
    if (!poll) return undefined;
    const polled = poll.step.instruction.blocking;
    if (polled?.on === "registers") return { pc: poll.step.pc, ...polled };
    return poll.address === undefined
      ? undefined
      : { pc: this.placeOfWait(poll.step.pc), on: "mbarrier", address: poll.address };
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
