/** Tells apart the runs of a job that were appended to one file. */
import type { LogObservation } from "./observation.js";
import { compareTimes } from "./time.js";

/** The lines after which a new run begins. Only a run that had an error needs telling from the next. */
function boundariesAmong(observations: LogObservation[]): number[] {
  const boundaries: number[] = [];
  const lastEnds = new Map<string | undefined, number>();
  let errors: LogObservation[] = [];
  for (const observation of observations) {
    const { marks, line = 0, stamp, role, finding } = observation;
    if (marks === "start") {
      // The logs of one job's hosts, joined end to end, each start before the last one's errors.
      const isLater = !errors.some((error) => compareTimes(stamp, error.stamp, true) < 0);
      if (errors.length > 0 && isLater) {
        boundaries.push(line - 1);
        errors = [];
      }
    } else if (marks === "end") {
      // Each host's launcher ends once in a run.
      const earlier = lastEnds.get(finding.process?.host) ?? 0;
      if (earlier > (boundaries.at(-1) ?? 0)) boundaries.push(earlier);
      lastEnds.set(finding.process?.host, line);
    } else if (role !== "detail" && role !== "warning") errors.push(observation);
  }
  return boundaries;
}

/** Takes out the marks of a run's start and end. With several runs, says in which each observation was seen. */
export function inRuns(observations: LogObservation[]): LogObservation[] {
  const boundaries = boundariesAmong(observations);
  const seen = observations.filter(({ marks }) => !marks);
  if (boundaries.length === 0) return seen;
  const runAt = (line = 0) => 1 + boundaries.filter((boundary) => boundary < line).length;
  return seen.map((observation) => ({
    ...observation,
    runs: { first: runAt(observation.line), last: runAt(observation.last?.line), of: boundaries.length + 1 },
  }));
}
