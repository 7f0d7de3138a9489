/** Puts what readers found and what log rules saw in one form, so that they can be ordered and merged. */

import { mergeFacts } from "../logs/merge.js";
import type { LogObservation } from "../logs/observation.js";
import { areDifferent, processKey } from "../logs/process.js";
import { compareTimes, timeIn } from "../logs/time.js";
import type { Process } from "../model/common.js";
import { isCollectiveKernel } from "../model/kernel.js";
import type { Exit } from "../model/manifest.js";
import type { Category, Finding } from "../model/report.js";
import type { Scene } from "../scene/open.js";

export interface Observation extends Omit<LogObservation, "rule"> {
  /** Absent for what a reader found. */
  rule?: string;
  /** The scene that it came from. */
  scene?: { folder: string; process: Process; created: string; exit?: Exit };
  /** The folders of later scenes with the same fault. */
  alsoIn?: Set<string>;
}

export const DEVICE_FAULTS = new Set<Category>([
  "memory-fault",
  "misaligned-address",
  "illegal-instruction",
  "device-assert",
  "trap",
  "hardware",
]);

/** A fault after which the device fails every later call of the process. */
export function isDeviceFault({ finding }: Observation): boolean {
  return DEVICE_FAULTS.has(finding.category);
}

export function ranksOf({ reporters }: Observation): number[] {
  return [...reporters.values()].flatMap(({ process }) => process.rank ?? []).sort((a, b) => a - b);
}

/** By their times, or else by their places in one file. 0 if neither tells. */
function byTime(a: Observation, b: Observation): number {
  const inOneFile = a.file !== undefined && a.file === b.file;
  return compareTimes(a.stamp, b.stamp, inOneFile) || (inOneFile ? (a.line ?? 0) - (b.line ?? 0) : 0);
}

export function cameBefore(a: Observation, b: Observation): boolean {
  return byTime(a, b) < 0;
}

/** Earliest first. Those with no time keep their places. */
export function inTimeOrder(observations: Observation[]): Observation[] {
  const timed = observations.filter(({ stamp }) => stamp.clock).sort(byTime);
  let next = 0;
  return observations.map((observation) => (observation.stamp.clock && timed[next++]) || observation);
}

export function readerObservation(finding: Finding, seenInLogs: Observation[]): Observation {
  const { process, time, category, ranks, kernel, signature } = finding;
  // A rank that waits in a collective may be waiting for one that faulted.
  const waiting = !!finding.waits || (category === "hang" && (ranks !== undefined || isCollectiveKernel(kernel?.name)));
  const logged = seenInLogs.find((observation) => observation.finding.signature === signature);
  return {
    finding,
    role: waiting && logged?.role !== "cause" ? "aftermath" : "cause",
    // A finding that names the absent rank outranks one that only shows a stuck kernel.
    precedence: ranks ? 1 : 0,
    file: logged?.file,
    line: logged?.line,
    stamp: logged?.stamp ?? timeIn(time ?? ""),
    count: 1,
    reporters: new Map(process ? [[processKey(process), { process, time }]] : []),
  };
}

/** For a line that does not name its rank, in a file whose path does. */
export function withRank(observation: Observation, rank: number | undefined): Observation {
  if (rank === undefined || observation.finding.process?.rank !== undefined) return observation;
  const process = { ...observation.finding.process, rank };
  const reporters = new Map([[processKey(process), { process, time: observation.finding.time }]]);
  return { ...observation, finding: { ...observation.finding, process }, reporters };
}

/** Adds what the manifest knows: the process, the time, the versions. */
export function inScene(observation: Observation, { folder, manifest }: Scene): Observation {
  const { created, environment } = manifest;
  const placed = { ...observation, scene: { folder, process: manifest.process, created, exit: manifest.exit } };
  if (observation.role === "detail") return placed;
  const finding: Finding = { ...observation.finding, scene: folder };
  if (environment.length > 0) finding.environment = mergeFacts(finding.environment ?? [], environment);
  const fromReader = observation.rule === undefined;
  // The log may be a whole job's, so only the fault itself is known to be this process's.
  if (
    (fromReader && !(finding.waits && finding.basis === "log")) ||
    (["cause", "symptom"].includes(observation.role) && !areDifferent(finding.process, manifest.process))
  ) {
    finding.process = { ...manifest.process, ...finding.process };
  }
  finding.time ??= created;
  const { process, time } = finding;
  const reporters =
    process && (fromReader || observation.reporters.size === 0)
      ? new Map([[processKey(process), { process, time }]])
      : observation.reporters;
  // A log's clock is in the machine's zone, and a manifest's in UTC. Between scenes, only the latter compare.
  return { ...placed, finding, reporters, stamp: fromReader ? timeIn(time) : observation.stamp };
}
