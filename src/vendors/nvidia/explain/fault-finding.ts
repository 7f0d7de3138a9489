/** The finding of a core that was taken for an exception or a trap. */
import { isDeepStrictEqual } from "node:util";
import { withAssertLine } from "../../../execution/assert-line.js";
import {
  coreFields,
  framesAt,
  kernelFields,
  launchSuspects,
  nameInText,
  placeText,
} from "../../../execution/describe.js";
import { attempt, type Evidence } from "../../../execution/fault-inputs.js";
import { agreed } from "../../../execution/matching.js";
import type { Launch } from "../../../execution/record.js";
import type { Conclusion } from "../../../execution/resolved-launch.js";
import { functionName } from "../../../formats/demangle.js";
import { explainAssert } from "../../../frameworks/pytorch/asserts.js";
import type { Fact, Frame } from "../../../model/common.js";
import { newFinding, signatureOf } from "../../../model/finding.js";
import type { Warp } from "../../../model/kernel.js";
import { hex } from "../../../util/units.js";
import { type Exception, exceptionOf, TRAP } from "../dump/exceptions.js";
import { type Fault, instructionBefore } from "../dump/fault.js";
import type { Lane } from "../dump/threads.js";
import type { Diagnosis } from "./analysis/site.js";
import { judge, type Verdict } from "./diagnose-launch.js";
import { lineInformationAdvice } from "./line-advice.js";
import { threadTables } from "./tables.js";

const WARP_SIZE = 32;

/** An assert or a trap stops the very lanes that ran it. Any other exception marks the whole warp. */
function guiltyLane({ resident }: Fault, { category }: Exception, { thread }: Diagnosis): Lane | undefined {
  if (thread) return resident?.lanes.find((lane) => isDeepStrictEqual(lane.thread, thread));
  return category === "device-assert" || category === "trap" ? resident?.stopped[0] : undefined;
}

function stackOf(evidence: Evidence, fault: Fault, guilty: Lane | undefined): Frame[] {
  const { device, pc, resident } = fault;
  if (pc === undefined) return [];
  const own = framesAt(evidence, device, pc);
  const lanes = guilty ? [guilty] : (resident?.stopped ?? []);
  // The warp runs on after a fault. If it has left the function, its callers are no longer those of the fault.
  const stayed = lanes.every(
    (lane) => framesAt(evidence, device, instructionBefore(device, lane.pc)).at(-1)?.function === own.at(-1)?.function,
  );
  const returns = (stayed && agreed(lanes, (lane) => lane.returnAddresses())) || [];
  return [...own, ...returns.flatMap((address) => framesAt(evidence, device, instructionBefore(device, address)))];
}

