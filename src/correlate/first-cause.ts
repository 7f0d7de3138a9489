/** Orders observations by causality, then by time, and puts each consequence under its cause. */

import { mergeFindings, withProcessOf } from "../logs/merge.js";
import { areDifferent, processKey } from "../logs/process.js";
import type { RuleRole } from "../logs/rule.js";
import { withCauses } from "../model/finding.js";
import type { Exit } from "../model/manifest.js";
import type { Ending, Finding } from "../model/report.js";
import {
  areFarApart,
  cameTogether,
  explains,
  follows,
  gaveUp,
  inKernelLog,
  inSameJob,
  isCausedByTimeout,
  isRestated,
  isSameFault,
  mayExplain,
  namesSameKernel,
} from "./causality.js";
import { asCause, failureOf, firstFailure, isBuildStep, isOwned, specificBefore } from "./failures.js";
import { findingOf, type Incident, withRepeats } from "./incident.js";
import { withAssertsUnderNan } from "./non-finite.js";
import { endingOf, notesOn, notesOnSurvived } from "./notes.js";
import { cameBefore, inTimeOrder, isDeviceFault, type Observation } from "./observations.js";
import { survivedErrors } from "./survived.js";

export interface Causes {
  findings: Finding[];
  /** What ended the job, when that is no finding. */
  ending?: Ending;
  notes: string[];
}

/** `exit` is how the program ended, for a log that is in no scene. */
export function firstCauses(all: Observation[], exit?: Exit): Causes {
  const survived = new Set(survivedErrors(all, exit));
  const observations = withEchoesLast(foldRepeats(inTimeOrder(all.filter((one) => !survived.has(one)))));
  const withRole = (role: RuleRole) => observations.filter((observation) => observation.role === role).sort(byStrength);
  const failures = observations.filter((one) => failureOf(one) !== undefined);
  const incidents = intoIncidents(
    [...withHardwareFirst(withRole("cause")), ...withRole("symptom"), ...withRole("aftermath")],
    failures,
  );
  const endings = addFailures(failures, incidents);
  for (const noise of withRole("noise")) attach(noise, incidents);
  for (const detail of withRole("detail")) addDetail(detail, incidents);
  const order = new Map(observations.map(({ reporters }, at) => [reporters, at]));
  const position = ({ lead }: Incident) => order.get(lead.reporters) ?? 0;
  incidents.sort(
    (a, b) => Number(isIncidental(a, incidents)) - Number(isIncidental(b, incidents)) || position(a) - position(b),
  );
  const ending = incidents.length === 0 ? endings.at(-1) : undefined;
  const isOther = (one: Observation) => one.role === "ordinary" && failureOf(one)?.says === "reason";
  const others = incidents.length === 0 ? [...new Set([...endings, ...failures.filter(isOther)])] : endings;
  return {
    findings: withAssertsUnderNan(incidents).map(findingOf),
    ...(ending && { ending: endingOf(ending) }),
    notes: [...notesOn(others), ...notesOnSurvived([...survived])],
  };
}

function intoIncidents(strongestFirst: Observation[], failures: Observation[]): Incident[] {
  const incidents: Incident[] = [];
  for (const observation of strongestFirst) {
    if (attach(observation, incidents)) continue;
    const explanations = failures.filter((error) => explains(error, observation));
    const cause = specificBefore(observation, failures) ?? firstFailure(explanations)?.first;
    const earlier = failures.find((error) => mayExplain(error, observation));
    if (cause) incidents.push({ lead: asCause(cause, observation), consequences: [observation] });
    else incidents.push({ lead: observation, consequences: [], earlier });
  }
  return incidents;
}

