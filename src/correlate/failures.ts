/** Of the failures that were read by their shape alone, the one that a job died of. */
import { areDifferent } from "../logs/process.js";
import type { Failure } from "../logs/rule.js";
import { DIAGNOSTIC_RULE } from "../logs/structure/messages.js";
import { inSameRun } from "./causality.js";
import type { Observation } from "./observations.js";

/** How many lines may stand between two errors of one failure, or after the last. */
const MAX_GAP = 40;
/** The same between an error and a vaguer one that only repeats it. */
const MAX_NEIGHBOUR_GAP = 8;
/** The same after a line that has only a failure's words, and names no accelerator. */
const MAX_WEAK_GAP = 2;
const TELLING = ["out-of-memory", "install"];

/** A rule's warning is an accelerator's remark, and its ordinary error is a reason. */
export function failureOf({ failure, role }: Observation): Failure | undefined {
  if (failure || (role !== "warning" && role !== "ordinary")) return failure;
  return { says: role === "warning" ? "remark" : "reason", isOwned: role === "warning", isFatal: false };
}

const says = (what: Failure["says"]) => (one: Observation) => failureOf(one)?.says === what;
export const isOwned = (one: Observation): boolean => failureOf(one)?.isOwned === true;
const isDiagnostic = ({ rule }: Observation) => rule === DIAGNOSTIC_RULE;
const isWeakWarning = ({ failure }: Observation) => failure?.weak === "warning";
const isOwnedReason = (one: Observation) => isOwned(one) && says("reason")(one);

/** Whether `earlier` was printed no more than `gap` lines before `later`, or before its traceback. */
export function isJustBefore(earlier: Observation, later: Observation, gap = MAX_GAP): boolean {
  const { line = 0, start = line } = later;
  const isNear = (at: number | undefined) => at !== undefined && at <= line && start - at <= gap;
  const inOneLog = earlier !== later && earlier.file === later.file && earlier.scene?.folder === later.scene?.folder;
  return inOneLog && inSameRun(earlier, later) && (isNear(earlier.line) || isNear(earlier.last?.line));
}

/** The errors that run up to `last` with no long gap, in order. */
function burstBefore(last: Observation, failures: Observation[]): Observation[] {
  const burst = [last];
  for (const failure of failures.toReversed()) {
    const [head = last] = burst;
    if (failure !== last && (isJustBefore(failure, head) || isJustBefore(failure, last))) burst.unshift(failure);
  }
  return burst.slice(0, -1);
}

const hasKind = ({ finding }: Observation) => finding.category !== "unknown";

/** The first, unless it is only the heading of one that says what kind of failure it was. */
function firstTelling(errors: Observation[]): Observation | undefined {
  const [first] = errors;
  const tells = (one: Observation) => hasKind(one) && !one.failure?.isVague;
  if (!first || tells(first)) return first;
  const neighbours = errors.filter((one) => isJustBefore(first, one, MAX_NEIGHBOUR_GAP));
  const telling = neighbours.find(tells);
  if (telling || !hasKind(first)) return telling ?? neighbours.find(hasKind) ?? first;
  // The heading says what failed, and the line that it points to says why.
  const reason = neighbours.find((one) => !one.failure?.isVague);
  return reason ? { ...reason, finding: { ...reason.finding, category: first.finding.category } } : first;
}

/** An accelerator's warning or logged error. One that a rule knows says more. */
function ownedRemarkIn(failures: Observation[]): Observation | undefined {
  const remarks = failures.filter((one) => says("remark")(one) && isOwned(one));
  const errors = remarks.filter((one) => !isWeakWarning(one));
  return remarks.find(({ role }) => role === "warning") ?? firstTelling(errors) ?? remarks.at(-1);
}

/** `burst` runs up to `death`, which gives a reason of its own. */
function firstReason(death: Observation, burst: Observation[]): Observation {
  const own = burst.filter((one) => !areDifferent(one.finding.process, death.finding.process));
  const isNeighbour = (one: Observation) => !isWeakWarning(one) && isJustBefore(one, death, MAX_NEIGHBOUR_GAP);
  const remark = ownedRemarkIn(own.filter(isNeighbour));
  if (isOwned(death)) {
    const specific = own.find(
      (one) => says("reason")(one) && (isOwned(one) || (isBuildStep(death) && isDiagnostic(one))),
    );
    return specific ?? (remark && hasKind(remark) && !hasKind(death) ? remark : death);
  }
  const chain = own.filter((one) => says("reason")(one) && isJustBefore(one, death, 0));
  const owned = failureOf(death)?.isVague ? (own.find(isOwnedReason) ?? remark) : chain.find(isOwnedReason);
  // A tool goes on after an error to find more, and each thread of a program may print its own.
  const alike = failureOf(death)?.isFatal === false && !death.last?.traceback ? own.filter(says("reason")) : [];
  return owned ?? chain[0] ?? alike.find(({ rule }) => rule === death.rule) ?? death;
}

