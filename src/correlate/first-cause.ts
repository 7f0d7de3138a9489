/** Orders observations by causality, then by time, and puts each consequence under its cause. */

import { mergeFindings, withProcessOf } from "../logs/merge.js";
import { areDifferent, processKey } from "../logs/process.js";
import type { RuleRole } from "../logs/rule.js";
import { withCauses } from "../model/finding.js";
import type { Exit } from "../model/manifest.js";
import type { Finding } from "../model/report.js";
import {
  explains,
  follows,
  inSameJob,
  isCausedByTimeout,
  isSameFault,
  mayExplain,
  namesSameKernel,
} from "./causality.js";
import { findingOf, type Incident, withRepeats } from "./incident.js";
import { notesOn, notesOnSurvived } from "./notes.js";
import { inTimeOrder, isDeviceFault, type Observation } from "./observations.js";
import { survivedErrors } from "./survived.js";

/** `exit` is how the program ended, for a log that is in no scene. */
export function firstCauses(all: Observation[], exit?: Exit): { findings: Finding[]; notes: string[] } {
  const survived = new Set(survivedErrors(all, exit));
  const observations = withTeardownLast(foldRepeats(inTimeOrder(all.filter((one) => !survived.has(one)))));
  const withRole = (role: RuleRole) => observations.filter((observation) => observation.role === role).sort(byStrength);
  const ordinary = observations.filter(({ role }) => role === "ordinary");
  const { incidents, explained } = intoIncidents(
    (["cause", "symptom", "aftermath", "noise"] as const).flatMap(withRole),
    ordinary,
  );
  if (incidents.length === 0 && ordinary.length === 0) {
    for (const lead of withRole("warning").slice(0, 1)) incidents.push({ lead, consequences: [] });
  }
  for (const detail of withRole("detail")) addDetail(detail, incidents);
  const order = new Map(observations.map((observation, at) => [observation.finding.signature, at]));
  const position = ({ lead }: Incident) => order.get(lead.finding.signature) ?? 0;
  incidents.sort(
    (a, b) => Number(isIncidental(a, incidents)) - Number(isIncidental(b, incidents)) || position(a) - position(b),
  );
  const notes = [...(incidents.length > 0 ? [] : notesOn(ordinary, explained)), ...notesOnSurvived([...survived])];
  return { findings: incidents.map(findingOf), notes };
}

/** `explained` holds the peers' errors that an ordinary error accounts for. They are no incidents. */
function intoIncidents(
  strongestFirst: Observation[],
  ordinary: Observation[],
): { incidents: Incident[]; explained: Observation[] } {
  const incidents: Incident[] = [];
  const explained: Observation[] = [];
  const isExplained = (aftermath: Observation) =>
    ordinary.some((error) => explains(error, aftermath)) || explained.some((first) => inSameJob(first, aftermath));
  for (const observation of strongestFirst) {
    if (attach(observation, incidents) || observation.role === "noise") continue;
    const earlier = ordinary.find((error) => mayExplain(error, observation));
    if (observation.role === "aftermath" && isExplained(observation)) explained.push(observation);
    else incidents.push({ lead: observation, consequences: [], earlier });
  }
  return { incidents, explained };
}

/** Dumps, then launches, then rules by precedence. The sort is stable, so equals stay in time order. */
function byStrength(a: Observation, b: Observation): number {
  const weakness = ({ rule, finding }: Observation) => (rule ? 2 : Number(finding.basis === "launches"));
  return weakness(a) - weakness(b) || b.precedence - a.precedence;
}

function withTeardownLast(observations: Observation[]): Observation[] {
  const timeouts = observations.filter(({ finding }) => finding.category === "hang");
  return observations.map((observation) =>
    timeouts.some((timeout) => isCausedByTimeout(observation, timeout))
      ? { ...observation, role: "aftermath", precedence: Number.MIN_SAFE_INTEGER }
      : observation,
  );
}

/** The same signature in many files, scenes or ranks is one observation: the earliest. */
function foldRepeats(observations: Observation[]): Observation[] {
  const folded = new Map<unknown, Observation>();
  for (const observation of observations) {
    const { role, rule, finding, scene } = observation;
    // Causes fold across scenes. Other roles fold only within one, so that they stay with their own job.
    const scope = role === "cause" ? rule === undefined : scene?.folder;
    const key = role === "detail" ? observation : `${role} ${finding.signature} ${scope}`;
    const first = folded.get(key);
    if (first) addRepeat(first, observation);
    else folded.set(key, { ...observation, reporters: new Map(observation.reporters) });
  }
  return [...folded.values()];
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
  const repeated = incidents.find(({ lead }) => lead.finding.signature === observation.finding.signature);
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