/** For each run that no rule has explained, adds its first failure if that is a finding. Returns those that are not. */
function addFailures(failures: Observation[], incidents: Incident[]): Observation[] {
  const areRelated = (a: Observation, b: Observation) => inSameJob(a, b) && !areFarApart(a, b);
  const endings: Observation[] = [];
  let rest = failures.filter(
    (one) =>
      !(one.role === "ordinary" && !one.failure && inKernelLog(one)) &&
      !incidents.some(({ lead }) => !lead.hasNoEffects && areRelated(lead, one)),
  );
  for (let [next] = rest; next; [next] = rest) {
    const run = new Set(rest.filter((one) => one === next || areRelated(one, next)));
    rest = rest.filter((one) => !run.has(one));
    const { first, death } = firstFailure([...run]) ?? {};
    if (!first) continue;
    const peers = [...run].filter((one) => isPeersError(one) && one !== first && !cameBefore(one, first));
    const effects = [...new Set([...(death && death !== first && death.role !== "noise" ? [death] : []), ...peers])];
    const stoppedPeers = peers.length > 0 && failureOf(first)?.says !== "remark";
    const effect = isBuildStep(death) && failureOf(first)?.says === "reason" ? death : undefined;
    if (isOwned(first) || effect || stoppedPeers)
      incidents.push({ lead: asCause(first, effect), consequences: effects });
    else endings.push(first);
  }
  return endings;
}

function isPeersError({ failure, finding }: Observation): boolean {
  return failure?.says === "relay" && failure.isOwned && ["hang", "communication"].includes(finding.category);
}

function withHardwareFirst(causes: Observation[]): Observation[] {
  const spoilsOthers = (one: Observation) => causes.some((other) => other !== one && cameTogether(one, other));
  const first = new Set(causes.filter(({ finding }) => finding.category === "hardware").filter(spoilsOthers));
  return [...new Set([...first, ...causes])];
}

/** Dumps, then launches, then rules by precedence. The sort is stable, so equals stay in time order. */
function byStrength(a: Observation, b: Observation): number {
  const weakness = ({ rule, finding }: Observation) => (rule ? 2 : Number(finding.basis === "launches"));
  return weakness(a) - weakness(b) || b.precedence - a.precedence;
}

/** A fault that a timeout's teardown brought about, or an error in borrowed words, is only an aftermath. */
function withEchoesLast(observations: Observation[]): Observation[] {
  const errors = observations.filter(({ role }) => ["cause", "symptom", "aftermath"].includes(role));
  const timeouts = errors.filter(({ finding }) => finding.category === "hang");
  const others = errors.filter(({ finding }) => finding.vendor !== "nvidia" && finding.vendor !== "none");
  const isEcho = (one: Observation) =>
    timeouts.some((timeout) => isCausedByTimeout(one, timeout)) || others.some((other) => isRestated(one, other));
  const echoes = new Set(errors.filter(isEcho));
  return observations.map((one) =>
    echoes.has(one) ? { ...one, role: "aftermath", precedence: Number.MIN_SAFE_INTEGER } : one,
  );
}

/** The same signature in many files, scenes or ranks is one observation: the earliest. */
function foldRepeats(observations: Observation[]): Observation[] {
  const folded: Observation[] = [];
  const alike = new Map<unknown, Observation[]>();
  for (const observation of observations) {
    const { role, rule, finding, scene } = observation;
    // Causes fold across scenes. Other roles fold only within one, so that they stay with their own job.
    const scope = role === "cause" ? rule === undefined : scene?.folder;
    const key = role === "detail" ? observation : `${role} ${finding.signature} ${scope}`;
    const earlier = alike.get(key) ?? [];
    const first = earlier.find((one) => !isAnotherOccasion(one, observation));
    if (first) addRepeat(first, observation);
    else {
      const copy = { ...observation, reporters: new Map(observation.reporters) };
      folded.push(copy);
      alike.set(key, [...earlier, copy]);
    }
  }
  return folded;
}

/** The same line of a kernel log, on another host or day. */
function isAnotherOccasion(a: Observation, b: Observation): boolean {
  return inKernelLog(a) && inKernelLog(b) && areFarApart(a, b);
}

function addRepeat(lead: Observation, repeat: Observation): void {
  // The scenes of one run each hold its whole output.
  lead.count = lead.scene && repeat.scene ? Math.max(lead.count, repeat.count) : lead.count + repeat.count;
  if (repeat.scene) lead.alsoIn = new Set(lead.alsoIn).add(repeat.scene.folder);
  addReporters(lead, repeat);
}

