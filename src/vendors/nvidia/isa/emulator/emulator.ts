/** Emulates a block's warps from the kernel's entry. Each runs up to the next barrier in turn. */
import type { Dim3 } from "../../../../model/common.js";
import { INSTRUCTION_BYTES } from "../instruction.js";
import { type Budget, SHARE } from "./budget.js";
import { executeControl, giveUp, skip } from "./control.js";
import { type BranchBody, ControlFlow } from "./control-flow.js";
import { execute } from "./execute.js";
import { countOf, type EmulatedLaunch } from "./launch.js";
import { type LoopSkip, Loops } from "./loops.js";
import type { Step } from "./operation.js";
import { type Routine, targetOf } from "./program.js";
import { ALL_LANES, type MemoryAccess, WARP_SIZE } from "./value.js";
import { Block, type Path, Warp } from "./warp.js";

const LONG_LOOP_ITERATIONS = 40;
const MAX_UNDECIDED_EXITS = { withMemory: 256, without: 12 };

/** Hooks into a run. One that returns true stops it. */
export interface Watcher {
  /** Before lanes run the instruction at one of the emulator's goals. */
  atGoal?(warp: Warp, path: Path): boolean;
  onAccess?(access: MemoryAccess, warp: Warp): boolean;
  /** Before the body of a branch that cannot be decided is skipped. */
  skipping?(warp: Warp, body: BranchBody): void;
  /** Turns loop skipping on, and gives the most iterations to skip. Long loops with no goal are then skipped whole. */
  skipLimit?(loopSkip: LoopSkip): number;
}

export interface EmulateOptions {
  block: Dim3;
  /** Runs this warp alone, with shared memory unknown. */
  only?: number;
  /** The run ends when this share of the budget is spent. */
  share?: number;
  watcher: Watcher;
}

export type Outcome = "finished" | "stopped" | "out-of-budget";

export class Emulator {
  private readonly flows = new Map<Routine, ControlFlow>();

  constructor(
    readonly launch: EmulatedLaunch,
    readonly budget: Budget,
    /** The PCs that the warp of interest is known to have reached, the faulting one first. */
    readonly goals: number[] = [],
  ) {}

  flowAt(pc: number): ControlFlow | undefined {
    const routine = this.launch.program.routineAt(pc);
    if (!routine) return undefined;
    if (!this.flows.has(routine)) this.budget.spend((routine.end - routine.start) / INSTRUCTION_BYTES);
    const flow = this.flows.get(routine) ?? new ControlFlow(routine, this.goals);
    this.flows.set(routine, flow);
    return flow;
  }

  run(options: EmulateOptions): { outcome: Outcome; warps: Warp[] } {
    const threads = countOf(this.launch.facts.blockDim ?? [0, 0, 0]);
    const count = Math.ceil(threads / WARP_SIZE);
    const block = new Block(this.launch, options.block, options.only === undefined || count === 1);
    block.followsOwnCopies = !block.followsShared;
    const indices = options.only === undefined ? Array.from({ length: count }, (_, index) => index) : [options.only];
    const warps = indices.map((index) => {
      const lanes = ALL_LANES >>> Math.max(0, (index + 1) * WARP_SIZE - threads);
      const warp = new Warp(block, index, lanes | 0, true);
      warp.paths = [{ pc: Number(this.launch.facts.entry), lanes: lanes | 0 }];
      return warp;
    });
    return { outcome: new Run(this, options).block(block, warps), warps };
  }
}

class Run {
  private readonly loops = new Map<Warp, Loops>();

  constructor(
    private readonly emulator: Emulator,
    private readonly options: EmulateOptions,
  ) {}

  block(block: Block, warps: Warp[]): Outcome {
    const limit = this.options.watcher.skipLimit?.bind(this.options.watcher);
    if (limit) for (const warp of warps) this.loops.set(warp, new Loops(warp, limit));
    while (warps.some(({ paths }) => paths.length > 0)) {
      for (const warp of warps) {
        for (let path = nextPath(warp); path; path = nextPath(warp)) {
          const outcome = this.path(warp, path);
          if (outcome) return outcome;
        }
      }
      this.releaseBarrier(block, warps);
    }
    return "finished";
  }

  private releaseBarrier(block: Block, warps: Warp[]): void {
    const waiting = warps.flatMap(({ paths }) => paths);
    const { votes } = block;
    const count = votes.filter(Boolean).length;
    const barrier = waiting[0] && this.emulator.launch.program.at(waiting[0].pc - INSTRUCTION_BYTES);
    const holds = barrier?.instruction.modifiers.includes("AND") ? count === votes.length : count > 0;
    const isKnown = block.followsShared && !votes.includes(undefined) && warps.every(({ doubtful }) => doubtful === 0);
    if (votes.length > 0) block.reduction = isKnown ? { count, holds } : undefined;
    block.votes = [];
    for (const path of waiting) path.waits = undefined;
  }

