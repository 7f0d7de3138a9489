import { firstCauses } from "../correlate/first-cause.js";
import { inScene, type Observation, readerObservation } from "../correlate/observations.js";
import type { ByteSource } from "../formats/bytes.js";
import { loadScanner } from "../inputs/loaded.js";
import { type InputSet, type OnProgress, readInputs } from "../inputs/read.js";
import { readLog } from "../logs/read.js";
import type { Table } from "../model/common.js";
import { type Finding, REPORT_SCHEMA, type Report } from "../model/report.js";
import { checkList, InputError, inputProblem } from "../util/errors.js";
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
  const reports = [await explainSets(sets, options), ...bundles.map(({ report }) => report)];
  return reportOf(
    reports.flatMap((report) => report.findings),
    [...reports.flatMap((report) => report.notes), ...notes],
    reports.flatMap((report) => report.tables ?? []),
  );
}

/** What the log rules find in a program's output. */
export async function findingsInLog(log: ByteSource): Promise<Finding[]> {
  return firstCauses(readLog(log, await loadScanner()).observations).findings;
}

/** The second half of `explain`, for a caller that has read the inputs itself. */
export async function explainSets(sets: InputSet[], options: ExplainOptions = {}): Promise<Report> {
  const results: SetResult[] = [];
  for (const set of sets.toSorted(byAge)) {
    options.onProgress?.(`explaining ${set.scene?.folder ?? "the files"}`);
    results.push(await runReaders(set));
  }
  const { findings, notes } = firstCauses(results.flatMap((result) => result.observations));
  const [refusal] = results.flatMap((result) => result.refusals);
  if (refusal && findings.length === 0 && !results.some(({ wasRead }) => wasRead)) throw new InputError(refusal);
  for (const set of sets) notes.push(...(await addContext(findings, set, options.localSources ?? true)));
  return reportOf(
    findings,
    [...results.flatMap((result) => [...result.refusals, ...result.notes]), ...notes],
    results.flatMap((result) => result.tables),
  );
}

function reportOf(findings: Finding[], notes: string[], tables: Table[]): Report {
  return { schema: REPORT_SCHEMA, findings, notes: [...new Set(notes)], ...(tables.length > 0 && { tables }) };
}

/** All that the rules and the readers make of one set of inputs. */
interface SetResult {
  observations: Observation[];
  notes: string[];
  tables: Table[];
  /** Why a reader could read nothing. */
  refusals: string[];
  wasRead: boolean;
}

async function runReaders({ scene, readers, logs, observations: seen, notes }: InputSet): Promise<SetResult> {
  const wasRead = scene !== undefined || logs.length > 0;
  const result: SetResult = { observations: [...seen], notes: [...notes], tables: [], refusals: [], wasRead };
  for (const { reader, inputs } of readers) {
    try {
      const { findings, notes, tables = [], ignores } = await reader.explain(inputs);
      result.observations = result.observations.filter(({ rule, finding }) => !rule || !ignores?.(finding));
      result.observations.push(...findings.map((finding) => readerObservation(finding, seen)));
      result.notes.push(...notes);
      result.tables.push(...tables);
      result.wasRead ||= inputs.files.length > 0;
    } catch (error) {
      result.refusals.push(inputProblem(error));
    }
  }
  return scene
    ? { ...result, observations: result.observations.map((observation) => inScene(observation, scene)) }
    : result;
}

/** Scenes oldest first, then loose files. */
function byAge({ scene: a }: InputSet, { scene: b }: InputSet): number {
  return a && b ? a.manifest.created.localeCompare(b.manifest.created) : Number(!a) - Number(!b);
}

/** Adds source lines and the buffers' summaries to the findings that came from this set. Returns notes. */
async function addContext(all: Finding[], { scene, recorded }: InputSet, localSources: boolean): Promise<string[]> {
  const findings = all.filter((finding) => finding.scene === scene?.folder);
  for (const finding of findings) {
    // A log rule's advice to record a scene is of no use to someone who has the dump.
    if (scene && finding.basis !== "log") {
      finding.advice = finding.advice.filter((text) => !text.includes("`faultscene run -- "));
    }
    if (scene && finding.arguments) (await import("../execution/saved-buffers.js")).addSummaries(finding, scene);
  }
  return addSources(findings, { scene, recorded, localSources });
}
