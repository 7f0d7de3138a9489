/** The finding of a core that was taken for an exception or a trap. */

import { isDeepStrictEqual } from "node:util";
import { withAssertLine } from "../../../execution/assert-line.js";
import { launchSuspects, nameInText, placeText } from "../../../execution/describe.js";
import { attempt, type FaultInputs } from "../../../execution/fault-inputs.js";
import { agreed } from "../../../execution/matching.js";
import type { Launch } from "../../../execution/record.js";
import type { KernelFinding } from "../../../execution/resolved-launch.js";
import { functionName } from "../../../formats/demangle.js";
import { explainAssert } from "../../../frameworks/pytorch/asserts.js";
import { type Cause, isProven, suspected } from "../../../model/cause.js";
import type { Fact, Frame } from "../../../model/common.js";
import { newFinding, signatureOf } from "../../../model/finding.js";
import type { Warp } from "../../../model/kernel.js";
import { hex } from "../../../util/units.js";
import { type Exception, exceptionOf, TRAP } from "../dump/exceptions.js";
import { type Fault, instructionBefore } from "../dump/fault.js";
import type { Lane } from "../dump/threads.js";
import type { Cubin } from "../isa/cubin.js";
import type { Diagnosis } from "./analysis/site.js";
import { type CoreInputs, coreFields, framesAt } from "./core-facts.js";
import { diagnoseLaunch, type LaunchDiagnosis } from "./diagnose-launch.js";
import { lineInformationAdvice } from "./line-advice.js";
import { threadTables } from "./tables.js";

const WARP_SIZE = 32;

/** An assert or a trap stops the very lanes that ran it. Any other exception marks the whole warp. */
function faultingLane({ resident }: Fault, { category }: Exception, { thread }: Diagnosis): Lane | undefined {
  if (thread) return resident?.lanes.find((lane) => isDeepStrictEqual(lane.thread, thread));
  return category === "device-assert" || category === "trap" ? resident?.stopped[0] : undefined;
}

function stackOf(inputs: FaultInputs, fault: Fault, faulting: Lane | undefined): Frame[] {
  const { device, pc, resident } = fault;
  if (pc === undefined) return [];
  const own = framesAt(inputs, device, pc);
  const lanes = faulting ? [faulting] : (resident?.stopped ?? []);
  // The warp runs on after a fault. If it has left the function, its callers are no longer those of the fault.
  const stayed = lanes.every(
    (lane) => framesAt(inputs, device, instructionBefore(device, lane.pc)).at(-1)?.function === own.at(-1)?.function,
  );
  const returns = (stayed && agreed(lanes, (lane) => lane.returnAddresses())) || [];
  return [...own, ...returns.flatMap((address) => framesAt(inputs, device, instructionBefore(device, address)))];
}

function warpOf({ pc, resident }: Fault, diagnosis: Diagnosis, faulting: Lane | undefined): Warp | undefined {
  if (pc === undefined || pc < 0n) return undefined;
  const ids = (lanes?: Lane[]) => lanes?.map((lane) => lane.id);
  return {
    size: WARP_SIZE,
    activeLanes: ids(resident?.lanes.filter((lane) => lane.active)),
    faultingLanes: diagnosis.faultingLanes ?? (faulting && !diagnosis.thread ? ids(resident?.stopped) : undefined),
    pc: hex(pc),
    instruction: diagnosis.instruction,
  };
}

function exceptionFacts(faults: Fault[], exception: Exception): Fact[] {
  const [first] = faults;
  const facts: Fact[] =
    first?.code === undefined ? [] : [{ label: "exception", value: exception.name, share: "minimal" }];
  if (faults.length > 1) {
    const where = faults.every(({ pc }) => pc === first?.pc) ? "all at this instruction" : "at different instructions";
    facts.push({ label: "faulting warps", value: `${faults.length}, ${where}`, share: "minimal" });
  }
  return facts;
}

/** The line with those that it is inlined into, or else the offset in the kernel: neither changes from run to run. */
function stablePlace({ pc }: Fault, { launch }: LaunchDiagnosis, stack: Frame[]): string | number | undefined {
  const entry = launch?.entry;
  const offset = pc === undefined || !entry ? -1 : Number(pc - entry.value);
  const places = stack
    .slice(0, stack.findIndex(({ inlined }) => !inlined) + 1)
    .flatMap((frame) => placeText(frame) ?? []);
  if (places.length > 0) return places.join(" ");
  return entry && offset >= 0 && offset < entry.size ? offset : stack[0]?.function;
}

