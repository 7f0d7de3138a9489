/** Puts what ROCm and SCALE left after a fault into a scene. */

import { statSync } from "node:fs";
import { join, resolve } from "node:path";
import { fileSource } from "../../../formats/bytes.js";
import { linesOf } from "../../../formats/text/lines.js";
import { listFolder } from "../../../host/files.js";
import { logLinesOf } from "../../../logs/prefix.js";
import type { FileRole } from "../../../model/manifest.js";
import type { Ending, Run } from "../../../platform/capture.js";
import type { SceneWriter } from "../../../scene/writer.js";
import { formatBytes } from "../../../util/units.js";
import { readStops, type Stop, withoutRepeats } from "../dump/waves.js";
import { kernelNamed } from "../log-rules/memory-faults.js";
import { whyNoWaves } from "./agent.js";
import type { Arming } from "./arming.js";
import { FILES } from "./files.js";

const sizeOf = (path: string): number => statSync(path, { throwIfNoEntry: false })?.size ?? 0;

/** Every process opens its file as it starts, so only one with content shows a fault. */
function written(folder: string, prefix: string): string[] {
  return listFolder(folder).filter((name) => name.startsWith(prefix) && sizeOf(join(folder, name)) > 0);
}

function endsInError(path: string): boolean {
  const source = fileSource(path);
  const length = Math.min(source.size, 4096);
  return source.read(source.size - length, length).includes("rocm-debug-agent: error: ");
}

/** The agent saves every code object that is loaded, named after its URI. Only those with a stopped wave are kept. */
function saveCodeObjects(scene: SceneWriter, folder: string, stops: Stop[], budget: number): void {
  const wanted = stops.flatMap(({ wave }) => wave.codeObject?.uri.replace(/[:/#?&=]/g, "_") ?? []);
  const names = listFolder(folder).filter((name) => wanted.some((ending) => name.endsWith(ending)));
  for (const [index, name] of names.entries()) {
    const path = join(folder, name);
    if (scene.bytes + sizeOf(path) > budget)
      scene.note(`A code object of ${formatBytes(sizeOf(path))} was over the scene's size limit.`);
    else scene.move({ path: `amd/code-object-${index}.co`, role: "code-object", share: "code" }, path);
  }
}

/** A dump of every wave can reach 200 MB. Each process gets an equal part of half the budget. */
function saveWaves(scene: SceneWriter, folder: string, names: string[], budget: number): void {
  const limit = budget / 2 / names.length;
  for (const name of names) {
    const [path, file] = [join(folder, name), { path: `amd/${name}`, role: "log", share: "data" } as const];
    if (sizeOf(path) <= limit) {
      scene.move(file, path);
      continue;
    }
    const { text, isCut } = withoutRepeats(linesOf(fileSource(path)), limit);
    scene.write(file, text);
    const kept = isCut ? "only its first waves were kept" : "only the first wave at each place has its registers";
    scene.note(`A wave dump of ${formatBytes(sizeOf(path))} did not fit the scene's size limit, so ${kept}.`);
  }
}

/** Older runtimes ignore HSA_COREDUMP_PATTERN, and say where they wrote. That file is the user's, and stays. */
function saveAnnouncedCore(scene: SceneWriter, run: Run): void {
  for (const { text } of linesOf(run.output())) {
    const name = /GPU core dump created: (gpucore\.\d+)\s*$/.exec(text)?.[1];
    const path = resolve(run.cwd, name ?? ".");
    if (!name || sizeOf(path) === 0) continue;
    if (scene.bytes + sizeOf(path) > run.settings.maxSceneBytes)
      scene.note(`The GPU core ${name} is over the scene's size limit, and was left where it is.`);
    else scene.copy({ path: `amd/${name}`, role: "core", share: "data" }, path);
  }
}

export async function saveFault(
  run: Run,
  { exit, logFindings }: Ending,
  arming: Arming,
  folder: string,
): Promise<void> {
  const [waves, cores, dumps] = [
    written(folder, FILES.waves),
    written(folder, FILES.core),
    written(folder, FILES.scaleDump),
  ];
  const stops = waves.flatMap((name) => readStops(logLinesOf(fileSource(join(folder, name)))));
  const [first] = logFindings;
  const ofDevice = first?.vendor === "amd" && !/^(?:missing-api|compile)/.test(first.category);
  const agentAborted = waves.some((name) => endsInError(join(folder, name)));
  if (stops.length + cores.length + dumps.length === 0 && !((ofDevice || agentAborted) && exit.code !== 0)) return;

  const printed = stops[0]?.wave.entry ?? stops[0]?.wave.function;
  const label = printed ? kernelNamed(printed).name : (first?.kernel?.name ?? first?.category ?? "gpu-fault");
  const scene = run.startScene({ vendor: "amd", label, process: first?.process });
  scene.update({ environment: [...scene.manifest.environment, ...arming.facts] });
  for (const note of arming.notes) scene.note(note);
  const take = (names: string[], role: FileRole, share: "code" | "data") => {
    for (const name of names) scene.move({ path: `amd/${name}`, role, share }, join(folder, name));
  };
  saveWaves(scene, folder, waves, run.settings.maxSceneBytes);
  if (arming.env.FAULTSCENE_ROCM_AGENT && stops.length === 0) for (const note of whyNoWaves(folder)) scene.note(note);
  take(dumps, "dump", "code");
  // Whatever its size: without us the user would have had it.
  take(cores, "core", "data");
  saveCodeObjects(scene, join(folder, FILES.codeObjects), stops, run.settings.maxSceneBytes);
  saveAnnouncedCore(scene, run);
  if (dumps.length > 0) {
    scene.note(
      "SCALE's dump of the kernel's machine code is in the scene. Its format is not published, so only SCALE's makers can read it.",
    );
  }
  await run.finishScene(scene);
}
