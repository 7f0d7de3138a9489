/** A routine's control-flow graph: what may run between two points, when the path that was taken is unknown. */

import { memoize } from "es-toolkit/function";
import { FILES, INSTRUCTION_BYTES, isFixedSlot, SLOT_COUNT } from "../instruction.js";
import type { Step } from "./operation.js";
import { type Routine, targetOf } from "./program.js";

/** What some instructions may change. */
export interface Effects {
  slots: Set<number>;
  shared: boolean;
  local: boolean;
  /** The instructions include a barrier of the block. */
  barrier: boolean;
  /** They pass values between lanes, so every lane has to be there. */
  collective: boolean;
  /** They include a return, or an instruction that is not known, so that anything may follow. */
  unbounded: boolean;
}

/** The code that a branch controls. It is skipped when the branch's predicate is unknown. */
export interface BranchBody {
  /** Where the sides of the branch reconverge; undefined if they never do. */
  join: number | undefined;
  between: Set<number>;
  effects: Effects;
  /** A lane may exit, or go where no goal lies, before the join. */
  leaves: boolean;
}

/** The registers that a call may change: all but R1, R2 and R16 to R31, of which R20 and R21 hold the return address. */
export const CALL_CLOBBERS = Array.from({ length: SLOT_COUNT }, (_, slot) => slot).filter(
  (slot) => !(slot === 1 || slot === 2 || (slot >= 16 && slot < 32 && slot !== 20 && slot !== 21) || isFixedSlot(slot)),
);

const isLocalCall = ({ instruction: { name, modifiers, inputs } }: Step): boolean =>
  name === "CALL" && modifiers.includes("REL") && inputs.length === 1;

export function isConditional({ instruction: { guard, inputs, modifiers } }: Step): boolean {
  const predicates = [guard, ...inputs].filter((input) => input.kind === "register" && input.slot >= FILES.P);
  const isAlways = predicates.every((input) => input.kind === "register" && isFixedSlot(input.slot) && !input.negate);
  return !isAlways || modifiers.includes("DIV") || modifiers.includes("CONV");
}

export class ControlFlow {
  private readonly steps: Step[] = [];
  private readonly predecessors = new Map<number, number[]>();
  private readonly leadsToGoal: Set<number>;
  private readonly hasJumpTable: boolean;
  private readonly goal: number | undefined;
  private readonly subroutines: Set<number>;

  /** `goals` are PCs that the warp reached, the faulting one first. A path that leads to none of them was not taken. */
  constructor(
    readonly routine: Routine,
    goals: number[],
  ) {
    for (let pc = routine.start; pc < routine.end; pc += INSTRUCTION_BYTES) this.steps.push(routine.step(pc));
    this.goal = goals[0];
    this.hasJumpTable = this.steps.some(({ instruction }) => instruction.name === "BRX");
    for (const { pc } of this.steps) {
      for (const next of this.successors(pc, true)) {
        const known = this.predecessors.get(next);
        if (known) known.push(pc);
        else this.predecessors.set(next, [pc]);
      }
    }
    this.subroutines = this.calleesOf(this.steps.map(({ pc }) => pc));
    const inside = goals.filter((goal) => routine.holds(goal));
    const waysOut = this.steps.filter(
      ({ instruction: { name } }) => name === "RET" || (name === "CALL" && inside.length === 0),
    );
    this.leadsToGoal = this.leadingTo([...inside, ...waysOut.map(({ pc }) => pc)]);
  }

  successors(pc: number, intoCalls: boolean): number[] {
    const step = this.routine.step(pc);
    const { name } = step.instruction;
    const jumps =
      name === "BRA" || (intoCalls && isLocalCall(step)) ? [targetOf(step)] : name === "BRX" ? this.caseStarts() : [];
    const stops = ["BRA", "BRX", "EXIT", "RET", "BPT"].includes(name) && !isConditional(step);
    return [...(stops ? [] : [pc + INSTRUCTION_BYTES]), ...jumps].filter((next) => this.routine.holds(next));
  }

  /** A jump table may go to any instruction that nothing falls into. */
  private caseStarts(): number[] {
    const ends = this.steps.filter((step) => /^(BR[AX]|EXIT)$/.test(step.instruction.name) && !isConditional(step));
    return ends.map(({ pc }) => pc + INSTRUCTION_BYTES);
  }

  private closure(from: number[], neighbours: (pc: number) => number[]): Set<number> {
    const found = new Set(from);
    for (const pc of found) for (const next of neighbours(pc)) found.add(next);
    return found;
  }

  reachableFrom(from: number[]): Set<number> {
    return this.closure(from, (pc) => this.successors(pc, true));
  }

  leadingTo(goals: number[]): Set<number> {
    return this.closure(goals, (pc) => this.predecessors.get(pc) ?? []);
  }

