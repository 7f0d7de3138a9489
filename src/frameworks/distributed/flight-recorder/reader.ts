/** Names the ranks that a job waits for, from its flight-recorder dumps. */

import type { Finding } from "../../../model/report.js";
import type { Explanation, Reader, ReaderInputs } from "../../../platform/reader.js";
import { InputError, noting } from "../../../util/errors.js";
import { groupBy, uniqueBy } from "../../../util/lists.js";
import { describeRanks } from "../../../util/ranks.js";
import { plural } from "../../../util/units.js";
import { isDump, RANK_IN_NAME, type RankDump, readDump } from "./dump.js";
import { findingOf } from "./finding.js";
import { Job } from "./job.js";
import { findStandstill } from "./stuck.js";

/** Up to this share of outdated dumps are taken as left over from an earlier run. More show a job that was running. */
const MAX_LEFT_OVER = 1 / 4;

export const flightRecorderReader: Reader = { recognises: isDump, explain: async (inputs) => explainDumps(inputs) };

function explainDumps({ files, logFindings }: ReaderInputs): Explanation {
  const notes: string[] = [];
  const lists = new Map<string, number[]>();
  const dumps = files.flatMap((file) => noting(notes, () => readDump(file, lists)) ?? []);
  if (dumps.length === 0) {
    if (notes[0]) throw new InputError(notes[0]);
    return { findings: [], notes };
  }
  const timedOut = logFindings.some(({ category }) => category === "hang" || category === "communication");
  const jobs = intoJobs(dumps);
  if (jobs.length > 1) {
    notes.push(`Some ranks have several dumps, so these were read as ${jobs.length} jobs, by their folders and names.`);
  }
  return { findings: jobs.flatMap((job) => explainJob(job, timedOut, notes) ?? []), notes };
}

/** The dumps of one job may lie in a folder for each host. Only a rank that comes twice shows that there are more. */
function intoJobs(dumps: RankDump[]): RankDump[][] {
  const onePerRank = (some: RankDump[]) => uniqueBy(some, ({ rank }) => rank);
  if (onePerRank(dumps).length === dumps.length) return [dumps];
  return [...groupBy(dumps, ({ file }) => file.replace(RANK_IN_NAME, "")).values()].map(onePerRank);
}

function explainJob(dumps: RankDump[], timedOut: boolean, notes: string[]): Finding | undefined {
  let job = new Job(dumps, timedOut);
  const read = `${plural(dumps.length, "flight-recorder dump")}, of ${describeRanks([...job.dumps.keys()])}`;
  const outdated = new Set(job.outdated());
  if (outdated.size > 0) {
    const wasRunning = outdated.size > MAX_LEFT_OVER * dumps.length;
    notes.push(
      `The dumps of ${describeRanks([...outdated])} end before collectives that other ranks finished, so they were written earlier. ${wasRunning ? "Only dumps of a job that stands still show who waits for whom. If it timed out, give its log too." : "They were left out."}`,
    );
    if (wasRunning) return undefined;
    job = new Job(
      dumps.filter(({ rank }) => !outdated.has(rank)),
      timedOut,
    );
  }
  const finding = findingOf(job, findStandstill(job));
  const missing = describeRanks(job.ranks.filter((rank) => !job.dumps.has(rank)));
  if (!finding) notes.push(`No call is stuck in the ${read}.${missing && ` There is none of ${missing}.`}`);
  return finding;
}
