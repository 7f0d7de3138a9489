/** From a fault's raw facts to its access, thread and cause. docs/analysis.md tells how each is proven. */

import { FIND_THE_WRITER } from "../../../../model/advice.js";
import { type Doubt, decided, isProven } from "../../../../model/cause.js";
import { InputError } from "../../../../util/errors.js";
import { sole } from "../../../../util/lists.js";
import { isDecodable } from "../../isa/decode/decode.js";
import { Budget } from "../../isa/emulator/budget.js";
import type { Step } from "../../isa/emulator/operation.js";
import { learn, refresh } from "../../isa/emulator/provenance.js";
import { inLane, lanesOf, TAINT } from "../../isa/emulator/value.js";
import { formatInstruction } from "../../isa/format.js";
import type { MemoryUse } from "../../isa/instruction.js";
import { causeOf } from "./cause.js";
import { failedCheck } from "./check.js";
import { Context, OverBudget } from "./context.js";
import { diagnoseCopy } from "./copy-fault.js";
import { placeOf } from "./place.js";
import { type Pointer, pointerOf } from "./pointer.js";
import { isTakenForNull } from "./pointer-cause.js";
import { type LocatedFault, locateResident, warpIndex } from "./resident.js";
import { searchGrid } from "./search.js";
import type { AdvisedCause, Diagnosis, FaultSite, WarpState } from "./site.js";
import { staleDoubt } from "./stale.js";

/** A cause that is in doubt gets no advice, which could mislead. */
function causeAndAdvice(
  found: AdvisedCause | undefined,
  doubt: Doubt | undefined,
): Pick<Diagnosis, "cause" | "advice"> {
  const cause = found && doubt ? decided(found.cause, doubt) : found?.cause;
  return { cause, advice: found && isProven(cause) ? [found.advice] : [] };
}

/** The pointer of the faulting lane, or failing that the one that all lanes share. */
function faultingPointer(context: Context, { access, lanes, earlierAccess }: LocatedFault): Pointer | undefined {
  if (!access) return undefined;
  const pointers = (lanes.length > 0 ? lanes.slice(0, 1) : lanesOf(access.lanes)).map((lane) =>
    pointerOf(context, access, lane),
  );
  const [first] = pointers;
  const shared = pointers.every(
    (pointer) => pointer?.low.value === first?.low.value && (lanes.length > 0 || !pointer?.load),
  )
    ? first
    : undefined;
  return (
    shared ??
    (earlierAccess?.access.step === access.step
      ? pointerOf(context, earlierAccess.access, earlierAccess.lane)
      : undefined)
  );
}

/** Completes the address of a lane that followed a null pointer, whose low word the failed load has overwritten. */
function completeNull(context: Context, { access, lanes: [lane] }: LocatedFault): string[] {
  const pointer = access && lane !== undefined ? pointerOf(context, access, lane) : undefined;
  if (!access || lane === undefined || !pointer || !isTakenForNull(pointer)) return [];
  learn(pointer.low, 0);
  refresh(inLane(access.parts, lane), 100);
  return [
    "The failed load overwrote the low half of its pointer. The high half is zero, so the pointer is taken to be null.",
  ];
}

function withinBudget<Result>(work: () => Result, notes: string[]): Result | undefined {
  try {
    return work();
  } catch (error) {
    if (!(error instanceof OverBudget)) throw error;
    notes.push("The history of the address is too long to find its cause within the limit of steps.");
    return undefined;
  }
}

function diagnoseAccess(context: Context, use: MemoryUse): Diagnosis {
  const { warp } = context.site;
  const located = warp ? locateResident(context, warp) : searchGrid(context);
  const notes = [...completeNull(context, located), ...(located.note ? [located.note] : [])];
  const { access, lanes, earlierAccess, widespread } = located;
  const pointer = faultingPointer(context, located);
  const [lane] = lanes;
  const laneAccess = earlierAccess ?? (access && lane !== undefined ? { access, lane } : undefined);
  const found = laneAccess && withinBudget(() => causeOf(context, laneAccess), notes);
  const reader = !located.isInRegisters && !context.site.page && laneAccess?.access.warp;
  // A counter is known to be written, and its cause says only how far it got.
  const isCounter = found?.element?.operand.role === "counters";
  const stale =
    reader && found?.element && !isCounter && staleDoubt(context, reader.block.index, reader.index, found.element);
  const doubt = located.doubt ?? (stale || undefined);

  // With no registers to say otherwise, a doubt about the cause is one about the thread and the address too.
  const isPlaced = access && lane !== undefined && (!doubt || earlierAccess);
  const place = placeOf(context, use, access, isPlaced ? lane : undefined, pointer);
  // The last bit of a reciprocal cannot decide whether an address is wild, but it can move it.
  if (access && access.taint & TAINT.approximate && !located.isInRegisters) {
    place.access = { ...place.access, address: undefined, offset: undefined };
    if (found) found.cause.chain = undefined;
  }
  return {
    ...place,
    block: isPlaced ? located.block : undefined,
    thread:
      isPlaced && lanes.length === 1 && !widespread && !access.step.instruction.uniform
        ? access.warp.threadOf(lane)
        : undefined,
    faultingLanes: isPlaced ? lanes : undefined,
    ranClean: located.ranClean,
    ...causeAndAdvice(found, doubt),
    notes: widespread ? [...notes, "Several warps make such an access. The address is that of one of them."] : notes,
  };
}

