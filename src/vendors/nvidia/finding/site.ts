/** Hands a fault to the diagnosis, and uses its answer to tell launches apart. */
import { ASSERT_CODE, exceptionOf } from "../core/exceptions.js";
import { type Fault, gridOf, kernelOf } from "../core/fault.js";
import { diagnose } from "../diagnose/diagnose.js";
import type { Diagnosis, FaultSite, Span, WarpState } from "../diagnose/site.js";
import { attempt, type Evidence } from "./evidence.js";
import { type KernelClues, type KernelRun, kernelRun } from "./kernel-run.js";
import { agreed, alikeLaunches } from "./launches.js";

/** Each takes a re-execution of its own. */
const MAX_RIVAL_LAUNCHES = 4;

export interface Verdict {
  run?: KernelRun;
  diagnosis: Diagnosis;
}

function faultKind({ code }: Fault): FaultSite["fault"] {
  if (code === undefined) return "trap";
  return code === ASSERT_CODE ? "assert" : (exceptionOf(code)?.access ?? "other");
}

function warpState({ resident }: Fault): WarpState | undefined {
  if (!resident?.block.index) return undefined;
  const { block, warp, lanes } = resident;
  return {
    block: resident.block.index,
    lanes: lanes.map(({ id, thread, pc, active, registers, predicates }) => ({
      lane: id,
      thread,
      pc,
      active,
      registers: registers(),
      predicates: predicates(),
    })),
    uniformRegisters: warp.uniformRegisters(),
    uniformPredicates: warp.uniformPredicates(),
    shared: block.shared(),
  };
}

function codeReader({ device }: Fault): FaultSite["codeAt"] {
  const spans: Span[] = [];
  return (address) => {
    const known = spans.find(({ start, bytes }) => address >= start && address - start < bytes.length);
    if (known) return known;
    const cubin = device.moduleAt(address)?.cubin;
    const section = cubin?.codeSectionAt(address);
    if (!cubin || !section) return undefined;
    spans.push({ start: section.address, bytes: cubin.elf.bytes(section) });
    return spans.at(-1);
  };
}

/** Undefined when the core does not say which instruction faulted. */
export function faultSite(fault: Fault, run: KernelRun | undefined): FaultSite | undefined {
  const { device, pc, resident } = fault;
  const module = pc === undefined ? undefined : device.moduleAt(pc);
  if (pc === undefined || !module) return undefined;
  const { cubin } = run?.clues.loaded?.module ?? module;
  const kind = faultKind(fault);
  const warp = warpState(fault);
  return {
    sm: device.sm ?? cubin.sm,
    fault: kind,
    pc: resident && (kind === "assert" || kind === "trap") ? resident.stopped[0].pc : pc,
    entry: run?.clues.loaded?.symbol.value,
    codeAt: codeReader(fault),
    lineAt: (address) => device.moduleAt(address)?.cubin.framesAt(address)[0]?.line,
    language: run?.language,
    grid: run?.grid,
    blockDim: run?.blockDim,
    parameterBase: run?.parameterBase,
    parameters: run?.parameters ?? [],
    parameterBytes: run?.parameterBytes,
    constantBank: (bank) =>
      cubin.sectionBytes(`.nv.constant${bank}.${run?.clues.symbol}`) ?? cubin.sectionBytes(`.nv.constant${bank}`),
    sharedBytes: resident?.warp.sharedBytes || warp?.shared?.length,
    windows: module.windows,
    warp,
    regionAt: run?.regionAt,
    read: run?.read,
  };
}

/** The kernel that faulted. Where the core cannot name it, the unfinished launches may. */
export function faultedRun(evidence: Evidence, fault: Fault): KernelRun | undefined {
  const loaded = attempt(evidence, () => kernelOf(fault));
  const unfinished = evidence.recording?.launches.filter((launch) => !launch.finished) ?? [];
  const symbol = loaded?.symbol.name || agreed(unfinished, (launch) => launch.symbol);
  if (symbol === undefined) return undefined;
  const clues: KernelClues = { symbol, loaded, grid: attempt(evidence, () => gridOf(fault)) };
  return kernelRun(evidence, clues);
}

function verdictOf(evidence: Evidence, fault: Fault, run: KernelRun | undefined): Verdict {
  const site = attempt(evidence, () => faultSite(fault, run));
  return { run, diagnosis: site ? diagnose(site) : { suspects: [], advice: [], notes: [] } };
}

/** Of launches with different arguments, the only one whose re-execution meets the fault. */
function onlyFaultingLaunch(evidence: Evidence, fault: Fault, run: KernelRun): Verdict | undefined {
  const rivals = alikeLaunches(run.launches);
  if (run.clues.grid || rivals.length < 2 || rivals.length > MAX_RIVAL_LAUNCHES) return undefined;
  const faulting = rivals
    .map((launches) => verdictOf(evidence, fault, kernelRun(evidence, run.clues, launches)))
    .filter(({ diagnosis }) => diagnosis.block !== undefined);
  return faulting.length === 1 ? faulting[0] : undefined;
}

/** An address is not illegal at a launch that had live memory there. */
function withoutInnocentLaunches(evidence: Evidence, fault: Fault, verdict: Verdict): Verdict {
  const { run, diagnosis } = verdict;
  const address = diagnosis.access?.space === "global" ? diagnosis.access.address : undefined;
  if (!run || address === undefined || faultKind(fault) !== "address") return verdict;
  const left = run.launches.filter((launch) => {
    const region = evidence.recording?.regionAt(BigInt(address), launch);
    return !region || region.buffer.state !== undefined;
  });
  if (left.length === 0 || left.length === run.launches.length) return verdict;
  return verdictOf(evidence, fault, kernelRun(evidence, run.clues, left));
}

export function judge(evidence: Evidence, fault: Fault): Verdict {
  const run = faultedRun(evidence, fault);
  const verdict = (run && onlyFaultingLaunch(evidence, fault, run)) ?? verdictOf(evidence, fault, run);
  return withoutInnocentLaunches(evidence, fault, verdict);
}
