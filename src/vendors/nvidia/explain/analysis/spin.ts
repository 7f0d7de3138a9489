/** Finds the word of device memory that a warp spins on, by running it on from the core's registers. */
import { wordsIn } from "../../../../formats/bytes.js";
import { decodeExact, findDtype, formatValue } from "../../../../formats/tensor/dtype.js";
import type { Element } from "../../../../model/operands.js";
import { executeControl } from "../../isa/emulator/control.js";
import { execute } from "../../isa/emulator/execute.js";
import { loadedWord } from "../../isa/emulator/load-store.js";
import type { Step } from "../../isa/emulator/operation.js";
import { targetOf } from "../../isa/emulator/program.js";
import { firstLane, type MemoryAccess, OPAQUE, taintOf, Value } from "../../isa/emulator/value.js";
import { INSTRUCTION_BYTES, isPredicateSlot, SLOT_COUNT } from "../../isa/instruction.js";
import type { Context } from "./context.js";
import { dtypeAt, nameOf } from "./element.js";
import type { StoppedWarp } from "./polling.js";

/** Enough for three rounds of a loop with a backoff and a deadline. */
const MOST_STEPS = 200;
/** The taint of what was made from the polled word. Nothing else is loaded, so any bit will do. */
const POLLED = 1;
const PASSED_OVER = /^(?:BSSY|BSYNC|BREAK|WARPSYNC)$/;

export interface Spin {
  /** The load or the atomic that polls. */
  pc: number;
  element: Element;
  comparedWith?: string;
  /** No register changes from one round to the next, so only another's write or a deadline ends the loop. */
  isSteady: boolean;
}

/** Registers keep no history, so the buffer is that of the nearest pointer among the arguments. */
function elementAt(context: Context, address: bigint, bytes: number): Element | undefined {
  const { parameters, parameterBytes, read } = context.site;
  const region = context.regionAt(address);
  const pointers = parameters.flatMap(({ offset, bytes: size }, argument) =>
    wordsIn(parameterBytes?.subarray(offset, offset + size)).map((value, at) => ({ value, argument, field: 8 * at })),
  );
  const [nearest] = pointers
    .filter(({ value }) => region && value >= region.start && value <= address)
    .sort((a, b) => Number(b.value - a.value));
  const unknown = { value: Value.unknown(), lane: 0 };
  const pointer = { low: unknown, high: unknown, region, value: region?.start ?? address, ...nearest };
  const declared = dtypeAt(context, pointer);
  const dtype = declared?.bytes === bytes ? declared : findDtype(`int${8 * bytes}`);
  const content = read?.(address, bytes);
  if (!dtype || !content) return undefined;
  const index = [Math.floor(Number(address - pointer.value) / bytes)];
  return { ...nameOf(context, pointer), index, value: formatValue(decodeExact(content, dtype), dtype) };
}

class Spinner {
  access?: MemoryAccess;
  comparedWith?: string;
  /** The registers at each poll of the same instruction. */
  readonly rounds: string[] = [];
  private hasDecided = false;
  private readonly lane: number;

  constructor(private readonly warp: StoppedWarp) {
    this.lane = firstLane(warp.live);
  }

  /** The next PC. Undefined if the warp does anything but poll one word. */
  after(step: Step): number | undefined {
    const { warp, lane } = this;
    const { name, unit, guard, memory, inputs } = step.instruction;
    const [next, condition] = [step.pc + INSTRUCTION_BYTES, warp.condition(guard)];
    if (unit === "control") return PASSED_OVER.test(name) ? next : this.branch(step);
    if ((warp.live & ~condition.value.lanesWhere(!condition.wanted)) === 0) return next;
    if (unit === "unknown") return undefined;
    if (memory && memory.address.space !== "constant") return this.poll(step) ? next : undefined;
    const [left, right] = inputs.slice(0, 2).map((input) => warp.operand(input));
    const other =
      name === "ISETP" && left && right && (left.taint & POLLED ? right : right.taint & POLLED ? left : false);
    if (other && !this.comparedWith) this.comparedWith = other.at(lane)?.toString();
    execute(warp, step, warp.live);
    return next;
  }

  private branch(step: Step): number | undefined {
    const { warp } = this;
    const { name, guard, inputs } = step.instruction;
    const predicates = [guard, ...inputs.filter((input) => input.kind === "register" && isPredicateSlot(input.slot))];
    const isPolled = (taintOf(predicates.map((each) => warp.operand(each))) & POLLED) !== 0;
    let isUndecided = false;
    const paths = executeControl(warp.copy(), step, warp.live, () => {
      isUndecided = true;
      return undefined;
    });
    this.hasDecided ||= isPolled && !isUndecided;
    if (!isUndecided) return paths.length === 1 && name !== "BAR" ? paths[0]?.pc : undefined;
    // Only a clock is unknown here, and a wait with a deadline is still a wait.
    if (isPolled) return undefined;
    return name === "BRA" && targetOf(step) < step.pc ? targetOf(step) : step.pc + INSTRUCTION_BYTES;
  }

  private poll(step: Step): boolean {
    const { warp, lane } = this;
    const { memory, outputs } = step.instruction;
    const isPoll = memory && memory.kind !== "write" && !memory.copyTo;
    const access = isPoll ? warp.access(step, memory, warp.live, []) : undefined;
    if (!access?.known || access.address(lane) !== (this.access ?? access).address(lane)) return false;
    if (this.access?.step !== step) this.rounds.length = 0;
    else if (!this.hasDecided) return false;
    [this.access, this.hasDecided] = [access, false];
    // An atomic's first result is a predicate.
    for (const [word, { slot }] of outputs.filter(({ slot }) => !isPredicateSlot(slot)).entries()) {
      const loaded =
        access.use.kind === "atomic"
          ? warp.block.launch.memory.load(access.address(lane) + 4 * word, 4)
          : loadedWord(access, word, lane);
      if (loaded === undefined) return false;
      warp.write(slot, Value.of(loaded, OPAQUE, POLLED), warp.live);
    }
    this.rounds.push(Array.from({ length: SLOT_COUNT }, (_, slot) => warp.registers[slot]?.at(lane)).join());
    return true;
  }
}

export function spinOf(context: Context, stopped: StoppedWarp, start: number): Spin | undefined {
  const spinner = new Spinner(stopped.copy());
  let pc: number | undefined = start;
  for (let left = MOST_STEPS; left > 0 && pc !== undefined && spinner.rounds.length < 3; left--) {
    const step = context.program.at(pc);
    pc = step && spinner.after(step);
  }
  const { access, rounds, comparedWith } = spinner;
  if (!access || rounds.length < 3) return undefined;
  const element = elementAt(context, access.exactAddress(firstLane(stopped.live)), access.use.bytes ?? 4);
  return element && { pc: access.step.pc, element, comparedWith, isSteady: rounds[1] === rounds[2] };
}
