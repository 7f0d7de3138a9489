/** Once the program has ended, puts what CANN wrote into one scene. */
import { existsSync } from "node:fs";
import { dirname, resolve, sep } from "node:path";
import { fileSource } from "../../../formats/bytes.js";
import { linesOf } from "../../../formats/text/lines.js";
import type { Fact } from "../../../model/common.js";
import type { NewFile } from "../../../model/manifest.js";
import type { Ending, Run } from "../../../platform/capture.js";
import type { SceneWriter } from "../../../scene/writer.js";
import { formatBytes } from "../../../util/units.js";
import type { AiCoreFault } from "../dump/fault.js";
import { faultsInLogs } from "../dump/plog/read.js";
import { kernelOf } from "../explain/kernel-name.js";
import { type CannFile, dumpFiles, dumpRootsIn, isKernelFile, newPlogs, type Plog } from "./find-files.js";
import type { DumpPlan } from "./plan.js";

const isCoreFile = ({ path }: CannFile) => path.endsWith(".core");
const sourcesOf = (plogs: Plog[]) => plogs.map(({ path }) => fileSource(path));

/** Every job of a user logs to one folder. Ours are those whose pid is in the output, or whose dump is in our folder. */
function plogsOfRun(run: Run, plan: DumpPlan, ownFolder: string, failed: boolean): Plog[] {
  const plogs = plan.logRoot ? newPlogs(plan.logRoot, run.started) : [];
  if (plogs.length === 0) return [];
  const dumpers = faultsInLogs(sourcesOf(plogs)).filter(({ dumpPath }) => dumpPath?.startsWith(ownFolder + sep));
  const pids = new Set(dumpers.map(({ process }) => process.pid));
  for (const { text } of linesOf(run.output())) {
    for (const [, pid] of text.matchAll(/\b(?:PID: ?|pid[=:] ?)(\d+)/g)) pids.add(Number(pid));
  }
  const named = plogs.filter(({ pid }) => pids.has(pid));
  return named.length > 0 || !failed ? named : plogs.filter(({ pid }) => !existsSync(`/proc/${pid}`));
}

function sceneFile(file: CannFile): NewFile {
  const path = `ascend/${file.name}`;
  if (!isKernelFile(file)) return { path, role: isCoreFile(file) ? "core" : "dump", share: "data" };
  return file.path.endsWith(".o")
    ? { path, role: "object", share: "code" }
    : { path, role: "metadata", share: "symbols" };
}

/** Moves the files that are ours, and copies the user's as far as the budget goes. Returns whether none of ours is left. */
function addDumps(scene: SceneWriter, files: CannFile[], ownFolder: string, budget: number): boolean {
  let emptied = true;
  for (const file of files.toSorted((a, b) => a.bytes - b.bytes)) {
    const size = formatBytes(file.bytes);
    if (file.path.startsWith(ownFolder + sep)) emptied = scene.move(sceneFile(file), file.path) && emptied;
    else if (scene.bytes + file.bytes <= budget) scene.copy(sceneFile(file), file.path);
    else
      scene.note(
        `${file.path} (${size}) does not fit the size budget, and was left where it is. Give it to \`explain\` with the scene.`,
      );
  }
  if (scene.bytes > budget) {
    scene.note(`The scene is over the size budget of ${formatBytes(budget)}, which cannot cap CANN's dumps.`);
  }
  if (!emptied) scene.note(`The dumps that could not be saved are in ${ownFolder}.`);
  return emptied;
}

function settingFacts({ dumps, env, logRoot }: DumpPlan, ownFolder: string): Fact[] {
  const by = env.ASCEND_DUMP_SCENE && dumps?.enabledBy === "ASCEND_DUMP_SCENE" ? "faultscene run" : dumps?.enabledBy;
  const folder = dumps && dumps.root !== ownFolder ? [`${dumps.root}, from ${dumps.rootFrom}`] : [];
  return [
    { label: "Ascend dumps", value: dumps ? `${dumps.level}, set by ${by}` : "not asked for", share: "symbols" },
    ...folder.map((value): Fact => ({ label: "Ascend dump folder", value, share: "symbols" })),
    { label: "Ascend logs", value: logRoot ?? "printed with the program's output", share: "symbols" },
  ];
}

/** Says where the dumps fall short of the level, and records the level that they have. */
function checkLevel(scene: SceneWriter, { dumps }: DumpPlan, files: CannFile[], faults: AiCoreFault[]): void {
  const saved = files.filter((file) => !isKernelFile(file));
  if (!dumps) return;
  const fellBack = dumps.level === "detail" && saved.length > 0 && !saved.some(isCoreFile);
  scene.update({ level: fellBack ? "brief" : dumps.level });
  if (fellBack) {
    scene.note(
      "CANN wrote no core, so it fell back from `detail` to `brief`. It does that on other products than A2 and A3, and when another process on the device has `detail`.",
    );
  }
  if (saved.length > 0 || faults.every(({ shortTimeoutMs }) => shortTimeoutMs !== undefined)) return;
  scene.note(
    dumps.level === "norm"
      ? "CANN saved no tensors. At `norm` it saves only those of operators that the framework has registered, and Triton's may not be: use `--level brief`."
      : "CANN saved no dump. It saves none for hardware errors, or when the process ends before it has seen the error.",
  );
}

/** Returns whether `ownFolder` can now be removed. */
export async function saveScene(
  run: Run,
  plan: DumpPlan,
  ownFolder: string,
  { exit, logFindings }: Ending,
): Promise<boolean> {
  const failed = exit.code !== 0;
  const plogs = plogsOfRun(run, plan, ownFolder, failed || existsSync(resolve(ownFolder, "extra-info")));
  const isReported = logFindings.some(({ vendor }) => vendor === "ascend");
  const faults = faultsInLogs([...sourcesOf(plogs), ...(isReported ? [run.output()] : [])]);
  const roots = new Set([...(plan.dumps ? [plan.dumps.root] : []), ...dumpRootsIn(faults, run.cwd)]);
  const found = [...roots].flatMap((root) => dumpFiles(root, run.started, faults));
  // In a folder that other jobs share, a new dump alone does not show that this run failed.
  const hasDump = found.some((file) => !isKernelFile(file) && (failed || file.path.startsWith(ownFolder + sep)));
  if (faults.length === 0 && !hasDump && !(failed && isReported)) return true;

  const [first] = faults;
  const label = (first && kernelOf(first)?.name) ?? logFindings[0]?.category ?? "ascend";
  const scene = run.startScene({ vendor: "ascend", label, process: first?.process });
  scene.update({ environment: [...scene.manifest.environment, ...settingFacts(plan, ownFolder)] });
  for (const note of [...plan.departures, ...plan.conflicts]) scene.note(note);
  for (const { path, name } of plogs) scene.copy({ path: `ascend/log/${name}`, role: "log", share: "data" }, path);
  const wanted = run.settings.buffers ? found : found.filter(isKernelFile);
  const declined = found.find((file) => !wanted.includes(file));
  if (declined) scene.note(`CANN wrote tensors all the same. They were left in ${dirname(declined.path)}.`);
  const emptied = addDumps(scene, wanted, ownFolder, run.settings.maxSceneBytes);
  checkLevel(scene, plan, found, faults);
  await run.finishScene(scene);
  return emptied;
}
