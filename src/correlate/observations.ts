/** Puts what readers found and what log rules saw in one form, so that they can be ordered and merged. */
import { mergeFacts } from "../logs/merge.js";
import { isCollectiveKernel, type Observation } from "../logs/observation.js";
import { areDifferent, processKey } from "../logs/process.js";
import { timeIn } from "../logs/time.js";
import type { Finding } from "../model/report.js";
import type { Scene } from "../scene/open.js";

export function readerObservation(finding: Finding, seenInLogs: Observation[]): Observation {
  const { process, time, category, ranks, kernel, signature } = finding;
  // A rank that waits in a collective may be waiting for one that faulted.
  const waiting = category === "hang" && (ranks !== undefined || isCollectiveKernel(kernel?.name));
  const twin = seenInLogs.find((observation) => observation.finding.signature === signature);
  return {
    finding,
    role: waiting && twin?.role !== "cause" ? "aftermath" : "cause",
    // What names the absent rank says more than a stuck kernel does.
    precedence: ranks ? 1 : 0,
    file: twin?.file,
    line: twin?.line,
    clock: twin ? twin.clock : timeIn(time ?? "").clock,
    count: 1,
    reporters: new Map(process ? [[processKey(process), { process, time }]] : []),
  };
}

/** For a line that does not name its rank, in a file whose path does. */
export function ofRank(observation: Observation, rank: number | undefined): Observation {
  if (rank === undefined || observation.finding.process?.rank !== undefined) return observation;
  const process = { ...observation.finding.process, rank };
  const reporters = new Map([[processKey(process), { process, time: observation.finding.time }]]);
  return { ...observation, finding: { ...observation.finding, process }, reporters };
}

/** Adds what the manifest knows: the process, the time, the versions. */
export function inScene(observation: Observation, { folder, manifest }: Scene): Observation {
  const { created, environment } = manifest;
  const placed = { ...observation, scene: { folder, process: manifest.process, created } };
  if (observation.role === "detail") return placed;
  const finding: Finding = { ...observation.finding, scene: folder };
  if (environment.length > 0) finding.environment = mergeFacts(finding.environment ?? [], environment);
  const fromReader = observation.rule === undefined;
  // The log may be a whole job's, so only the fault itself is known to be this process's.
  if (
    fromReader ||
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
  return { ...placed, finding, reporters, clock: fromReader ? timeIn(time).clock : observation.clock };
}
