import { firstCauses } from "../correlate/first-cause.js";
import { inScene, readerObservation } from "../correlate/observations.js";
import type { ByteSource } from "../formats/bytes.js";
import { loadScanner } from "../inputs/loaded.js";
import { type InputSet, type OnProgress, readInputs } from "../inputs/read.js";
import { readLog } from "../logs/read.js";
import { RECORDING_ADVICE } from "../model/advice.js";
import type { Table } from "../model/common.js";
import type { Exit } from "../model/manifest.js";
import { type Ending, type Finding, REPORT_SCHEMA, type Report } from "../model/report.js";
import { checkList, InputError, PartError } from "../util/errors.js";
import { worded } from "../wording/causes.js";
import { addSources } from "./sources.js";

export interface ExplainOptions {
  /** Whether source lines may be read from this machine's disk when the scene lacks them. Default true. */
  localSources?: boolean;
  /** Told now and then what is being read. */
  onProgress?: OnProgress;
}

/** Explains scenes, cores, dumps, logs, and folders and archives of them. The path `-` is standard input. */
export async function explain(paths: string[], options: ExplainOptions = {}): Promise<Report> {
  checkList(paths, "the paths");
  const { sets, bundles, notes } = await readInputs(paths, options.onProgress);
  const reports = [await explainSets(sets, options), ...bundles.map(({ bundle }) => bundle.report)];
  return reportOf(
    reports.flatMap((report) => report.findings),
    [...reports.flatMap((report) => report.notes), ...notes],
    reports.flatMap((report) => report.tables ?? []),
    reports.find((report) => report.ending)?.ending,
  );
}

/** What the log rules find in a program's output. */
export async function findingsInLog(log: ByteSource, exit?: Exit): Promise<Finding[]> {
  const { observations, failures } = readLog(log, await loadScanner());
  const { findings } = firstCauses(observations, exit);
  if (findings.length === 0 && failures[0]) throw failures[0];
  return findings.map(worded);
}

/** The second half of `explain`, for a caller that has read the inputs itself. */
export async function explainSets(sets: InputSet[], options: ExplainOptions = {}): Promise<Report> {
  const all: Results = { observations: [], notes: [], tables: [], refusals: [], failures: [], wasRead: false };
  for (const set of sets.toSorted(byAge)) {
    options.onProgress?.(`explaining ${set.scene?.folder ?? "the files"}`);
    await runReaders(set, all);
  }
  await joinScenes(sets, all);
  const { findings, ending, notes } = firstCauses(all.observations);
  // "No fault found" would be a wrong answer when the part that might have found one has failed.
  if (findings.length === 0 && all.failures[0]) throw all.failures[0];
  if (findings.length === 0 && all.refusals[0] && !all.wasRead) throw new InputError(all.refusals[0]);
  for (const set of sets) {
    await addContext(findings, set, options.localSources ?? true).then(
      (added) => notes.push(...added),
      (error) => all.failures.push(new PartError("the reading of sources and buffers", error)),
    );
  }
  const failures = all.failures.map(({ message }) => `This report may be incomplete: ${message}`);
  return reportOf(findings.map(worded), [...failures, ...all.notes, ...notes], all.tables, ending);
}

function reportOf(findings: Finding[], notes: string[], tables: Table[], ending: Ending | undefined): Report {
  return {
    schema: REPORT_SCHEMA,
    findings,
    ...(ending && findings.length === 0 && { ending }),
    notes: [...new Set(notes)],
    ...(tables.length > 0 && { tables }),
  };
}

/** What the rules and the readers have made of the inputs so far. */
interface Results extends Pick<InputSet, "observations" | "notes" | "failures"> {
  tables: Table[];
  /** Why a reader could read nothing. These are among the notes too. */
  refusals: string[];
  wasRead: boolean;
}

async function runReaders(set: InputSet, all: Results): Promise<void> {
  const { scene } = set;
  let observations = [...set.observations];
  const [notes, refusals]: [string[], string[]] = [[...set.notes], []];
  all.failures.push(...set.failures);
  all.wasRead ||= scene !== undefined || set.logs.length > 0;
  for (const { reader, inputs } of set.readers) {
    try {
      const { findings, notes: added, tables = [], ignores } = await reader.explain(inputs);
      observations = observations.filter(({ rule, finding }) => !rule || !ignores?.(finding));
      observations.push(...findings.map((finding) => readerObservation(finding, set.observations)));
      notes.push(...added);
      all.tables.push(...tables);
      all.wasRead ||= inputs.files.length > 0;
    } catch (error) {
      if (error instanceof InputError) refusals.push(error.message);
      else all.failures.push(new PartError(reader.name, error));
    }
  }
  all.refusals.push(...refusals);
  all.notes.push(...refusals, ...notes);
  for (const observation of observations) all.observations.push(scene ? inScene(observation, scene) : observation);
}

/** What several scenes show only together, such as the hosts of a stuck job. */
async function joinScenes(sets: InputSet[], all: Results): Promise<void> {
  for (const { reader } of sets[0]?.readers ?? []) {
    const inputs = sets.flatMap(({ readers }) => readers.filter((one) => one.reader === reader && one.inputs.files[0]));
    if (!reader.join || inputs.length === 0) continue;
    try {
      const { findings, notes } = await reader.join(inputs.map((one) => one.inputs));
      for (const finding of findings) {
        const { scene } = sets.find((set) => set.scene?.folder === finding.scene) ?? {};
        const observation = readerObservation(finding, []);
        all.observations.push(scene ? inScene(observation, scene) : observation);
      }
      all.notes.push(...notes);
    } catch (error) {
      all.failures.push(error instanceof InputError ? error : new PartError(reader.name, error));
    }
  }
}

/** Scenes oldest first, then loose files. */
function byAge({ scene: a }: InputSet, { scene: b }: InputSet): number {
  return a && b ? a.manifest.created.localeCompare(b.manifest.created) : Number(!a) - Number(!b);
}

/** Adds Triton's launches, source lines and the buffers' summaries to the findings that came from this set. Returns notes. */
async function addContext(all: Finding[], { scene, recorded }: InputSet, localSources: boolean): Promise<string[]> {
  const findings = all.filter((finding) => finding.scene === scene?.folder);
  const notes = scene?.files.some(({ role }) => role === "triton-record")
    ? (await import("../frameworks/triton/record/join.js")).addRecordedLaunches(findings, scene)
    : [];
  for (const finding of findings) {
    // A log rule's advice to record a scene is of no use to someone who has the dump.
    if (scene && finding.basis !== "log") {
      finding.advice = finding.advice.filter((text) => !Object.values(RECORDING_ADVICE).includes(text));
    }
    if (scene && finding.arguments) (await import("../execution/saved-buffers.js")).addSummaries(finding, scene);
  }
  return [...notes, ...addSources(findings, { scene, recorded, localSources })];
}