  /** Runs a path up to its next jump, or to where other lanes of the warp stand. */
  private path(warp: Warp, path: Path): Outcome | undefined {
    const { watcher, share = SHARE.emulation } = this.options;
    const { launch, budget, goals } = this.emulator;
    const loops = this.loops.get(warp);
    const replace = (paths: Path[]): undefined => void warp.paths.splice(warp.paths.indexOf(path), 1, ...paths);
    do {
      if (budget.isSpent(share)) return "out-of-budget";
      budget.spend(1);
      if (goals.includes(path.pc) && watcher.atGoal?.(warp, path)) return "stopped";
      const step = launch.program.at(path.pc);
      if (!step || step.instruction.unit === "unknown") return replace(giveUp(warp, path.lanes));
      const executed = loops?.note(step, path.lanes);
      if (step.instruction.unit === "control") return replace(this.control(warp, step, path.lanes));
      const access = execute(warp, step, path.lanes);
      if (executed) executed.access = access;
      path.pc += INSTRUCTION_BYTES;
      if (access && watcher.onAccess?.(access, warp)) return "stopped";
    } while (warp.paths.length === 1 || !warp.paths.some((other) => other !== path && other.pc === path.pc));
    return undefined;
  }

  private control(warp: Warp, step: Step, lanes: number): Path[] {
    const paths = executeControl(warp, step, lanes, (at) => this.bodyOf(warp, at));
    const loops = this.loops.get(warp);
    if (!loops || step.instruction.name !== "BRA" || targetOf(step) > step.pc) return paths;
    const again = paths.find(({ pc }) => pc === targetOf(step));
    loops.iterated(step, again?.lanes ?? 0);
    const body = loops.iterationsAt(step.pc) > LONG_LOOP_ITERATIONS && this.emulator.flowAt(step.pc)?.bodyOf(step.pc);
    if (!again || !body || body.join === undefined || body.effects.unbounded) return paths;
    if (this.emulator.goals.some((goal) => body.between.has(goal))) return paths;
    loops.skipped(body);
    warp.block.skippedLoops = true;
    return [...paths.filter((path) => path !== again), ...skip(warp, again.lanes, body)];
  }

  private bodyOf(warp: Warp, step: Step): BranchBody | undefined {
    const body = this.emulator.flowAt(step.pc)?.bodyOf(step.pc);
    if (!body) return undefined;
    const undecidedExits = (warp.undecidedExits.get(step) ?? 0) + Number(body.leaves);
    warp.undecidedExits.set(step, undecidedExits);
    const limit = this.emulator.launch.memory.hasAnswered
      ? MAX_UNDECIDED_EXITS.withMemory
      : MAX_UNDECIDED_EXITS.without;
    if (undecidedExits > limit) return { ...body, join: undefined };
    this.options.watcher.skipping?.(warp, body);
    this.loops.get(warp)?.skipped(body);
    return body;
  }
}

/** Releases the paths whose lanes have all reconverged. If none has, a barrier was skipped, and the lowest PC goes on. */
function releaseConverged(warp: Warp): void {
  const waiting = warp.paths.filter(({ waits }) => waits && !("block" in waits));
  const barrierOf = ({ waits }: Path): number => (waits && "barrier" in waits ? waits.barrier : -1);
  const ready = waiting.filter((path) => {
    const needed = path.waits && "lanes" in path.waits ? path.waits.lanes : (warp.barriers[barrierOf(path)] ?? 0);
    const arrived = waiting.reduce(
      (lanes, other) => (barrierOf(other) === barrierOf(path) ? lanes | other.lanes : lanes),
      0,
    );
    return (needed & warp.live & ~arrived) === 0;
  });
  const earliest = Math.min(...waiting.map(({ pc }) => pc));
  for (const path of ready.length > 0 ? ready : waiting.filter(({ pc }) => pc === earliest)) path.waits = undefined;
}

/** The runnable path with the lowest PC, merged with any others at that PC. */
function nextPath(warp: Warp): Path | undefined {
  if (warp.paths.every(({ waits }) => waits)) releaseConverged(warp);
  let next: Path | undefined;
  for (const path of warp.paths) if (!path.waits && (!next || path.pc < next.pc)) next = path;
  if (!next || warp.paths.length === 1) return next;
  const joining = warp.paths.filter((path) => path !== next && !path.waits && path.pc === next.pc);
  for (const { lanes } of joining) next.lanes |= lanes;
  if (joining.length > 0) warp.paths = warp.paths.filter((path) => !joining.includes(path));
  return next;
}
