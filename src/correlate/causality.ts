/** Which observations are one fault, and which follow from which. */

import { areDifferent } from "../logs/process.js";
import { elapsed } from "../logs/time.js";
import { cameBefore, isDeviceFault, type Observation, ranksOf } from "./observations.js";

/** Peers of a failed rank wait for up to half an hour by default before they give up. */
const SAME_JOB_MS = 3600_000;

/** Loose files go with anything. Two scenes go together only when they are ranks of one job. */
export function inSameJob({ scene: a }: Observation, { scene: b }: Observation): boolean {
  if (!a || !b || a.folder === b.folder) return true;
  if (a.process.job !== b.process.job || a.process.rank === b.process.rank) return false;
  return Math.abs(Date.parse(a.created) - Date.parse(b.created)) < SAME_JOB_MS;
}

/** A launcher may kill a rank before its scene has a core. Then only the kernel and the kind of fault can agree. */
function isSameWithoutCore({ finding: lead }: Observation, { finding: other }: Observation): boolean {
  const isSameKernel = other.kernel?.symbol !== undefined && other.kernel.symbol === lead.kernel?.symbol;
  return lead.basis === "dump" && other.basis === "launches" && lead.category === other.category && isSameKernel;
}

/** Whether `other` reports the same fault as `lead`, through another rule or reader. */
export function isSameFault(lead: Observation, other: Observation): boolean {
  if (other.rule === undefined)
    return lead.scene !== undefined && other.scene !== undefined && isSameWithoutCore(lead, other);
  if (other.rule === lead.rule || !vendorsAgree(lead, other)) return false;
  if (areFarApart(lead, other)) return false;
  const sameCategory = lead.finding.category === other.finding.category;
  // One build may fail in many ways, each unrelated to the last.
  if (lead.finding.compiler && other.finding.compiler) return shareEvidence(lead, other);
  if (other.role !== "cause") {
    const sameProcess = other.role === "aftermath" && !areDifferent(lead.finding.process, other.finding.process);
    return sameCategory && lead.role === other.role && (lead.rule === undefined || sameProcess);
  }
  if (lead.rule === undefined && lead.scene && lead.scene.folder === other.scene?.folder && sameCategory) return true;
  if (!sameCategory && !(lead.rule === undefined && isDeviceFault(lead) && isProgramFault(other))) return false;
  // An assert's text names the function that holds it, which need not be the kernel.
  const kernelsAgree = mayBeOneKernel(lead, other) || (sameCategory && other.finding.category === "device-assert");
  return kernelsAgree && !onDifferentDevices(lead, other);
}

/** Whether `later` is an error that `lead` brought about. */
export function follows(later: Observation, lead: Observation): boolean {
  if (areFarApart(lead, later)) return false;
  if (later.role === "cause") return followsHardware(later, lead) || stallsAfter(later, lead);
  if (later.role !== "symptom") return true;
  if (!vendorsAgree(lead, later) || onDifferentDevices(lead, later)) return false;
  if (lead.finding.category === later.finding.category) return true;
  if (isDeviceFault(lead) || lead.finding.category === "hang" || !isDeviceFault(later)) return true;
  // A kernel that reads a peer's memory faults when the peer exits. But an allocation or compile error
  // that a process survived did not cause that process's later fault.
  return later.precedence < 0 || (areDifferent(lead.finding.process, later.finding.process) && cameBefore(lead, later));
}

/**
 * Whether a timeout caused a late device error, and not the reverse: aborting a collective kills its kernel, and some
 * libraries trap when they give up. A rank that had already faulted would have logged that, not a timeout.
 */
export function isCausedByTimeout(symptom: Observation, timeout: Observation): boolean {
  if (symptom.role !== "symptom" || !isDeviceFault(symptom)) return false;
  if (timeout.role !== "aftermath" || timeout.finding.category !== "hang" || timeout.isIndirect) return false;
  if (!inSameJob(timeout, symptom) || !cameBefore(timeout, symptom)) return false;
  const [faulted, waiting] = [ranksOf(symptom), new Set(ranksOf(timeout))];
  if (faulted.length > 0 && waiting.size > 0) return faulted.every((rank) => waiting.has(rank));
  return symptom.precedence < 0 && !areDifferent(symptom.finding.process, timeout.finding.process);
}