function deathAmong(failures: Observation[]): Observation | undefined {
  const isFinal = (one: Observation) => says("signal")(one) || (says("reason")(one) && failureOf(one)?.isFatal);
  const reasons = failures.filter(says("reason"));
  return (
    failures.find(isFinal) ??
    reasons.find(isOwned) ??
    reasons.at(-1) ??
    failures.find(says("relay")) ??
    failures.find((one) => says("status")(one) && one.finding.process?.rank !== undefined) ??
    failures.find((one) => says("status")(one) && !one.failure?.isFromOutside) ??
    failures.find(says("status"))
  );
}

/** Healthy jobs print weak remarks too, so one is kept only where it leads into the log's end, or into a failure. */
function withoutStrayRemarks(failures: Observation[]): Observation[] {
  const kept: Observation[] = [];
  for (const one of failures.toReversed()) {
    const { weak } = one.failure ?? {};
    const gap = isOwned(one) ? MAX_NEIGHBOUR_GAP : MAX_WEAK_GAP;
    const endsLog = weak === "words" && (one.last?.sequel?.lines ?? 0) <= gap;
    const leadsInto = (next: Observation) =>
      (weak === "words" || says("status")(next)) && !next.failure?.isFromOutside && isJustBefore(one, next, gap);
    if (!weak || endsLog || (weak !== "request" && kept.some(leadsInto))) kept.unshift(one);
  }
  return kept;
}

/** `all` are one run's, earliest first, less those that it lived through. `death` is how it then ended. */
export function firstFailure(all: Observation[]): { first: Observation; death?: Observation } | undefined {
  const failures = withoutStrayRemarks(all);
  const [earliest] = failures;
  const request = earliest && all.find((one) => one.failure?.weak === "request" && isJustBefore(one, earliest));
  if (request && !failures.some(isOwnedReason)) return { first: request };
  const death = deathAmong(failures);
  if (!death) {
    const last = failures.findLast((one) => (one.last?.sequel?.lines ?? 0) <= MAX_GAP);
    const burst = last ? [...burstBefore(last, failures), last] : [];
    const first = failures.find(({ role }) => role === "warning") ?? ownedRemarkIn(burst) ?? burst[0];
    return first && { first };
  }
  const burst = burstBefore(death, failures);
  if (says("reason")(death)) return { first: firstReason(death, burst), death };
  const isFromOutside = failureOf(death)?.isFromOutside;
  const remark = isFromOutside ? undefined : ownedRemarkIn(burst);
  const speaksForItself = isOwned(death) || says("signal")(death) || isFromOutside;
  const reason = burst.find(isOwnedReason) ?? burst.find(says("reason"));
  const first = reason ?? (isOwned(death) && !says("relay")(death) ? death : remark);
  return { first: first ?? (speaksForItself ? death : (burst.find(says("remark")) ?? death)), death };
}

/** The error, just before a vague one, that says what went wrong. */
export function specificBefore(vague: Observation, failures: Observation[]): Observation | undefined {
  const { role, precedence, rule, finding } = vague;
  if (rule === undefined || role === "cause" || precedence >= 0 || TELLING.includes(finding.category)) return undefined;
  return failures.find(
    (one) =>
      !isWeakWarning(one) &&
      TELLING.includes(one.finding.category) &&
      (isOwned(one) || (finding.compiler !== undefined && isDiagnostic(one))) &&
      isJustBefore(one, vague, MAX_NEIGHBOUR_GAP) &&
      !areDifferent(one.finding.process, finding.process),
  );
}

/** A failure as the first cause of `effect`. One that is no accelerator's or compiler's is the host's. */
export function asCause(failure: Observation, effect?: Observation): Observation {
  const { finding } = failure;
  const isHosts = !isOwned(failure) && !effect?.finding.compiler && !isBuildStep(effect);
  const vendor = finding.vendor === "none" && effect && !isHosts ? effect.finding.vendor : finding.vendor;
  const category = isHosts
    ? "host"
    : isOwned(failure) || finding.category !== "unknown"
      ? finding.category
      : "compile-error";
  return { ...failure, role: "cause", finding: { ...finding, category, vendor: isHosts ? "none" : vendor } };
}

export function isBuildStep(failure: Observation | undefined): boolean {
  return failure !== undefined && isOwned(failure) && failure.finding.category === "compile-error";
}