function hasNoPythonLine(all: Launch[], candidates: Launch[]): boolean {
  const hasStack = ({ stack }: Launch) => stack.length > 0;
  const isBare = (launch: Launch) => !hasStack(launch) && !launch.inGraph && !launch.backward;
  return candidates.length > 0 && candidates.every(isBare) && all.some(hasStack);
}

function gapNotes({ core, record }: CoreInputs, fault: Fault, { launch }: LaunchDiagnosis): string[] {
  const notes: string[] = [];
  if (!fault.resident && !launch?.parameterBytes && core.whole && !record) {
    notes.push(
      "The faulting warp had exited, so the core has no block, thread or arguments. `faultscene run` records them.",
    );
  }
  if (record && launch?.candidates.length === 0) {
    notes.push(
      "No noted launch matches the kernel in the core, so its buffers and the line that launched it are not known.",
    );
  }
  if (launch && hasNoPythonLine(record?.launches ?? [], launch.candidates)) {
    notes.push("No Python line launched it. That is so in PyTorch's backward pass, which runs on a thread of its own.");
  }
  return notes;
}

/** Where an imprecise exception left the warp: near the fault, but no proof of it. */
function nearbySuspects(inputs: FaultInputs, { device, pc, resident }: Fault): Cause[] {
  const place = pc === undefined && resident && placeText(framesAt(inputs, device, resident.stopped[0].pc)[0]);
  return suspected(!!place && { kind: "imprecise-pc", place });
}

/** What a framework's assert means comes first if it names the element, and otherwise gives way to a proof. */
function causesOf(diagnosed: Cause | undefined, meant: Cause | undefined): Cause[] {
  const all = meant?.element?.value !== undefined ? [meant] : isProven(diagnosed) ? [diagnosed] : [meant, diagnosed];
  return all.filter((cause) => cause !== undefined);
}

export interface FaultFinding extends KernelFinding<Cubin>, Pick<LaunchDiagnosis, "onPage"> {}

/** `faults` has the best-documented fault first. */
export function faultFinding(inputs: CoreInputs, faults: [Fault, ...Fault[]]): FaultFinding | undefined {
  const [fault] = faults;
  const { device, resident } = fault;
  const diagnosed = diagnoseLaunch(inputs, fault);
  const { launch, diagnosis, likeliest, onPage } = diagnosed;
  const kernel = nameInText(launch?.symbol);
  const exception = fault.code === undefined ? TRAP : exceptionOf(fault.code);
  if (!exception) {
    inputs.notes.push(`The core says that ${kernel} raised exception ${fault.code}, which this release does not know.`);
    return undefined;
  }
  const faulting = faultingLane(fault, exception, diagnosis);
  const stack = stackOf(inputs, fault, faulting);
  const meaning =
    exception.category === "device-assert" && launch
      ? attempt(inputs, () => explainAssert(inputs, launch, resident?.block.index))
      : undefined;
  const shownStack = exception.category === "device-assert" ? withAssertLine(inputs, stack) : stack;
  const shown = faulting ?? resident?.stopped[0];
  inputs.notes.push(...diagnosis.notes, ...gapNotes(inputs, fault, diagnosed));
  const finding = newFinding({
    category: exception.category,
    vendor: "nvidia",
    summary: `${kernel} ${meaning?.phrase ?? diagnosis.phrase ?? exception.phrase}`,
    signature: signatureOf(
      "nvidia",
      exception.category,
      launch && functionName(launch.symbol),
      stablePlace(fault, diagnosed, stack),
    ),
    ...coreFields(inputs, device, launch),
    block: fault.pc === undefined ? undefined : (diagnosis.block ?? resident?.block.index),
    thread: diagnosis.thread ?? faulting?.thread,
    stack: shownStack.length > 0 ? shownStack : undefined,
    access: diagnosis.access,
    causes: [
      ...causesOf(diagnosis.cause, meaning?.cause),
      ...nearbySuspects(inputs, fault),
      ...launchSuspects(launch, likeliest),
    ],
    warp: warpOf(fault, diagnosis, faulting),
    facts: exceptionFacts(inputs.record?.replay ? [fault] : faults, exception),
    tables:
      resident &&
      shown &&
      attempt(inputs, () => threadTables(resident, shown, inputs.record?.replay?.faults.at(-1)?.extraSharedBytes)),
    advice: [
      ...(meaning?.advice ?? diagnosis.advice),
      ...(exception.advice ? [exception.advice] : []),
      ...lineInformationAdvice(inputs, launch, shownStack),
    ],
  });
  return { finding, launch, likeliest, onPage };
}
