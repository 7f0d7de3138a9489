/** Hands a fault to the diagnosis, and uses its answer to tell launches apart. */

import { attempt, type Evidence } from "../../../execution/fault-inputs.js";
import { mayHaveFaulted } from "../../../execution/launches.js";
import { agreed, agreedSymbol, alikeLaunches } from "../../../execution/matching.js";
import type { Launch } from "../../../execution/record.js";
import { type KernelRun, kernelRun } from "../../../execution/resolved-launch.js";
import { type Fault, gridOf, kernelOf } from "../dump/fault.js";
import { BUDGET_MS, diagnose } from "./analysis/diagnose.js";
import type { Diagnosis } from "./analysis/site.js";
import { faultKind, faultSite } from "./site.js";
import { withStackOverflow } from "./stack-overflow.js";

const LEAST_BUDGET_MS = 100;
/** Enough to see what the diagnoses of launches that all fault have in common. */
const MOST_FAULTING_RIVALS = 8;

export interface Verdict {
  run?: KernelRun;
  diagnosis: Diagnosis;
  /** When `run` stands for several launches that differ, the first that meets the fault. */
  likeliest?: KernelRun;
}

type Judge = (run: KernelRun | undefined) => Verdict;

/** The kernel that faulted. Where the core cannot name it, the launches may. */
function faultedRun(evidence: Evidence, fault: Fault): KernelRun | undefined {
  const loaded = attempt(evidence, () => kernelOf(fault));
  const grid = attempt(evidence, () => gridOf(fault));
  const suspects = evidence.recording?.launches.filter((launch) => mayHaveFaulted(launch, !grid)) ?? [];
  const symbol = loaded?.symbol.name || agreedSymbol(suspects);
  return symbol === undefined ? undefined : kernelRun(evidence, { symbol, loaded, grid });
}

function commonDiagnosis(all: Diagnosis[]): Diagnosis {
  const access = agreed(all, ({ access }) => access && { ...access, address: undefined, offset: undefined });
  const cause = agreed(all, ({ cause }) => cause && { ...cause, chain: undefined });
  return {
    instruction: agreed(all, (each) => each.instruction),
    access: agreed(all, (each) => each.access) ?? access,
    block: agreed(all, (each) => each.block),
    thread: agreed(all, (each) => each.thread),
    faultingLanes: agreed(all, (each) => each.faultingLanes),
    phrase: agreed(all, (each) => each.phrase),
    cause: agreed(all, (each) => each.cause) ?? cause,
    suspects: agreed(all, (each) => each.suspects) ?? [],
    advice: agreed(all, (each) => each.advice) ?? [],
    notes: agreed(all, (each) => each.notes) ?? [],
  };
}

/** Keeps what the instruction itself says, and makes the cause a suspect. */
function demoted({ instruction, access, cause, suspects }: Diagnosis): Diagnosis {
  const doubt = "an earlier launch of the kernel could not be re-executed, and may have faulted first";
  return {
    instruction,
    access: access && { kind: access.kind, bytes: access.bytes, space: access.space },
    suspects: cause ? [`Possibly because ${cause.text} (${doubt}).`] : suspects,
    advice: [],
    notes: [],
  };
}

/**
 * With no grid in the core, re-execution tells which of several launches meet the fault. The first of those need not
 * be the one: it may have run clean, on indices that a copy has changed since.
 */
function amongRivals(
  evidence: Evidence,
  run: KernelRun,
  verdictOf: Judge,
  timeLeft: () => number,
): Verdict | undefined {
  const rivals = run.clues.grid ? [] : alikeLaunches(run.launches);
  if (rivals.length < 2) return undefined;
  const faulting: Verdict[] = [];
  const cleared = new Set<Launch>();
  // An earlier launch that could not be followed may have faulted first.
  let isInDoubt = false;
  for (const launches of rivals) {
    if (faulting.length === MOST_FAULTING_RIVALS || timeLeft() <= 0) break;
    const verdict = verdictOf(kernelRun(evidence, run.clues, launches));
    if (verdict.diagnosis.faultingLanes || verdict.diagnosis.suspects.length > 0) faulting.push(verdict);
    else if (verdict.diagnosis.ranClean) for (const launch of launches) cleared.add(launch);
    else if (faulting.length === 0) isInDoubt = true;
  }
  const [first] = faulting;
  const left = run.launches.filter((launch) => !cleared.has(launch));
  if (!first && timeLeft() <= 0) {
    evidence.notes.push(
      `${run.launches.length} launches of this kernel were unfinished, too many to re-execute in time. With CUDA_LAUNCH_BLOCKING=1 there is only one.`,
    );
  }
  if (!first || left.length === first.run?.launches.length) return first;
  const diagnosis = commonDiagnosis(faulting.map((verdict) => verdict.diagnosis));
  // One re-execution cannot show what the launches that were not looked at share with it.
  if (faulting.length === 1) diagnosis.access &&= { ...diagnosis.access, address: undefined, offset: undefined };
  return {
    run: kernelRun(evidence, run.clues, left),
    diagnosis: isInDoubt ? demoted(diagnosis) : diagnosis,
    likeliest: first.run,
  };
}

/** An address is not illegal at a launch that had live memory there. */
function withoutInnocentLaunches(evidence: Evidence, fault: Fault, verdict: Verdict, verdictOf: Judge): Verdict {
  const { run, diagnosis } = verdict;
  const address = diagnosis.access?.space === "global" ? diagnosis.access.address : undefined;
  if (!run || verdict.likeliest || address === undefined || faultKind(fault) !== "address") return verdict;
  const left = run.launches.filter((launch) => {
    const region = evidence.recording?.regionAt(BigInt(address), launch);
    return !region || region.buffer.state !== undefined;
  });
  if (left.length === 0 || left.length === run.launches.length) return verdict;
  return verdictOf(kernelRun(evidence, run.clues, left));
}

export function judge(evidence: Evidence, fault: Fault): Verdict {
  const started = process.cpuUsage();
  // In time on the processor, so that a busy machine gives the same report.
  const timeLeft = () => BUDGET_MS - process.cpuUsage(started).user / 1000;
  const verdictOf: Judge = (run) => {
    const site = attempt(evidence, () => faultSite(fault, run));
    const budget = Math.max(timeLeft(), LEAST_BUDGET_MS);
    return {
      run,
      diagnosis: site ? withStackOverflow(fault, diagnose(site, budget)) : { suspects: [], advice: [], notes: [] },
    };
  };
  const run = faultedRun(evidence, fault);
  const verdict = (run && amongRivals(evidence, run, verdictOf, timeLeft)) ?? verdictOf(run);
  return withoutInnocentLaunches(evidence, fault, verdict, verdictOf);
}
