/** The finding of a scene with no core: the fault is one of the launches that nothing has cleared. */

import { briefName, kernelFields, launchSuspects, nameInText, placeText } from "../../../execution/describe.js";
import { attempt, type FaultInputs } from "../../../execution/fault-inputs.js";
import { UNKNOWN_KERNEL } from "../../../execution/launches.js";
import { agreedSymbol, matchLaunches } from "../../../execution/matching.js";
import type { ExecutionRecord, Launch } from "../../../execution/record.js";
import { type KernelFinding, resolveLaunch } from "../../../execution/resolved-launch.js";
import { bareName, functionName } from "../../../formats/demangle.js";
import { explainAssert } from "../../../frameworks/pytorch/asserts.js";
import { kernelOfLambdaIn } from "../../../frameworks/pytorch/kernels.js";
import { type Cause, hint, suspected } from "../../../model/cause.js";
import { factsOf } from "../../../model/facts.js";
import { newFinding, signatureOf } from "../../../model/finding.js";
import { userFrame } from "../../../model/frames.js";
import type { Category, Finding } from "../../../model/report.js";
import { uniqueBy } from "../../../util/lists.js";
import { plural } from "../../../util/units.js";
import type { Cubin } from "../isa/cubin.js";
import { CUDA_ERRORS, type CudaError } from "../log-rules/error-table.js";
import { tensorMapSuspects } from "./map-suspects.js";

const MAX_SUSPECTS = 5;
/** With fewer launches than this, the ring has surely dropped none. */
const SHORT_HISTORY = 64;

const WITH_DUMP = "with --on-fault abort, or with CUDA_LAUNCH_BLOCKING=1";
const WITHOUT_DUMP = "with --no-core and CUDA_LAUNCH_BLOCKING=1";

const PHRASES: Partial<Record<Category, string>> = {
  "memory-fault": "used an illegal address",
  "misaligned-address": "used a misaligned address",
  "illegal-instruction": "ran an illegal instruction",
  "device-assert": "failed an assert",
  trap: "ran a trap instruction",
  hang: "did not finish",
  unknown: "was stopped by an exception",
};

const kernelError = (status: number | undefined): CudaError | undefined =>
  CUDA_ERRORS.find(({ code, category }) => code === status && category in PHRASES);

/** Undefined for a `CUresult` that several kinds of fault give, or that no running kernel gives. */
export function categoryOfError(status: number | undefined): Category | undefined {
  const error = kernelError(status);
  return error?.vague ? undefined : error?.category;
}

/** The log may name the kernel, or only a function that it called: then no launch has that name. */
function candidatesOf(
  { launches, dumpBegan, program }: ExecutionRecord,
  category: Category | undefined,
  logged: Finding | undefined,
): { launches: Launch[]; complete: boolean } {
  const mayBeLastStore = dumpBegan && (category === "memory-fault" || category === "misaligned-address");
  const open = matchLaunches(launches, {}, mayBeLastStore);
  const file = logged?.stack?.[0]?.file ?? "";
  const name = logged?.kernel
    ? bareName(logged.kernel.name)
    : (kernelOfLambdaIn(file) ?? program?.kernelIn(file, open));
  const named = name ? matchLaunches(open, { name }) : [];
  const complete = launches.length < SHORT_HISTORY || launches.some(({ finished }) => finished);
  return named.length > 0 ? { launches: named, complete: true } : { launches: open, complete };
}

/** The first few kernels, each with the line that launched it, and how many more there are. */
function kernelsOf(launches: Launch[]): { shown: { kernel?: string; place?: string }[]; more: number } {
  const all = launches.map(({ symbol, stack }) => ({
    kernel: symbol === UNKNOWN_KERNEL ? undefined : briefName(symbol),
    place: placeText(userFrame(stack) ?? {}),
  }));
  const distinct = uniqueBy(all, (each) => JSON.stringify(each));
  return { shown: distinct.slice(0, MAX_SUSPECTS), more: distinct.length - MAX_SUSPECTS };
}

function kernelSuspects(launches: Launch[]): Cause[] {
  const { shown, more } = kernelsOf(launches);
  const kernels = shown.map((each) => ({ kind: "unfinished-kernel" as const, ...each }));
  return suspected(...kernels, more > 0 && { kind: "later-kernels", count: more });
}