/** Where an index came from an atomic and no register holds it, the counter's last value stands for it. */
function withCounter(context: Context, use: MemoryUse, diagnosis: Diagnosis): Diagnosis {
  if (diagnosis.cause || !context.launch.memory.hasAtomics) return diagnosis;
  const guessing = new Context({ ...context.site, warp: undefined, page: undefined }, context.budget);
  guessing.launch.memory.guessesAtomics = true;
  const { cause, advice, access } = diagnoseAccess(guessing, use);
  if (cause?.element?.role !== "counters") return diagnosis;
  return { ...diagnosis, access: { ...access, ...diagnosis.access }, cause: { ...cause, chain: undefined }, advice };
}

/** An asynchronous copy may fault where it reads or where it writes. */
function diagnoseEitherEnd(context: Context, step: Step, source: MemoryUse): Diagnosis {
  const { outOfRange, fault } = context.site;
  if (!source.copyTo || (!outOfRange && fault !== "misaligned"))
    return withCounter(context, source, diagnoseAccess(context, source));
  const destination: MemoryUse = { kind: "write", bytes: source.bytes, address: source.copyTo };
  for (const memory of outOfRange ? [destination, source] : [source, destination]) {
    step.instruction = { ...step.instruction, memory };
    const diagnosis = diagnoseAccess(context, memory);
    if (diagnosis.faultingLanes) return diagnosis;
  }
  return { access: { bytes: source.bytes }, advice: [], notes: [] };
}

/** A plain bulk copy is an ordinary access, as far as the address that it starts at goes. */
function diagnoseBulk(context: Context, step: Step): Diagnosis {
  const { bulk, memory } = step.instruction;
  const ofCopy = diagnoseCopy(context.site, context.budget);
  if (ofCopy?.cause || bulk?.tensor || !memory || context.site.fault === "other")
    return ofCopy ?? { advice: [], notes: [] };
  const ofStart = diagnoseEitherEnd(context, step, memory);
  return ofStart.faultingLanes ? ofStart : (ofCopy ?? ofStart);
}

function diagnoseStop(context: Context, warp: WarpState): Diagnosis {
  const stopped = warp.lanes.filter(({ active, pc }) => active && pc === context.site.pc);
  const thread = context.site.fault === "trap" ? sole(stopped)?.thread : undefined;
  const notes: string[] = [];
  const check = withinBudget(() => failedCheck(context, warp), notes);
  if (!check) return { thread, advice: [], notes };
  const { element, test } = check;
  const isIndex = test?.relation !== "==" && test?.relation !== "!=" && !element.float;
  const cause = decided({ kind: isIndex ? "bad-index" : "bad-value", element: element.operand, test });
  const advice = FIND_THE_WRITER.value;
  const doubt = staleDoubt(context, warp.block, warpIndex(context, warp), element);
  return { thread, ...causeAndAdvice({ cause, advice }, doubt), notes: [] };
}

function diagnoseFault(context: Context): Diagnosis {
  const { fault, warp } = context.site;
  const nothing = { advice: [], notes: [] };
  if (fault === "assert" || fault === "trap") return warp ? diagnoseStop(context, warp) : nothing;
  const step = context.program.at(context.pc);
  const instruction = step?.instruction;
  if (step && instruction?.bulk) return { instruction: formatInstruction(instruction), ...diagnoseBulk(context, step) };
  // A wild generic address can be reported as an illegal instruction (seen on sm_90).
  if (!step || !instruction?.memory || (fault === "other" && instruction.memory.address.space !== "generic"))
    return nothing;
  const diagnosis = diagnoseEitherEnd(context, step, instruction.memory);
  return fault === "other" && !isProven(diagnosis.cause)
    ? nothing
    : { instruction: formatInstruction(instruction), ...diagnosis };
}

/** Leaves out what it cannot prove, and ends within `budget` on any kernel. */
export function diagnose(site: FaultSite, budget = new Budget()): Diagnosis {
  const withNote = (note: string): Diagnosis => ({ advice: [], notes: [note] });
  if (!isDecodable(site.sm))
    return withNote(`The machine code of sm_${site.sm} cannot be decoded, so the access is not known.`);
  try {
    return diagnoseFault(new Context(site, budget));
  } catch (error) {
    if (error instanceof InputError) return withNote(`The faulting access could not be worked out: ${error.message}`);
    throw error;
  }
}
