/** Opens paths, runs the log rules, and gives each reader its files. Content decides a file's kind, never its name. */
import { firstCauses } from "../correlate/first-cause.js";
import { type Observation, withRank } from "../correlate/observations.js";
import { ranksInPaths } from "../frameworks/distributed/identity.js";
import { readLog } from "../logs/read.js";
import type { InputFile, ReaderInputs } from "../platform/reader.js";
import { openScene, type Scene } from "../scene/open.js";
import { InputError, inputProblem, PartError } from "../util/errors.js";
import { plural } from "../util/units.js";
import { loadReaders, loadScanner, type NamedReader } from "./loaded.js";
import { inputFile, isLog, noInputs, type OpenedInputs, openingProblem, unpack } from "./unpack.js";
import { type Entry, entriesAt } from "./walk.js";

/**
 * Files of these roles may quote an error message or look like an archive, so they are neither scanned nor unpacked.
 * The inventory is what tools told us, not the program: `rocminfo` complains on every machine with no AMD GPU.
 */
const NEVER_LOGS = new Set([
  "buffer",
  "source",
  "reproducer",
  "ir",
  "triton-record",
  "inventory",
  "history",
  "earlier-code",
  "probe",
  "python",
  "replay",
]);

export type OnProgress = (text: string) => void;

/** One scene, or loose files that are explained together. */
export interface InputSet {
  scene?: Scene;
  readers: { reader: NamedReader; inputs: ReaderInputs }[];
  logs: InputFile[];
  /** What the log rules saw. */
  observations: Observation[];
  /** When the oldest loose file was written. */
  recorded?: Date;
  notes: string[];
  failures: Error[];
}

export interface Inputs {
  /** Each scene, then all loose files. */
  sets: InputSet[];
  /** They carry their own reports, and are not read again. */
  bundles: OpenedInputs["bundles"];
  /** What was skipped, and why. */
  notes: string[];
}

/** Throws `InputError` if a path is not there, or if something could not be read and nothing else could. */
export async function readInputs(paths: string[], onProgress?: OnProgress): Promise<Inputs> {
  const problems: string[] = [];
  const opened = noInputs();
  const { scenes, bundles, files, notes } = opened;
  let recorded: Date | undefined;
  let count = 0;
  for (const path of new Set(paths)) {
    const earlier = count;
    for (const entry of await entriesAt(path, onProgress)) {
      onProgress?.(`opening ${path}: ${plural(count, "file")}`);
      count++;
      await openEntry(entry, problems, opened);
      const written = entry.kind === "file" ? entry.written : undefined;
      if (written && (!recorded || written < recorded)) recorded = written;
    }
    if (count === earlier) notes.push(`${path} is an empty folder.`);
  }
  const { usable, binary, empty } = await classifyFiles(files);
  if (binary.length > 0)
    problems.push(`${namesOf(binary)} binary data of no known kind: not a log, core, dump or archive`);
  if (scenes.length + bundles.length + usable.length === 0 && problems.length > 0) {
    throw new InputError([...new Set(problems)].slice(0, 5).join("; "));
  }
  if (empty.length > 0 && usable.length === 0) notes.push(`${namesOf(empty)} empty.`);
  const sets: InputSet[] = [];
  for (const scene of scenes) sets.push(await scanScene(scene, onProgress));
  if (usable.length > 0) sets.push({ ...(await scanFiles(usable, undefined, onProgress)), recorded });
  return { sets, bundles, notes: [...problems.map((problem) => `Skipped: ${problem}.`), ...notes] };
}

/** Adds what the entry holds to `opened`, and what cannot be opened to `problems`. */
export async function openEntry(entry: Entry, problems: string[], opened = noInputs()): Promise<OpenedInputs> {
  try {
    if (entry.kind === "scene") opened.scenes.push(openScene(entry.folder));
    else if (entry.kind === "bundle") opened.bundles.push(entry);
    else if (entry.kind === "file") await unpack(entry.source, await recogniser(), opened, problems);
    else problems.push(entry.problem);
  } catch (error) {
    problems.push(entry.kind === "file" ? openingProblem(entry.source.name, error) : inputProblem(error));
  }
  return opened;
}

function recognises(reader: NamedReader, file: InputFile, failures: Error[]): boolean {
  try {
    return reader.recognises(file);
  } catch (error) {
    failures.push(new PartError(`${reader.name}, on ${file.name},`, error));
    return false;
  }
}

async function recogniser(): Promise<(file: InputFile, failures?: Error[]) => boolean> {
  const readers = await loadReaders();
  return (file, failures = []) => readers.some((reader) => recognises(reader, file, failures));
}

export async function classifyFiles(files: InputFile[]): Promise<Record<"usable" | "binary" | "empty", InputFile[]>> {
  const isRecognised = await recogniser();
  const sorted = { usable: [] as InputFile[], binary: [] as InputFile[], empty: [] as InputFile[] };
  for (const file of files) {
    // `scanFiles` reports a reader's failure, so it must get the file.
    const failures: Error[] = [];
    const isUsable = isLog(file) || isRecognised(file, failures) || failures.length > 0;
    sorted[file.source.size === 0 ? "empty" : isUsable ? "usable" : "binary"].push(file);
  }
  return sorted;
}

function namesOf([first, ...rest]: InputFile[]): string {
  return rest.length === 0 ? `${first?.name} is` : `${first?.name} and ${plural(rest.length, "other file")} are`;
}

export async function scanScene(scene: Scene, onProgress?: OnProgress): Promise<InputSet> {
  const opened = noInputs();
  for (const { role, source } of scene.files) {
    if (NEVER_LOGS.has(role)) opened.files.push(inputFile(source));
    else await openEntry({ kind: "file", source }, opened.notes, opened);
  }
  const set = await scanFiles(opened.files, scene, onProgress);
  return { ...set, notes: [...scene.notes, ...opened.notes, ...set.notes] };
}

export async function scanFiles(files: InputFile[], scene?: Scene, onProgress?: OnProgress): Promise<InputSet> {
  const failures: Error[] = [];
  const filesOf = (reader: NamedReader) => files.filter((file) => recognises(reader, file, failures));
  const shares = (await loadReaders()).map((reader) => ({ reader, files: filesOf(reader) }));
  const recognised = new Set(shares.flatMap((share) => share.files));
  const unscanned = new Set(scene?.files.filter(({ role }) => NEVER_LOGS.has(role)).map(({ path }) => path));
  const logs = files.filter((file) => !recognised.has(file) && !unscanned.has(file.name) && isLog(file));
  const scanner = logs.length > 0 ? await loadScanner() : undefined;
  const readings = scanner ? logs.map(({ source }) => readLog(source, scanner, onProgress)) : [];
  const ranks = ranksInPaths(logs.map(({ source }) => source.name));
  const observations = readings.flatMap((reading) =>
    reading.observations.map((one) => withRank(one, ranks.get(one.file ?? ""))),
  );
  const logFindings = firstCauses(observations).findings;
  return {
    scene,
    readers: shares.map(({ reader, files }) => ({ reader, inputs: { scene, files, logs, logFindings } })),
    logs,
    observations,
    notes: readings.flatMap((reading) => reading.notes),
    failures: [...failures, ...readings.flatMap((reading) => reading.failures)],
  };
}
