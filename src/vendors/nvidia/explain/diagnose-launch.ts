/** Hands a fault to the diagnosis, and uses its answer to tell launches apart. */

import { attempt, type FaultInputs } from "../../../execution/fault-inputs.js";
import { agreed, agreedSymbol, alikeLaunches, matchLaunches } from "../../../execution/matching.js";
import type { Launch } from "../../../execution/record.js";
import { type ResolvedLaunch, resolveLaunch } from "../../../execution/resolved-launch.js";
import { decided, isProven } from "../../../model/cause.js";
import { type Fault, gridOf, kernelOf } from "../dump/fault.js";
import type { Cubin } from "../isa/cubin.js";
import { Budget } from "../isa/emulator/budget.js";
import { diagnose } from "./analysis/diagnose.js";
import type { Diagnosis } from "./analysis/site.js";
import { resolveInCore } from "./core-facts.js";
import { type OnPage, onRecordedPage } from "./recorded-page.js";
import { faultKind, faultSite } from "./site.js";
import { withStackOverflow } from "./stack-overflow.js";

const TIMED_OUT = "The analysis ran out of time on this machine. `faultscene explain` on a faster one may find more.";
/** Enough to see what the diagnoses of launches that all fault have in common. */
const MOST_FAULTING_RIVALS = 8;

export interface LaunchDiagnosis {
  launch?: ResolvedLaunch<Cubin>;
  diagnosis: Diagnosis;
  /** When `launch` stands for several launches that differ, the first that meets the fault. */
  likeliest?: ResolvedLaunch<Cubin>;
  /** For a replay's core: whether its instruction comes to the page where the program faulted. */
  onPage?: OnPage;
}

type Diagnoser = (launch: ResolvedLaunch<Cubin> | undefined) => LaunchDiagnosis;

/** The kernel that faulted. Where the core cannot name it, the launches may. */
function faultedLaunch(inputs: FaultInputs, fault: Fault): ResolvedLaunch<Cubin> | undefined {
  const kernel = attempt(inputs, () => kernelOf(fault));
  // A replay whose buffers were moved had other arguments than any recorded launch.
  const running = inputs.record?.replay?.faults.at(-1)?.moved ? undefined : attempt(inputs, () => gridOf(fault));
  const symbol = kernel?.symbol || agreedSymbol(matchLaunches(inputs.record?.launches ?? [], {}, !running));
  return symbol === undefined ? undefined : resolveInCore(inputs, { symbol, code: kernel?.code, running });
}

function commonDiagnosis(all: Diagnosis[]): Diagnosis {
  const access = agreed(all, ({ access }) => access && { ...access, address: undefined, offset: undefined });
  const cause = agreed(all, ({ cause }) => {
    const element = cause?.element && { ...cause.element, location: undefined };
    return cause && { ...cause, element, chain: undefined };
  });
  return {
    instruction: agreed(all, (each) => each.instruction),
    access: agreed(all, (each) => each.access) ?? access,
    block: agreed(all, (each) => each.block),
    thread: agreed(all, (each) => each.thread),
    faultingLanes: agreed(all, (each) => each.faultingLanes),
    phrase: agreed(all, (each) => each.phrase),
    cause: agreed(all, (each) => each.cause) ?? cause,
    advice: agreed(all, (each) => each.advice) ?? [],
    notes: agreed(all, (each) => each.notes) ?? [],
  };
}

/** Keeps what the instruction itself says, and makes the cause a suspect. */
function demoted({ instruction, access, cause }: Diagnosis): Diagnosis {
  return {
    instruction,
    access: access && { kind: access.kind, bytes: access.bytes, space: access.space },
    cause: cause && isProven(cause) ? decided(cause, "earlier-launch") : cause,
    advice: [],
    notes: [],
  };
}

/**
 * With no grid in the core, re-execution tells which of several launches meet the fault. The first of those need not
 * be the one: it may have run clean, on indices that a copy has changed since.
 */
export function amongRivals(
  inputs: FaultInputs,
  launch: ResolvedLaunch<Cubin>,
  diagnoseOne: Diagnoser,
  budget: Budget,
): LaunchDiagnosis | undefined {
  const rivals = launch.running ? [] : alikeLaunches(launch.candidates);
  if (rivals.length < 2) return undefined;
  const faulting: LaunchDiagnosis[] = [];
  const cleared = new Set<Launch>();
  // An earlier launch that could not be followed may have faulted first.
  let isInDoubt = false;
  for (const launches of rivals) {
    if (faulting.length === MOST_FAULTING_RIVALS || budget.isExhausted) break;
    const diagnosed = diagnoseOne(resolveLaunch(inputs, launch, launches));
    const { faultingLanes, cause } = diagnosed.diagnosis;
    if (faultingLanes || (cause && !isProven(cause))) faulting.push(diagnosed);
    else if (diagnosed.diagnosis.ranClean) for (const each of launches) cleared.add(each);
    else if (faulting.length === 0) isInDoubt = true;
  }
  const [first] = faulting;
  const left = launch.candidates.filter((each) => !cleared.has(each));
  if (!first && budget.isExhausted) {
    inputs.notes.push(
      `${launch.candidates.length} launches of this kernel were unfinished, too many to re-execute. With CUDA_LAUNCH_BLOCKING=1 there is only one.`,
    );
  }
  if (!first || left.length === first.launch?.candidates.length) return first;
  const diagnosis = commonDiagnosis(faulting.map((diagnosed) => diagnosed.diagnosis));
  // One re-execution cannot show what the launches that were not looked at share with it.
  if (faulting.length === 1) diagnosis.access &&= { ...diagnosis.access, address: undefined, offset: undefined };
  return {
    launch: resolveLaunch(inputs, launch, left),
    diagnosis: isInDoubt ? demoted(diagnosis) : diagnosis,
    likeliest: first.launch,
  };
}

/** An address is not illegal at a launch that had live memory there. */
function withoutInnocentLaunches(
  inputs: FaultInputs,
  fault: Fault,
  diagnosed: LaunchDiagnosis,
  diagnoseOne: Diagnoser,
): LaunchDiagnosis {
  const { launch, diagnosis } = diagnosed;
  const address = diagnosis.access?.space === "global" ? diagnosis.access.address : undefined;
  if (!launch || diagnosed.likeliest || address === undefined || faultKind(fault) !== "address") return diagnosed;
  const left = launch.candidates.filter((each) => {
    const region = inputs.record?.regionAt(BigInt(address), each);
    return !region || region.buffer.state !== undefined;
  });
  if (left.length === 0 || left.length === launch.candidates.length) return diagnosed;
  return diagnoseOne(resolveLaunch(inputs, launch, left));
}

export function diagnoseLaunch(inputs: FaultInputs, fault: Fault): LaunchDiagnosis {
  const budget = new Budget();
  const diagnoseOne: Diagnoser = (launch) => {
    const site = attempt(inputs, () => faultSite(fault, launch));
    return {
      launch,
      diagnosis: site ? withStackOverflow(fault, diagnose(site, budget)) : { advice: [], notes: [] },
    };
  };
  const launch = faultedLaunch(inputs, fault);
  const diagnosed = (launch && amongRivals(inputs, launch, diagnoseOne, budget)) ?? diagnoseOne(launch);
  const result = withoutInnocentLaunches(inputs, fault, diagnosed, diagnoseOne);
  const site = inputs.record?.replay && attempt(inputs, () => faultSite(fault, result.launch));
  if (site && inputs.record) Object.assign(result, onRecordedPage(inputs.record, site, result.diagnosis, budget));
  if (budget.timedOut) inputs.notes.push(TIMED_OUT);
  return result;
}
