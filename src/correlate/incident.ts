/** A first cause with all that followed it, and the finding that reports them. */

import { mergeFacts } from "../logs/merge.js";
import { type Cause, suspected } from "../model/cause.js";
import { factsOf } from "../model/facts.js";
import { withCauses } from "../model/finding.js";
import type { RankEvent } from "../model/job.js";
import type { Consequence, Finding } from "../model/report.js";
import { inTimeOrder, type Observation, ranksOf } from "./observations.js";

const MAX_CONSEQUENCES = 12;

export interface Incident {
  /** The first cause. */
  lead: Observation;
  consequences: Observation[];
  /** An ordinary error of another process, which may be why the lead was left waiting. */
  earlier?: Observation;
}

export function findingOf(incident: Incident): Finding {
  const { lead } = incident;
  const finding = { ...withRepeats(lead) };
  const ranks = rankEvents(incident);
  if (ranks.length > 1) finding.ranks = ranks;
  const { waits } = [lead, ...incident.consequences].find((one) => one.finding.waits)?.finding ?? {};
  if (waits) finding.waits = waits;
  const faulted = ranks.filter(({ state }) => state === "faulted");
  // The device's own message seldom names a rank; the error that the host then got does.
  if (finding.process?.rank === undefined && faulted.length === 1) {
    finding.process = { ...finding.process, rank: faulted[0]?.rank };
  }
  const devices = new Set([...lead.reporters.values()].flatMap(({ process }) => process.deviceId ?? []));
  if (devices.size > 1) finding.facts = mergeFacts(finding.facts ?? [], factsOf({ devices: [...devices].join(", ") }));
  const { runs } = lead;
  const run = runs && `${runs.first}${runs.last > runs.first ? ` to ${runs.last}` : ""} of ${runs.of} in this log`;
  if (run) finding.facts = mergeFacts(finding.facts ?? [], factsOf({ run }));
  const isSet = (text: string) => finding.environment?.some(({ label }) => text.startsWith(`Run with ${label}=`));
  finding.advice = finding.advice.filter((text) => !isSet(text));
  finding.consequences = [...finding.consequences, ...consequencesOf(incident)];
  return withCauses(finding, suspectsOf(incident, ranks));
}

export function withRepeats({ finding, count, rule }: Observation): Finding {
  const [first, ...rest] = finding.evidence;
  if (!first || count < 2 || rule === undefined) return finding;
  return { ...finding, evidence: [{ ...first, repeats: Math.max(count, first.repeats ?? 0) }, ...rest] };
}

function consequencesOf({ lead, consequences }: Incident): Consequence[] {
  const known = new Set(lead.finding.consequences.map(({ summary }) => summary));
  const bySummary = new Map<string, Consequence>();
  for (const observation of inTimeOrder(consequences)) {
    const { summary, category, evidence } = observation.finding;
    const old = bySummary.get(summary);
    const ranks = [...new Set([...(old?.ranks ?? []), ...ranksOf(observation)])].sort((a, b) => a - b);
    const count = Math.max(old?.count ?? 0, observation.count, ranks.length);
    bySummary.set(summary, {
      ...(observation.role !== "noise" && observation.failure?.isOwned !== false && { category }),
      summary,
      ...(ranks.length > 0 && { ranks }),
      ...(count > 1 && { count }),
      evidence: old?.evidence ?? evidence.slice(0, 1),
    });
  }
  return [...bySummary.values()].filter(({ summary }) => !known.has(summary)).slice(0, MAX_CONSEQUENCES);
}

/** What each rank did: its first observation, taking the cause before the consequences. */
function rankEvents({ lead, consequences }: Incident): RankEvent[] {
  const events = new Map<number | undefined, RankEvent>();
  const add = (event: RankEvent) => events.has(event.rank) || events.set(event.rank, event);
  lead.finding.ranks?.forEach(add);
  for (const observation of [lead, ...consequences]) {
    for (const { process, time } of observation.reporters.values()) {
      const { rank, host } = process;
      const state = stateOf(observation, lead);
      if (rank !== undefined) {
        add({ rank, ...(host && { host }), ...(time && { time }), state, text: observation.finding.summary });
      }
    }
  }
  return [...events.values()];
}

function stateOf(observation: Observation, lead: Observation): RankEvent["state"] {
  const { role, rankState, finding } = observation;
  if (rankState) return rankState;
  if (role === "aftermath") return finding.category === "hang" ? "waiting" : "failed";
  const ownFault = observation === lead || (role === "symptom" && finding.category === lead.finding.category);
  return ownFault ? "faulted" : "failed";
}

function suspectsOf({ lead, earlier }: Incident, ranks: RankEvent[]): Cause[] {
  if (earlier) {
    const [{ summary: text, process }, place] = [earlier.finding, `${earlier.file}:${earlier.line}`];
    return suspected({ kind: "earlier-error", ranks: process?.rank === undefined ? [] : [process.rank], text, place });
  }
  const waiting = new Set(ranks.filter(({ state }) => state === "waiting").map(({ rank }) => rank ?? 0));
  if (lead.role !== "aftermath" || lead.finding.ranks || waiting.size === 0) return [];
  const highest = ranks.reduce((most, { rank = 0 }) => Math.max(most, rank), 0);
  // With most ranks missing, this is one host's log or an excerpt, so a missing rank proves nothing.
  if (highest >= 2 * waiting.size) return [];
  const silent = Array.from({ length: highest + 1 }, (_, rank) => rank).filter((rank) => !waiting.has(rank));
  return suspected(silent.length > 0 && { kind: "rank-without-timeout", ranks: silent });
}
