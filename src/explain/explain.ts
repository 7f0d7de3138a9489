import { existsSync, readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { type ByteSource, fileSource, headOf } from "../formats/bytes.js";
import { MANIFEST_NAME } from "../model/manifest.js";
import { type Finding, REPORT_SCHEMA, type Report } from "../model/report.js";
import type { InputFile } from "../platform/reader.js";
import { openScene, type Scene } from "../scene/open.js";
import { platforms } from "./platforms.js";

export interface ExplainOptions {
  /** Whether source lines may be read from this machine's disk when the scene lacks them. Default true. */
  localSources?: boolean;
}

function inputFile(source: ByteSource): InputFile {
  return { name: source.name, source, head: headOf(source, 4096) };
}

function gather(path: string, scenes: Scene[], loose: InputFile[]): void {
  if (existsSync(join(path, MANIFEST_NAME))) scenes.push(openScene(path));
  else if (statSync(path, { throwIfNoEntry: false })?.isDirectory()) {
    for (const name of readdirSync(path).sort()) gather(join(path, name), scenes, loose);
  } else loose.push(inputFile(fileSource(path)));
}

/** Explains scenes, cores, dumps, logs and folders of them. */
export async function explain(paths: string[], _options: ExplainOptions = {}): Promise<Report> {
  const scenes: Scene[] = [];
  const loose: InputFile[] = [];
  for (const path of paths) gather(path, scenes, loose);
  const readers = await Promise.all(platforms.flatMap((platform) => platform.reader?.() ?? []));
  const report: Report = { schema: REPORT_SCHEMA, findings: [], notes: [] };
  const groups = scenes.map((scene) => ({ scene, all: scene.files.map((file) => inputFile(file.source)) }));
  for (const { scene, all } of [...groups, { scene: undefined, all: loose }]) {
    const logs = all.filter((file) => !file.head.includes(0) && !readers.some((reader) => reader.recognises(file)));
    for (const reader of readers) {
      const files = all.filter((file) => reader.recognises(file));
      const { findings, notes } = await reader.explain({ scene, files, logs, logFindings: [] });
      report.findings.push(...findings);
      report.notes.push(...notes);
    }
  }
  return report;
}

/** What the log rules find in a program's output. */
export async function findingsInLog(_log: ByteSource): Promise<Finding[]> {
  return [];
}
