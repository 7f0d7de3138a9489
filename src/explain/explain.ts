import { firstCauses } from "../correlate/first-cause.js";
import { inScene, readerSighting } from "../correlate/observations.js";
import type { ByteSource } from "../formats/bytes.js";
import { type ExhibitSet, gather, type OnProgress } from "../inputs/gather.js";
import { loadScanner } from "../inputs/loaded.js";
import type { Sighting } from "../logs/observation.js";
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
  const { sets, bundles, notes } = await gather(paths, options.onProgress);
  const reports = [await explainSets(sets, options), ...bundles.map(({ report }) => report)];
  return reportOf(
    reports.flatMap((report) => report.findings),
    [...reports.flatMap((report) => report.notes), ...notes],
    reports.flatMap((report) => report.tables ?? []),
  );
}

/** What the log rules find in a program's output. */
export async function findingsInLog(log: ByteSource): Promise<Finding[]> {
  return firstCauses(readLog(log, await loadScanner()).sightings).findings;
}

/** The second half of `explain`, for a caller that has gathered the inputs itself. */
export async function explainSets(sets: ExhibitSet[], options: ExplainOptions = {}): Promise<Report> {
  const accounts: Account[] = [];
  for (const set of sets.toSorted(byAge)) {
    options.onProgress?.(`explaining ${set.scene?.folder ?? "the files"}`);
    accounts.push(await accountOf(set));
  }
  const { findings, notes } = firstCauses(accounts.flatMap((account) => account.sightings));
  const [refusal] = accounts.flatMap((account) => account.refusals);
  if (refusal && findings.length === 0 && !accounts.some(({ wasRead }) => wasRead)) throw new InputError(refusal);
  for (const set of sets) notes.push(...(await complete(findings, set, options.localSources ?? true)));
  return reportOf(
    findings,
    [...accounts.flatMap((account) => [...account.refusals, ...account.notes]), ...notes],
    accounts.flatMap((account) => account.tables),
  );
}

function reportOf(findings: Finding[], notes: string[], tables: Table[]): Report {
  return { schema: REPORT_SCHEMA, findings, notes: [...new Set(notes)], ...(tables.length > 0 && { tables }) };
}

/** All that the rules and the readers make of one set of exhibits. */
interface Account {
  sightings: Sighting[];
  notes: string[];
  tables: Table[];
  /** Why a reader could read nothing. */
  refusals: string[];
  wasRead: boolean;
}

async function accountOf({ scene, readers, logs, sightings: seen, notes }: ExhibitSet): Promise<Account> {
  const wasRead = scene !== undefined || logs.length > 0;
  const account: Account = { sightings: [...seen], notes: [...notes], tables: [], refusals: [], wasRead };
  for (const { reader, exhibits } of readers) {
    try {
      const { findings, notes, tables = [], disregards } = await reader.explain(exhibits);
      account.sightings = account.sightings.filter(({ rule, finding }) => !rule || !disregards?.(finding));
      account.sightings.push(...findings.map((finding) => readerSighting(finding, seen)));
      account.notes.push(...notes);
      account.tables.push(...tables);
      account.wasRead ||= exhibits.files.length > 0;
    } catch (error) {
      account.refusals.push(inputProblem(error));
    }
  }
  return scene ? { ...account, sightings: account.sightings.map((sighting) => inScene(sighting, scene)) } : account;
}

/** Scenes oldest first, then loose files. */
function byAge({ scene: a }: ExhibitSet, { scene: b }: ExhibitSet): number {
  return a && b ? a.manifest.created.localeCompare(b.manifest.created) : Number(!a) - Number(!b);
}

/** Adds source lines and the buffers' summaries to the findings that came from this set. Returns notes. */
async function complete(all: Finding[], { scene, recorded }: ExhibitSet, localSources: boolean): Promise<string[]> {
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
