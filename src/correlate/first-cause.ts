/** Orders sightings by causality, then by time, and puts each consequence under its cause. */

import { mergeFindings, withProcessOf } from "../logs/merge.js";
import { inTimeOrder, isDeviceFault, type Sighting } from "../logs/observation.js";
import { areDifferent, processKey } from "../logs/process.js";
import type { RuleRole } from "../logs/rule.js";
import type { Finding } from "../model/report.js";
import { comesOfTimeout, explains, follows, isSameFault, mayExplain, namesSameKernel, ofOneJob } from "./causality.js";
import { type Fault, findingOf, withRepeats } from "./incident.js";
import { notesOn } from "./notes.js";

export function firstCauses(all: Sighting[]): { findings: Finding[]; notes: string[] } {
  const sightings = withTeardownLast(foldRepeats(inTimeOrder(all)));
  const withRole = (role: RuleRole) => sightings.filter((sighting) => sighting.role === role).sort(byStrength);
  const ordinary = sightings.filter(({ role }) => role === "ordinary");
  const { faults, excused } = intoFaults(
    (["cause", "symptom", "aftermath", "noise"] as const).flatMap(withRole),
    ordinary,
  );
  if (faults.length === 0 && ordinary.length === 0) {
    for (const lead of withRole("warning").slice(0, 1)) faults.push({ lead, consequences: [] });
  }
  for (const detail of withRole("detail")) addDetail(detail, faults);
  const order = new Map(sightings.map((sighting, at) => [sighting.finding.signature, at]));
  const position = ({ lead }: Fault) => order.get(lead.finding.signature) ?? 0;
  faults.sort((a, b) => Number(isBystander(a, faults)) - Number(isBystander(b, faults)) || position(a) - position(b));
  return { findings: faults.map(findingOf), notes: faults.length > 0 ? [] : notesOn(ordinary, excused) };
}

/** `excused` is what the peers of a process said after it had died of an ordinary error. */
function intoFaults(strongestFirst: Sighting[], ordinary: Sighting[]): { faults: Fault[]; excused: Sighting[] } {
  const faults: Fault[] = [];
  const excused: Sighting[] = [];
  const isExcused = (aftermath: Sighting) =>
    ordinary.some((error) => explains(error, aftermath)) || excused.some((first) => ofOneJob(first, aftermath));
  for (const sighting of strongestFirst) {
    if (place(sighting, faults) || sighting.role === "noise") continue;
    const earlier = ordinary.find((error) => mayExplain(error, sighting));
    if (sighting.role === "aftermath" && isExcused(sighting)) excused.push(sighting);
    else faults.push({ lead: sighting, consequences: [], earlier });
  }
  return { faults, excused };
}

/** A reader's account before a rule's. The sort is stable, so equals stay in time order. */
function byStrength(a: Sighting, b: Sighting): number {
  return Number(a.rule !== undefined) - Number(b.rule !== undefined) || b.precedence - a.precedence;
}

function withTeardownLast(sightings: Sighting[]): Sighting[] {
  const timeouts = sightings.filter(({ finding }) => finding.category === "hang");
  return sightings.map((sighting) =>
    timeouts.some((timeout) => comesOfTimeout(sighting, timeout))
      ? { ...sighting, role: "aftermath", precedence: Number.MIN_SAFE_INTEGER }
      : sighting,
  );
}

/** The same signature in many files, scenes or ranks is one sighting: the earliest. */
function foldRepeats(sightings: Sighting[]): Sighting[] {
  const folded = new Map<unknown, Sighting>();
  for (const sighting of sightings) {
    const { role, rule, finding, scene } = sighting;
    // What only follows a fault must stay with its own job.
    const scope = role === "cause" ? rule === undefined : scene?.folder;
    const key = role === "detail" ? sighting : `${role} ${finding.signature} ${scope}`;
    const first = folded.get(key);
    if (first) absorb(first, sighting);
    else folded.set(key, { ...sighting, witnesses: new Map(sighting.witnesses) });
  }
  return [...folded.values()];
}

