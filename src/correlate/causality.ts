/** Which observations are one fault, and which follow from which. */

import { areDifferent } from "../logs/process.js";
import { timeBetween } from "../logs/time.js";
import { isProven } from "../model/cause.js";
import { cameBefore, isDeviceFault, type Observation, ranksOf } from "./observations.js";

/** Peers of a failed rank wait for up to half an hour by default before they give up. */
const SAME_JOB_MS = 3600_000;
const DAY_MS = 24 * SAME_JOB_MS;
/** Far enough for a traceback to lie between. */
const RESTATED_WITHIN_LINES = 300;

/** Loose files go with anything. Two scenes go together only when they are ranks of one job. */
export function inSameJob(one: Observation, other: Observation): boolean {
  const [a, b] = [one.scene, other.scene];
  if (!inSameRun(one, other)) return false;
  if (!a || !b || a.folder === b.folder) return true;
  if (a.process.job !== b.process.job || a.process.rank === b.process.rank) return false;
  return Math.abs(Date.parse(a.created) - Date.parse(b.created)) < SAME_JOB_MS;
}

/** A launcher may kill a rank before its scene has a core. Then only the kernel and the kind of fault can agree. */
function isSameWithoutCore({ finding: lead }: Observation, { finding: other }: Observation): boolean {
  const isSameKernel = other.kernel?.symbol !== undefined && other.kernel.symbol === lead.kernel?.symbol;
  return lead.basis === "dump" && other.basis === "launches" && lead.category === other.category && isSameKernel;
}

export function inSameRun(a: Observation, b: Observation): boolean {
  if (!a.runs || !b.runs || a.file !== b.file) return true;
  return a.runs.first <= b.runs.last && b.runs.first <= a.runs.last;
}

/** Whether `other` reports the same fault as `lead`, through another rule or reader. */
export function isSameFault(lead: Observation, other: Observation): boolean {
  if (other.rule === undefined)
    return lead.scene !== undefined && other.scene !== undefined && isSameWithoutCore(lead, other);
  if (other.rule === lead.rule || !vendorsAgree(lead, other)) return false;
  if (areFarApart(lead, other) || lead.hasNoEffects || other.hasNoEffects) return false;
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
  if (areFarApart(lead, later) || lead.hasNoEffects) return false;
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

/** Many kernels trap when a wait has lasted too long. One that was proven stuck can have ended in no other way. */
export function gaveUp(hang: Observation, later: Observation): boolean {
  const [a, b] = [hang.finding, later.finding];
  if (a.category !== "hang" || !a.causes?.some(isProven) || !["trap", "unknown"].includes(b.category)) return false;
  const [first, second] = [hang.scene, later.scene];
  const isSameProcess =
    first?.process.pid !== undefined &&
    first.process.pid === second?.process.pid &&
    first.process.host === second.process.host;
  const isSameKernel = a.kernel?.symbol !== undefined && a.kernel.symbol === b.kernel?.symbol;
  const waited = Date.parse(second?.created ?? "") - Date.parse(first?.created ?? "");
  return isSameProcess && isSameKernel && waited >= 0 && waited < DAY_MS;
}

/** Whether an error in CUDA's words only repeats another vendor's, as code that was ported from CUDA does. */
export function isRestated(copy: Observation, original: Observation): boolean {
  const [a, b] = [copy.finding, original.finding];
  if (a.vendor !== "nvidia" || b.vendor === "nvidia" || b.vendor === "none" || inKernelLog(copy)) return false;
  if (a.compiler || b.compiler) return false;
  const isAlike = a.category === b.category || (isDeviceFault(copy) && isDeviceFault(original));
  const isNear =
    copy.file === original.file && Math.abs(Number(copy.line) - Number(original.line)) <= RESTATED_WITHIN_LINES;
  return isAlike && isNear && inSameJob(copy, original) && !areDifferent(a.process, b.process);
}

/** Whether a process that ended of an ordinary error may be why another waited, or lost its connection. */
export function mayExplain(error: Observation, aftermath: Observation): boolean {
  if (aftermath.role !== "aftermath" || !inSameJob(error, aftermath) || areFarApart(error, aftermath)) return false;
  if (!["hang", "communication"].includes(aftermath.finding.category) || error.role !== "ordinary") return false;
  // A launcher may log a kill after the peers have logged its effects.
  if (error.rankState === "killed") return true;
  const { says = "reason", isFatal, isOwned } = error.failure ?? {};
  const [failed, peer] = [error, aftermath].map(({ finding }) => finding.process);
  if (says !== "reason" && (says !== "relay" || isOwned || failed?.rank === undefined)) return false;
  if (says === "reason" && (isFatal || isOwned) && cameBefore(error, aftermath)) return true;
  const unnamed = aftermath.followsAnyExit && (failed?.rank === undefined || peer?.rank === undefined);
  return unnamed ? cameBefore(error, aftermath) : areDifferent(failed, peer) && !cameBefore(aftermath, error);
}

/** Whether the ordinary error is known to be the cause, and no link or collective is at fault. */
export function explains(error: Observation, aftermath: Observation): boolean {
  if (!mayExplain(error, aftermath)) return false;
  const isEarlier = cameBefore(error, aftermath);
  // A launcher kills those that hang, too.
  if (error.rankState === "killed") return aftermath.finding.category === "communication" || isEarlier;
  if (isEarlier && error.failure?.says === "reason" && (error.failure.isFatal || error.failure.isOwned)) return true;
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
  return failed && (cameBefore(lead, later) || cameTogether(lead, later)) && !onDifferentDevices(lead, later);
}

/** A failing GPU spoils the work that it is running, and the driver may log that first. */
export function cameTogether(hardware: Observation, other: Observation): boolean {
  const stamps = [other.stamp, other.last?.stamp ?? {}];
  const isAtOnce = stamps.some((stamp) => timeBetween(hardware.stamp, stamp) < 1000);
  return hardware.finding.category === "hardware" && inKernelLog(hardware) && inKernelLog(other) && isAtOnce;
}

/** The driver may time out as it takes a faulted program's work off the device. */
function stallsAfter(later: Observation, lead: Observation): boolean {
  const sameDevice = inKernelLog(lead) && inKernelLog(later) && !onDifferentDevices(lead, later);
  return sameDevice && later.finding.category === "hang" && isProgramFault(lead) && cameBefore(lead, later);
}

/** A kernel log covers months of unrelated jobs, and may be many hosts'. A job's peers give up within a day. */
export function areFarApart(a: Observation, b: Observation): boolean {
  const areKernels = inKernelLog(a) && inKernelLog(b);
  const [one, two] = [a, b].map(({ finding }) => finding.process?.host);
  if (areKernels && one !== undefined && two !== undefined && one !== two) return true;
  if (!areKernels && (a.scene || b.scene || a.rule === undefined || b.rule === undefined)) return false;
  const stampsOf = ({ stamp, last }: Observation) => [stamp, last?.stamp ?? stamp];
  const limit = areKernels ? SAME_JOB_MS : DAY_MS;
  return stampsOf(a).every((first) => stampsOf(b).every((second) => timeBetween(first, second) > limit));
}

export function inKernelLog({ rule, scene, finding }: Observation): boolean {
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
