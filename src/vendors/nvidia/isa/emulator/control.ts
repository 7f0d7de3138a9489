/** Executes branches, calls, convergence and barriers. Each moves a path's lanes on, to one new path or several. */
import { INSTRUCTION_BYTES, isPredicateSlot } from "../instruction.js";
import { type BranchBody, CALL_CLOBBERS } from "./control-flow.js";
import { ADDRESS_BANK } from "./launch.js";
import type { Step } from "./operation.js";
import { targetOf } from "./program.js";
import { firstLane, lanesOf, Value } from "./value.js";
import type { Path, Warp } from "./warp.js";

const nextPc = (step: Step): number => step.pc + INSTRUCTION_BYTES;

export function giveUp(warp: Warp, lanes: number): Path[] {
  warp.skippedCode = true;
  warp.abandoned = true;
  warp.block.followsShared = false;
  warp.end(lanes);
  return [];
}

function forget(warp: Warp, slots: Iterable<number>, lanes: number): void {
  for (const slot of slots) warp.write(slot, Value.unknown(), lanes);
}

/** Moves lanes past the code between a branch and its join, making unknown all that this code may write. */
export function skip(warp: Warp, lanes: number, { join, effects, leaves }: BranchBody): Path[] {
  if (join === undefined || effects.unbounded) return giveUp(warp, lanes);
  warp.skippedCode = true;
  forget(warp, effects.slots, lanes);
  if (effects.shared) warp.block.shared.forget();
  if (effects.barrier) warp.block.followsShared = false;
  if (effects.local) for (const lane of lanesOf(lanes)) warp.local(lane).forget();
  if (leaves) warp.doubtful |= lanes;
  return [{ pc: join, lanes }];
}

/** A jump by a register pair. A call into code that the core lacks, such as the driver's, is skipped. */
function jumpThrough(warp: Warp, step: Step, lanes: number, [low, high]: Value[]): Path[] {
  const { name, modifiers } = step.instruction;
  const isDriverCall = name === "CALL" && low?.origin.kind === "constant" && low.origin.bank === ADDRESS_BANK;
  const byTarget = new Map<number, number>();
  for (const lane of lanesOf(lanes)) {
    // Within a routine the high word is only the sign of the low one.
    const [first, second] = [low?.at(lane) ?? Number.NaN, high?.at(lane) ?? Number.NaN];
    const offset = !low
      ? 0
      : modifiers.includes("ABS")
        ? (first < 0 ? first + 2 ** 32 : first) + second * 2 ** 32
        : first;
    byTarget.set(targetOf(step) + offset, (byTarget.get(targetOf(step) + offset) ?? 0) | (1 << lane));
  }
  return [...byTarget].flatMap(([pc, group]) => {
    if (!isDriverCall && warp.block.launch.program.at(pc)) return [{ pc, lanes: group }];
    if (name !== "CALL") return giveUp(warp, group);
    forget(warp, CALL_CLOBBERS, group);
    return [{ pc: nextPc(step), lanes: group }];
  });
}

function arriveAtBarrier(warp: Warp, step: Step, lanes: number): Path[] {
  const { modifiers, inputs } = step.instruction;
  const { block } = warp;
  if (modifiers.includes("PARTIAL")) block.followsShared = false;
  const predicate = inputs[0] && warp.operand(inputs[0]);
  for (const lane of predicate ? lanesOf(lanes) : []) {
    const word = predicate?.at(lane);
    block.votes.push(word === undefined ? undefined : word !== step.inverted);
  }
  return [{ pc: nextPc(step), lanes, waits: modifiers[0] === "ARV" ? undefined : { block: true } }];
}

/** Executes a control instruction in the lanes whose predicates hold. */
function take(warp: Warp, step: Step, lanes: number): Path[] {
  const { name, modifiers, inputs } = step.instruction;
  if (name === "BAR") return arriveAtBarrier(warp, step, lanes);
  const operands = inputs.filter((input) => input.kind !== "register" || !isPredicateSlot(input.slot));
  const values = operands.map((operand) => warp.operand(operand));
  const first = values[0]?.at(firstLane(lanes));
  const pc = nextPc(step);
  switch (name) {
    case "BRA": {
      const expected = first === undefined ? warp.live : (operands[0]?.negate ? ~first : first) & warp.live;
      const isDivergent = (expected & ~lanes) !== 0;
      const stays = modifiers.includes(isDivergent ? "CONV" : "DIV");
      return [{ pc: stays ? pc : targetOf(step), lanes }];
    }
    case "BSSY":
      warp.barriers[first ?? 0] = lanes;
      return [{ pc, lanes }];
    case "BREAK":
      warp.barriers[first ?? 0] = (warp.barriers[first ?? 0] ?? 0) & ~lanes;
      return [{ pc, lanes }];
    case "BSYNC":
      return [{ pc, lanes, waits: { barrier: first ?? 0 } }];
    case "WARPSYNC":
      return [{ pc, lanes, waits: { lanes: first ?? warp.live } }];
    case "EXIT":
    case "BPT":
      warp.end(lanes);
      return [];
    default:
      return jumpThrough(warp, step, lanes, values);
  }
}

export function executeControl(
  warp: Warp,
  step: Step,
  lanes: number,
  bodyAt: (step: Step) => BranchBody | undefined,
): Path[] {
  const { name, guard, inputs, modifiers } = step.instruction;
  const predicates = name === "BAR" ? [guard] : [guard, ...inputs];
  const conditions = predicates.flatMap((input) =>
    input.kind === "register" && isPredicateSlot(input.slot) ? [warp.condition(input)] : [],
  );
  let [taken, refused] = [lanes, 0];
  for (const { value, wanted } of conditions) {
    taken &= value.lanesWhere(wanted);
    refused |= lanes & value.lanesWhere(!wanted);
  }
  const deciding = conditions.filter(({ value }) => value.origin.kind !== "literal");
  if (deciding.length > 0) warp.decisions = { step, lanes, conditions: deciding, previous: warp.decisions };

  const unsure = lanes & ~taken & ~refused;
  const isUniform = modifiers[0] === "U";
  const body = unsure === 0 ? undefined : bodyAt(step);
  if (body && (body.effects.collective || isUniform)) return skip(warp, lanes, body);
  // A uniform branch is taken by all lanes or by none.
  if (isUniform && taken !== 0 && refused !== 0) [taken, refused] = modifiers.includes("ANY") ? [lanes, 0] : [0, lanes];
  return [
    ...(body ? skip(warp, unsure, body) : []),
    ...(refused === 0 ? [] : [{ pc: nextPc(step), lanes: refused }]),
    ...(taken === 0 ? [] : take(warp, step, taken)),
  ];
}