function addReporters(lead: Observation, other: Observation): void {
  if (!inSameJob(lead, other)) return;
  for (const reporter of other.reporters.values()) {
    const key = processKey(reporter.process);
    if (!lead.reporters.has(key)) lead.reporters.set(key, reporter);
  }
}

/** Puts an observation into an incident, as a repeat or as a consequence. Returns whether one took it. */
function attach(observation: Observation, incidents: Incident[]): boolean {
  const stuck = incidents.find(({ lead }) => gaveUp(lead, observation));
  if (stuck && observation.scene && observation.rule === undefined) {
    stuck.lead.alsoIn = new Set(stuck.lead.alsoIn).add(observation.scene.folder);
    stuck.consequences.push(observation);
    return true;
  }
  const repeated = incidents.find(
    ({ lead }) => lead.finding.signature === observation.finding.signature && !isAnotherOccasion(lead, observation),
  );
  const related = incidents.filter(({ lead }) => inSameJob(lead, observation) || sharesFault(lead, observation));
  const same = repeated ?? closest(observation, related, ({ lead }) => isSameFault(lead, observation));
  if (same) {
    const { lead } = same;
    if (lead.rule === observation.rule) addRepeat(lead, observation);
    else if (!observation.isIndirect) {
      lead.finding = mergeFindings(lead.finding, withRepeats(observation));
      if (!lead.stamp.clock) lead.stamp = observation.stamp;
      addReporters(lead, observation);
    } else if (observation.role === "cause") {
      lead.finding = withProcessOf(lead.finding, observation.finding);
      addReporters(lead, observation);
    }
    return true;
  }
  const cause = closest(observation, related, ({ lead }) => follows(observation, lead));
  if (!observation.isIndirect) cause?.consequences.push(observation);
  return cause !== undefined;
}

function sharesFault(lead: Observation, observation: Observation): boolean {
  return observation.scene !== undefined && lead.alsoIn?.has(observation.scene.folder) === true;
}

/** Of the incidents that qualify, the first that is nearest in scene, kernel, process and kind. */
function closest(
  observation: Observation,
  incidents: Incident[],
  qualifies: (incident: Incident) => boolean,
): Incident | undefined {
  const nearness = ({ lead }: Incident) =>
    16 * Number(lead.scene?.folder === observation.scene?.folder) +
    8 * Number(namesSameKernel(lead, observation)) +
    4 * Number(lead.finding.category === observation.finding.category) +
    2 * Number(isDeviceFault(lead)) +
    Number(!areDifferent(lead.finding.process, observation.finding.process));
  return incidents.filter(qualifies).sort((a, b) => nearness(b) - nearness(a))[0];
}

function addDetail(detail: Observation, incidents: Incident[]): void {
  const { vendor, process } = detail.finding;
  const distance = ({ lead }: Incident) =>
    lead.file === detail.file ? Math.abs((lead.line ?? 0) - (detail.line ?? 0)) : Number.MAX_SAFE_INTEGER;
  const [nearest] = incidents
    .filter(({ lead }) => inSameJob(lead, detail) && !areDifferent(lead.finding.process, process))
    .filter(({ lead }) => vendor === "none" || lead.finding.vendor === "none" || lead.finding.vendor === vendor)
    .sort((a, b) => distance(a) - distance(b));
  if (!nearest) return;
  const { lead } = nearest;
  const { time: _, evidence, ...added } = detail.finding;
  // A detail's own line is worth quoting only beside the fault, not when it is a banner from the start of the run.
  const merged = mergeFindings(lead.finding, { ...added, evidence: added.environment ? [] : evidence });
  const advice = [...new Set([...lead.finding.advice, ...added.advice])];
  const changed = JSON.stringify({ ...merged, evidence: lead.finding.evidence }) !== JSON.stringify(lead.finding);
  lead.finding = withCauses({ ...(changed ? merged : lead.finding), advice }, added.causes);
}

/** A logged error in a scene whose dump shows another fault: the program went on past it. */
function isIncidental({ lead }: Incident, incidents: Incident[]): boolean {
  const isFromReader = ({ lead: other }: Incident) =>
    other.rule === undefined && other.scene?.folder === lead.scene?.folder;
  return lead.rule !== undefined && lead.scene !== undefined && incidents.some(isFromReader);
}