function warpOf({ pc, resident }: Fault, diagnosis: Diagnosis, guilty: Lane | undefined): Warp | undefined {
  if (pc === undefined || pc < 0n) return undefined;
  const ids = (lanes?: Lane[]) => lanes?.map((lane) => lane.id);
  return {
    size: WARP_SIZE,
    activeLanes: ids(resident?.lanes.filter((lane) => lane.active)),
    faultingLanes: diagnosis.faultingLanes ?? (guilty && !diagnosis.thread ? ids(resident?.stopped) : undefined),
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
function stablePlace({ pc }: Fault, { run }: Verdict, stack: Frame[]): string | number | undefined {
  const entry = run?.clues.loaded?.symbol;
  const offset = pc === undefined || !entry ? -1 : Number(pc - entry.value);
  const places = stack
    .slice(0, stack.findIndex(({ inlined }) => !inlined) + 1)
    .flatMap((frame) => placeText(frame) ?? []);
  if (places.length > 0) return places.join(" ");
  return entry && offset >= 0 && offset < entry.size ? offset : stack[0]?.function;
}

function hasNoPythonLine(all: Launch[], candidates: Launch[]): boolean {
  const hasStack = ({ stack }: Launch) => stack.length > 0;
  const isBare = (launch: Launch) => !hasStack(launch) && !launch.inGraph;
  return candidates.length > 0 && candidates.every(isBare) && all.some(hasStack);
}

function gapNotes({ core, recording }: Evidence, fault: Fault, { run }: Verdict): string[] {
  const notes: string[] = [];
  if (!fault.resident && !run?.parameterBytes && core?.whole && !recording) {
    notes.push(
      "The faulting warp had exited, so the core has no block, thread or arguments. `faultscene run` records them.",
    );
  }
  if (recording && run?.launches.length === 0) {
    notes.push(
      "No noted launch matches the kernel in the core, so its buffers and the line that launched it are not known.",
    );
  }
  if (run && hasNoPythonLine(recording?.launches ?? [], run.launches)) {
    notes.push("No Python line launched it. That is so in PyTorch's backward pass, which runs on a thread of its own.");
  }
  return notes;
}

/** Where an imprecise exception left the warp: near the fault, but no proof of it. */
function nearbySuspects(evidence: Evidence, { device, pc, resident }: Fault): string[] {
  const place = pc === undefined && resident && placeText(framesAt(evidence, device, resident.stopped[0].pc)[0] ?? {});
  return place
    ? [
        `The GPU did not record the faulting instruction. It may be shortly before \`${place}\`, where the warp stopped.`,
      ]
    : [];
}

/** `faults` has the best witness first. */
export function faultFinding(evidence: Evidence, faults: [Fault, ...Fault[]]): Conclusion | undefined {
  const [fault] = faults;
  const { device, resident } = fault;
  const verdict = judge(evidence, fault);
  const { run, diagnosis, likeliest } = verdict;
  const kernel = nameInText(run?.clues.symbol);
  const exception = fault.code === undefined ? TRAP : exceptionOf(fault.code);
  if (!exception) {
    evidence.notes.push(
      `The core says that ${kernel} raised exception ${fault.code}, which this release does not know.`,
    );
    return undefined;
  }
  const guilty = guiltyLane(fault, exception, diagnosis);
  const stack = stackOf(evidence, fault, guilty);
  const meaning =
    exception.category === "device-assert" && run
      ? attempt(evidence, () => explainAssert(evidence, run, resident?.block.index))
      : undefined;
  const shownStack = exception.category === "device-assert" ? withAssertLine(evidence, stack) : stack;
  const shown = guilty ?? resident?.stopped[0];
  evidence.notes.push(...diagnosis.notes, ...gapNotes(evidence, fault, verdict));
  const finding = newFinding({
    category: exception.category,
    vendor: "nvidia",
    summary: `${kernel} ${meaning?.phrase ?? diagnosis.phrase ?? exception.phrase}`,
    signature: signatureOf(
      "nvidia",
      exception.category,
      run && functionName(run.clues.symbol),
      stablePlace(fault, verdict, stack),
    ),
    ...coreFields(evidence, device),
    ...kernelFields(evidence, run, device),
    block: fault.pc === undefined ? undefined : (resident?.block.index ?? diagnosis.block),
    thread: diagnosis.thread ?? guilty?.thread,
    stack: shownStack.length > 0 ? shownStack : undefined,
    access: diagnosis.access,
    cause: (meaning?.cause?.element && meaning.cause) ?? diagnosis.cause ?? meaning?.cause,
    warp: warpOf(fault, diagnosis, guilty),
    facts: exceptionFacts(faults, exception),
    tables: resident && shown && attempt(evidence, () => threadTables(resident, shown)),
    suspects: [
      ...(meaning?.cause?.element ? [] : diagnosis.suspects),
      ...nearbySuspects(evidence, fault),
      ...launchSuspects(run, likeliest),
    ],
    advice: [
      ...(meaning?.advice ?? diagnosis.advice),
      ...(exception.advice ? [exception.advice] : []),
      ...lineInformationAdvice(evidence, run, shownStack),
    ],
  });
  return { finding, run, likeliest };
}