/** Whether a process that ended of an ordinary error may be why another waited, or lost its connection. */
export function mayExplain(error: Observation, aftermath: Observation): boolean {
  if (aftermath.role !== "aftermath" || !inSameJob(error, aftermath)) return false;
  if (!["hang", "communication"].includes(aftermath.finding.category)) return false;
  // A launcher may log a kill after the peers have logged its effects.
  if (error.rankState === "killed") return true;
  const [failed, peer] = [error, aftermath].map(({ finding }) => finding.process);
  const unnamed = aftermath.followsAnyExit && (failed?.rank === undefined || peer?.rank === undefined);
  return unnamed ? cameBefore(error, aftermath) : areDifferent(failed, peer) && !cameBefore(aftermath, error);
}

/** Whether the ordinary error is known to be the cause, so that there is no accelerator's or link's fault to report. */
export function explains(error: Observation, aftermath: Observation): boolean {
  if (!mayExplain(error, aftermath)) return false;
  // A launcher kills those that hang, too.
  if (error.rankState === "killed") return aftermath.finding.category === "communication";
  // An error need not end its process: a rank that also reported the aftermath survived it.
  const affected = ranksOf(aftermath);
  return aftermath.followsAnyExit ?? (affected.length > 0 && ranksOf(error).some((rank) => !affected.includes(rank)));
}

export function namesSameKernel({ finding: a }: Observation, { finding: b }: Observation): boolean {
  const names = ({ kernel }: typeof a) =>
    [kernel?.name, kernel?.symbol, kernel?.operator].flatMap((name) => name || []);
  const plain = (name: string) => /([\w$]+)(?:<.*)?$/.exec(name)?.[1] ?? name;
  return names(a).some((one) => names(b).some((two) => one.includes(plain(two)) || two.includes(plain(one))));
}

function shareEvidence({ finding: a }: Observation, { finding: b }: Observation): boolean {
  return a.evidence.some((one) => b.evidence.some((two) => one.text === two.text));
}

function mayBeOneKernel(a: Observation, b: Observation): boolean {
  return !a.finding.kernel || !b.finding.kernel || namesSameKernel(a, b);
}

function followsHardware(later: Observation, lead: Observation): boolean {
  const failed = lead.finding.category === "hardware" && (isDeviceFault(later) || later.finding.category === "hang");
  return failed && cameBefore(lead, later) && !onDifferentDevices(lead, later);
}

/** The driver may time out as it takes a faulted program's work off the device. */
function stallsAfter(later: Observation, lead: Observation): boolean {
  const sameDevice = inKernelLog(lead) && inKernelLog(later) && !onDifferentDevices(lead, later);
  return sameDevice && later.finding.category === "hang" && isProgramFault(lead) && cameBefore(lead, later);
}

/** A job's log covers one run, but a kernel log covers months of unrelated ones. */
function areFarApart(a: Observation, b: Observation): boolean {
  return inKernelLog(a) && inKernelLog(b) && Math.abs(elapsed(a.stamp, b.stamp)) > SAME_JOB_MS;
}

function inKernelLog({ rule, scene, finding }: Observation): boolean {
  return rule !== undefined && !scene && finding.process?.deviceId !== undefined;
}

function isProgramFault(observation: Observation): boolean {
  return isDeviceFault(observation) && observation.finding.category !== "hardware";
}

function vendorsAgree({ finding: a }: Observation, { finding: b }: Observation): boolean {
  return a.vendor === b.vendor || a.vendor === "none" || b.vendor === "none";
}

/** By the kernel log's PCI addresses. A UUID cannot be compared with one. */
function onDifferentDevices(a: Observation, b: Observation): boolean {
  const [one, two] = [a, b].map(({ finding }) => /\w\w:\w\w(?=(?:\.\d)?$)/.exec(finding.process?.deviceId ?? "")?.[0]);
  return one !== undefined && two !== undefined && one.toLowerCase() !== two.toLowerCase();
}