  /** The PCs on any path from one instruction to another that passes neither again; undefined if there is none. */
  between(from: number, to: number): number[] | undefined {
    const onward = this.closure(this.successors(from, true), (pc) =>
      pc === from || pc === to ? [] : this.successors(pc, true),
    );
    if (!onward.has(to)) return undefined;
    const back = this.closure(this.predecessors.get(to) ?? [], (pc) =>
      pc === from || pc === to ? [] : (this.predecessors.get(pc) ?? []),
    );
    const way = [...onward].filter((pc) => back.has(pc) && pc !== from && pc !== to);
    return [...way, ...this.calleesOf(way)];
  }

  private calleesOf(pcs: Iterable<number>): Set<number> {
    const calls = [...pcs].map((pc) => this.routine.step(pc)).filter(isLocalCall);
    return this.reachableFrom(calls.map(targetOf).filter((pc) => this.routine.holds(pc)));
  }

  /** The effects of all that may run from any of `places` up to any arrival at `goal`; undefined if that leaves the routine. */
  mayRunBefore(goal: number, places: number[]): Effects | undefined {
    const ahead = this.reachableFrom(places);
    const leading = this.leadingTo([goal]);
    const way = [...ahead].filter((pc) => leading.has(pc));
    const callees = this.calleesOf(way);
    const returns = [...ahead].some(
      (pc) => this.routine.step(pc).instruction.name === "RET" && !this.subroutines.has(pc),
    );
    return returns || places.some((pc) => this.subroutines.has(pc)) ? undefined : this.effectsOf([...way, ...callees]);
  }

  /** Whether every path from the start to `later` passes `earlier`. */
  dominates(earlier: number, later: number): boolean {
    return !this.closure([this.routine.start], (pc) => (pc === earlier ? [] : this.successors(pc, true))).has(later);
  }

  isInLoop(pc: number): boolean {
    return this.reachableFrom(this.successors(pc, true)).has(pc);
  }

  /** The start of the straight-line code that ends at `pc`: nothing jumps into it, and it makes no call. */
  straightStart(pc: number): number {
    let start = pc;
    while (!this.hasJumpTable) {
      const before = start - INSTRUCTION_BYTES;
      const ways = this.predecessors.get(start) ?? [];
      if (ways.length === 0 || ways.some((way) => way !== before)) break;
      const { name, unit } = this.routine.step(before).instruction;
      if (name === "CALL" || unit === "unknown") break;
      start = before;
    }
    return start;
  }

  effectsOf(pcs: Iterable<number>): Effects {
    const effects = {
      slots: new Set<number>(),
      shared: false,
      local: false,
      barrier: false,
      collective: false,
      unbounded: false,
    };
    for (const pc of pcs) {
      const step = this.routine.step(pc);
      const { name, unit, outputs, memory, clobbersShared } = step.instruction;
      const isForeignCall = name === "CALL" && !isLocalCall(step);
      for (const slot of isForeignCall ? CALL_CLOBBERS : outputs.map((output) => output.slot)) effects.slots.add(slot);
      const written = isForeignCall
        ? "generic"
        : (memory?.copyTo?.space ?? (memory?.kind !== "read" && memory?.address.space));
      effects.shared ||= written === "shared" || written === "generic" || clobbersShared === true;
      effects.local ||= written === "local" || written === "generic";
      effects.barrier ||= name === "BAR";
      effects.collective ||= unit === "collective";
      effects.unbounded ||= unit === "unknown";
    }
    return effects;
  }

  readonly bodyOf = memoize((branch: number): BranchBody => this.towardGoal(branch, this.sweep(branch)));

  /** If just one side of a branch leads to the faulting instruction, the lanes take that side and become doubtful. */
  private towardGoal(branch: number, body: BranchBody): BranchBody {
    const { goal = -1 } = this;
    const sides = this.successors(branch, false);
    if (!body.between.has(goal) || sides.some((side) => side <= branch)) return body;
    const onward = (pc: number): number[] => (pc === branch || !body.between.has(pc) ? [] : this.successors(pc, false));
    const [side, rival] = sides.filter((start) => this.closure([start], onward).has(goal));
    return side === undefined || rival ? body : { ...body, join: side, effects: this.effectsOf([]), leaves: true };
  }

  /** Finds the join by following every path from the branch, lowest PC first, until only one is left. */
  private sweep(branch: number): BranchBody {
    const [between, open] = [new Set<number>(), new Set<number>()];
    const prunes = this.goal !== undefined && this.leadsToGoal.has(branch);
    let [leaves, returns] = [false, false];
    const visit = (pc: number): void => {
      const step = this.routine.step(pc);
      between.add(pc);
      leaves ||= step.instruction.name === "EXIT";
      returns ||= step.instruction.name === "RET";
      for (const next of this.successors(pc, false)) {
        // No lane left by a trap, or that would have been the fault.
        if (prunes && !this.leadsToGoal.has(next)) leaves ||= this.routine.step(next).instruction.name !== "BPT";
        else if (!between.has(next)) open.add(next);
      }
      open.delete(pc);
    };
    visit(branch);
    while (open.size > 1) visit(Math.min(...open));
    const effects = this.effectsOf([...between, ...this.calleesOf(between)]);
    effects.unbounded ||= returns;
    return { join: [...open][0], between, effects, leaves };
  }
}
