/** One failed compile, and how it goes into a scene. */

import { firstCauses } from "../../correlate/first-cause.js";
import { type ByteSource, memorySource } from "../../formats/bytes.js";
import { readLog } from "../../logs/read.js";
import { Scanner } from "../../logs/scan.js";
import type { FileRole } from "../../model/manifest.js";
import type { Finding } from "../../model/report.js";
import type { Run } from "../../platform/capture.js";
import { formatBytes } from "../../util/units.js";
import { compilerRules } from "../log-rules/index.js";
import { helpersOf, type Reproducer, STEM, scriptFor } from "../reproducer/reproducer.js";
import { type CompileRecord, PATHS } from "./record.js";

export interface CompileCapture {
  finding: Finding;
  record: CompileRecord;
  /** What the compiler printed when it was run again, alone. */
  output?: string;
  reproducer?: Reproducer;
  /** Each stage's IR and the compiler's dumps, by their paths in the scene. */
  dumps?: Map<string, Uint8Array | string>;
  notes: string[];
}

let scanner: Scanner | undefined;

/** What one compiler's output shows. */
export function findingIn(output: ByteSource | string): Finding | undefined {
  scanner ??= new Scanner(compilerRules);
  const source = typeof output === "string" ? memorySource(Buffer.from(output), PATHS.output) : output;
  return firstCauses(readLog(source, scanner).observations).findings[0];
}

function reproducerFiles({ command, file, text }: Reproducer): [string, string][] {
  const renamed = (word: string) => (word.startsWith(`${STEM}.`) ? word.replace(STEM, "crash") : word);
  const files = [{ name: renamed(file), text }, ...helpersOf(command)];
  return [
    ...files.map(({ name, text }): [string, string] => [`${PATHS.reproducer}/${name}`, text]),
    [PATHS.script, scriptFor(command.map(renamed))],
  ];
}

export async function saveCapture(
  run: Run,
  { finding, record, output, reproducer, dumps, notes }: CompileCapture,
): Promise<void> {
  const label = record.kernel ?? finding.compiler?.name ?? finding.category;
  const scene = run.startScene({ vendor: finding.vendor, label });
  const save = (path: string, role: FileRole, content: Uint8Array | string) => {
    const bytes = Buffer.byteLength(content);
    if (scene.bytes + bytes <= run.settings.maxSceneBytes) return scene.write({ path, role, share: "code" }, content);
    scene.note(`${path} (${formatBytes(bytes)}) did not fit the scene's size limit.`);
    return false;
  };
  scene.write({ path: PATHS.record, role: "metadata", share: "code" }, `${JSON.stringify(record, null, 1)}\n`);
  if (output) save(PATHS.output, "tool-output", output);
  // The script comes last, and only with its source.
  for (const [path, text] of reproducer ? reproducerFiles(reproducer) : []) if (!save(path, "reproducer", text)) break;
  for (const [path, content] of dumps ?? []) save(path, "ir", content);
  for (const note of notes) scene.note(note);
  await run.finishScene(scene);
}
