/** The faults in many scenes and logs, each input taken alone. A scene with a verdict costs only its manifest. */
import * as v from "valibot";
import type { OnProgress } from "../inputs/read.js";
import { type Entry, entriesAt } from "../inputs/walk.js";
import type { Occurrence } from "../model/group.js";
import { Manifest } from "../model/manifest.js";
import type { Finding } from "../model/report.js";
import { InputError, inputProblem, PartError } from "../util/errors.js";
import { plural } from "../util/units.js";

const MAX_PROBLEMS = 10;
const DUMP_DELAY_SECONDS = 10;
/** Checking a whole manifest takes as long as reading it. One that fails this check is opened in the usual way. */
const ManifestSummary = v.pick(Manifest, ["faultsceneFormat", "created", "vendor", "process", "verdict"]);

export interface Survey {
  occurrences: Occurrence[];
  inputs: number;
  notes: string[];
}

export async function survey(paths: string[], onProgress?: OnProgress): Promise<Survey> {
  const inputs: Occurrence[][] = [];
  const problems: string[] = [];
  for (const path of new Set(paths)) {
    for (const entry of await entriesAt(path, onProgress)) {
      try {
        const recorded = entry.kind === "scene" ? verdictOf(entry.manifest, entry.folder) : undefined;
        inputs.push(...(recorded ? [[recorded]] : await explainEach(entry, problems)));
      } catch (error) {
        problems.push(error instanceof PartError ? error.message : inputProblem(error));
      }
      onProgress?.(`read ${inputs.length} scenes and logs`);
    }
  }
  if (inputs.length === 0 && problems[0]) throw new InputError(problems[0]);
  const notes = problems.slice(0, MAX_PROBLEMS).map((problem) => `Skipped: ${problem}.`);
  if (problems.length > MAX_PROBLEMS) notes.push(`Skipped ${plural(problems.length - MAX_PROBLEMS, "more input")}.`);
  return { occurrences: withoutLoggedDumps(withoutLoggedScenes(inputs.flat())), inputs: inputs.length, notes };
}

/** A job's log repeats the fault that its scene holds. The scene says more, so it is the one that counts. */
function withoutLoggedScenes(all: Occurrence[]): Occurrence[] {
  if (!all.some(({ inLog }) => inLog)) return all;
  const keyOf = ({ process: { host, pid }, category }: Occurrence) => pid && `${host} ${pid} ${category}`;
  const inScenes = new Set(all.flatMap((one) => (!one.inLog && keyOf(one)) || []));
  return all.filter((one) => !one.inLog || !inScenes.has(keyOf(one) || ""));
}

/** CANN writes a dump just after it logs a fault. The dump names no process, so its device and time tie the two. */
function withoutLoggedDumps(all: Occurrence[]): Occurrence[] {
  const keyOf = ({ vendor, process, time = "" }: Occurrence, secondsEarlier = 0) =>
    `${vendor} ${process.device} ${Math.floor(Date.parse(time) / 1000) - secondsEarlier}`;
  const logged = new Set(all.filter(({ inLog, time }) => inLog && time).map((one) => keyOf(one)));
  const delays = Array.from({ length: DUMP_DELAY_SECONDS + 1 }, (_, seconds) => seconds);
  const isLooseDump = ({ inLog, process }: Occurrence) =>
    inLog === false && !process.pid && process.device !== undefined;
  return all.filter((one) => !isLooseDump(one) || !delays.some((delay) => logged.has(keyOf(one, delay))));
}

export function occurrenceOf(finding: Finding, path = finding.scene, fallbackTime?: string): Occurrence {
  const { signature, category, vendor, summary, kernel, time = fallbackTime } = finding;
  const { stack: _, ...process } = finding.process ?? {};
  return { signature, category, vendor, summary, kernel: kernel?.name, time, process, path };
}

function verdictOf(manifest: unknown, folder: string): Occurrence | undefined {
  const parsed = v.safeParse(ManifestSummary, manifest, { abortEarly: true });
  if (!parsed.success || !parsed.output.verdict) return undefined;
  const { verdict, vendor, created, process } = parsed.output;
  const { signature, category, summary, kernel } = verdict;
  return { signature, category, vendor, summary, kernel, time: created, process, path: folder };
}

/** One list for each scene, bundle or file that the entry holds. */
async function explainEach(entry: Entry, problems: string[]): Promise<Occurrence[][]> {
  const { openEntry, scanFiles, scanScene, classifyFiles } = await import("../inputs/read.js");
  const { explainSets } = await import("../explain/explain.js");
  const { scenes, bundles, files } = await openEntry(entry, problems);
  const { usable, binary } = await classifyFiles(files);
  problems.push(...binary.map(({ name }) => `${name} is binary data of no known kind`));
  const written = entry.kind === "file" ? entry.written?.toISOString() : undefined;
  const lists = bundles.map(({ path, bundle }) =>
    bundle.report.findings.slice(0, 1).map((first) => occurrenceOf(first, path)),
  );
  for (const scene of scenes) {
    const { findings } = await explainSets([await scanScene(scene)], { localSources: false });
    lists.push(findings.slice(0, 1).map((first) => occurrenceOf(first)));
  }
  for (const file of usable) {
    const { findings } = await explainSets([await scanFiles([file])], { localSources: false });
    lists.push(
      findings.map((finding) => ({ ...occurrenceOf(finding, file.name, written), inLog: finding.basis === "log" })),
    );
  }
  return lists;
}