/** A dump that stalled, or an error that several faults give, still says that some kernel failed. */
function unexplainedNotes({ launches }: ExecutionRecord): string[] {
  const { shown, more } = kernelsOf(matchLaunches(launches, {}));
  const guesses = shown.map(({ kernel, place }) => {
    return ` It may be ${kernel ? `\`${kernel}\`` : "a kernel that the probe could not see"}${place ? `, launched from \`${place}\`` : ""}.`;
  });
  if (more > 0) guesses.push(` It may be any of ${plural(more, "later kernel")}.`);
  return shown.length > 0 ? [`A kernel faulted, and the driver did not say how.${guesses.join("")}`] : [];
}

function someKernelOf(launches: Launch[], complete: boolean): string {
  if (launches.length === 1) return "a kernel";
  const countable = complete && launches.every((each) => each.symbol !== UNKNOWN_KERNEL);
  const kernels = launches.some(({ finished }) => finished) ? "kernels" : "unfinished kernels";
  return `one of ${countable ? "" : "at least "}${launches.length} ${kernels}`;
}

/** The kernel that was running is no suspect, so only the last launches are listed. */
function hardwareFinding(inputs: FaultInputs, { errorCode }: ExecutionRecord): Finding | undefined {
  const error = CUDA_ERRORS.find(({ code, category }) => code === errorCode && category === "hardware");
  if (!error) return undefined;
  return newFinding({
    category: "hardware",
    vendor: "nvidia",
    summary: `${error.meaning} (${error.texts[0]})`,
    signature: signatureOf("nvidia", "hardware", error.code),
    basis: "launches",
    ...kernelFields(inputs, undefined),
    causes: hint(error.suspect),
    advice: error.advice,
  });
}

export function launchFinding(
  inputs: FaultInputs,
  record: ExecutionRecord,
  suspects: Cause[] = [],
): KernelFinding<Cubin> | undefined {
  const broken = hardwareFinding(inputs, record);
  if (broken) return { finding: broken };
  const [page] = record.faultRecord?.pages ?? [];
  const logged = inputs.logFindings.find(({ vendor, category }) => vendor === "nvidia" && category in PHRASES);
  const vague = kernelError(record.errorCode) ? "unknown" : undefined;
  const category =
    record.trigger === "hang"
      ? "hang"
      : (categoryOfError(record.errorCode) ?? (page ? "memory-fault" : (logged?.category ?? vague)));
  const { launches, complete } = candidatesOf(record, category, logged);
  if (!category || launches.length === 0) {
    if (record.trigger === "error") inputs.notes.push(...unexplainedNotes(record));
    return undefined;
  }
  const symbol = complete ? agreedSymbol(launches) : undefined;
  if (symbol === undefined && launches.some(({ finished }) => finished)) {
    inputs.notes.push("The last kernel that was waited for is a suspect too: with cores on, a wait can hide a fault.");
  }
  const launch = symbol === undefined ? undefined : resolveLaunch<Cubin>(inputs, { symbol }, launches);
  const subject = launch ? nameInText(symbol) : someKernelOf(launches, complete);
  const meaning =
    category === "device-assert" && launch
      ? attempt(inputs, () => explainAssert(inputs, launch, logged?.block))
      : undefined;
  // With no kernel to tell them apart, all asserts would be taken for one bug.
  const printed = !launch && category === "device-assert" && logged?.category === category ? logged : undefined;
  const finding = newFinding({
    category,
    vendor: "nvidia",
    summary: `${subject} ${meaning?.phrase ?? PHRASES[category]}`,
    signature: printed?.signature ?? signatureOf("nvidia", category, symbol && functionName(symbol)),
    basis: "launches",
    ...kernelFields(inputs, launch),
    access: page?.access && { kind: page.access },
    facts: page?.address ? factsOf({ "faulting page": page.address }, "symbols") : undefined,
    causes: [
      ...suspects,
      ...(meaning?.cause ? [meaning.cause] : []),
      ...(launch && page?.address ? tensorMapSuspects(launch, BigInt(page.address)) : []),
      ...(launch ? launchSuspects(launch) : kernelSuspects(launches)),
    ],
    advice: launch ? meaning?.advice : [`To tell which, run it again ${record.dumpBegan ? WITHOUT_DUMP : WITH_DUMP}.`],
  });
  return { finding, launch };
}