function absorb(lead: Sighting, repeat: Sighting): void {
  // The scenes of one run each hold its whole output.
  lead.count = lead.scene && repeat.scene ? Math.max(lead.count, repeat.count) : lead.count + repeat.count;
  if (repeat.scene) lead.alsoIn = new Set(lead.alsoIn).add(repeat.scene.folder);
  addWitnesses(lead, repeat);
}

function addWitnesses(lead: Sighting, other: Sighting): void {
  if (!ofOneJob(lead, other)) return;
  for (const witness of other.witnesses.values()) {
    const key = processKey(witness.process);
    if (!lead.witnesses.has(key)) lead.witnesses.set(key, witness);
  }
}

/** Puts a sighting into a known fault, or under one. Returns whether it found its place. */
function place(sighting: Sighting, faults: Fault[]): boolean {
  const repeated = faults.find(({ lead }) => lead.finding.signature === sighting.finding.signature);
  const related = faults.filter(({ lead }) => ofOneJob(lead, sighting) || sharesFault(lead, sighting));
  const same = repeated ?? closest(sighting, related, ({ lead }) => isSameFault(lead, sighting));
  if (same) {
    const { lead } = same;
    if (lead.rule === sighting.rule) absorb(lead, sighting);
    else if (!sighting.isSecondHand) {
      lead.finding = mergeFindings(lead.finding, withRepeats(sighting));
      lead.clock ??= sighting.clock;
      addWitnesses(lead, sighting);
    } else if (sighting.role === "cause") {
      lead.finding = withProcessOf(lead.finding, sighting.finding);
      addWitnesses(lead, sighting);
    }
    return true;
  }
  const cause = closest(sighting, related, ({ lead }) => follows(sighting, lead));
  if (!sighting.isSecondHand) cause?.consequences.push(sighting);
  return cause !== undefined;
}

function sharesFault(lead: Sighting, sighting: Sighting): boolean {
  return sighting.scene !== undefined && lead.alsoIn?.has(sighting.scene.folder) === true;
}

/** Of the faults that qualify, the first that is nearest in scene, kernel, process and kind. */
function closest(sighting: Sighting, faults: Fault[], qualifies: (fault: Fault) => boolean): Fault | undefined {
  const nearness = ({ lead }: Fault) =>
    16 * Number(lead.scene?.folder === sighting.scene?.folder) +
    8 * Number(namesSameKernel(lead, sighting)) +
    4 * Number(lead.finding.category === sighting.finding.category) +
    2 * Number(isDeviceFault(lead)) +
    Number(!areDifferent(lead.finding.process, sighting.finding.process));
  return faults.filter(qualifies).sort((a, b) => nearness(b) - nearness(a))[0];
}

function addDetail(detail: Sighting, faults: Fault[]): void {
  const { vendor, process } = detail.finding;
  const distance = ({ lead }: Fault) =>
    lead.file === detail.file ? Math.abs((lead.line ?? 0) - (detail.line ?? 0)) : Number.MAX_SAFE_INTEGER;
  const [nearest] = faults
    .filter(({ lead }) => ofOneJob(lead, detail) && !areDifferent(lead.finding.process, process))
    .filter(({ lead }) => vendor === "none" || lead.finding.vendor === "none" || lead.finding.vendor === vendor)
    .sort((a, b) => distance(a) - distance(b));
  if (!nearest) return;
  const { lead } = nearest;
  const { time: _, evidence, ...added } = detail.finding;
  // A detail's own line is worth quoting only beside the fault, not when it is a banner from the start of the run.
  const merged = mergeFindings(lead.finding, { ...added, evidence: added.environment ? [] : evidence });
  const union = (key: "advice" | "suspects") => [...new Set([...lead.finding[key], ...added[key]])];
  const changed = JSON.stringify({ ...merged, evidence: lead.finding.evidence }) !== JSON.stringify(lead.finding);
  lead.finding = { ...(changed ? merged : lead.finding), advice: union("advice"), suspects: union("suspects") };
}

/** An error that the program lived through, in the log of a scene that was taken for another. */
function isBystander({ lead }: Fault, faults: Fault[]): boolean {
  const explained = ({ lead: other }: Fault) => other.rule === undefined && other.scene?.folder === lead.scene?.folder;
  return lead.rule !== undefined && lead.scene !== undefined && faults.some(explained);
}
