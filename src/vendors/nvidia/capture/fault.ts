/** Turns one faulted process, or one core, into a scene. */

import { join } from "node:path";
import * as v from "valibot";
import { launchesOf } from "../../../execution/launches.js";
import type { LaunchClues } from "../../../execution/matching.js";
import { MemoryMap } from "../../../execution/memory-map.js";
import { ProbeRecord } from "../../../execution/probe-file.js";
import type { PythonInventory } from "../../../execution/python-file.js";
import { PROBE_ROLE, PYTHON_ROLE } from "../../../execution/record.js";
import { fileSource, readAll } from "../../../formats/bytes.js";
import { functionName } from "../../../formats/demangle.js";
import type { Process } from "../../../model/common.js";
import { factsOf } from "../../../model/facts.js";
import type { Run } from "../../../platform/capture.js";
import { variablesIn } from "../../../scene/variables.js";
import type { SceneWriter } from "../../../scene/writer.js";
import { formatBytes } from "../../../util/units.js";
import { faultedKernels } from "../dump/faulted.js";
import { BufferRescue } from "./buffers.js";
import { faultedDevice, likeliestDevice } from "./faulted-device.js";
import type { HeldProcess, HeldRecord } from "./held.js";
import { takePythonInventory } from "./python.js";
import type { CaptureQueue } from "./queue.js";
import { Rescuer } from "./rescuer.js";
import { whyNoCore } from "./why.js";

const FINISHED_LAUNCHES_KEPT = 64;

function kernelsIn(core: string | undefined): LaunchClues[] {
  try {
    return core ? faultedKernels(fileSource(core)) : [];
  } catch {
    return []; // `explain` says what is wrong with it
  }
}

function startScene(
  run: Run,
  core: string | undefined,
  kernels: LaunchClues[],
  process: Process,
  env?: NodeJS.ProcessEnv,
): SceneWriter {
  const symbol = kernels[0]?.symbol;
  const scene = run.startScene({ vendor: "nvidia", label: symbol ? functionName(symbol) : "cuda", process, env });
  if (core && !scene.move({ path: "core.nvcudmp", role: "core", share: "data" }, core)) {
    scene.note(`The core is still at ${core}.`);
  }
  if (scene.bytes > run.settings.maxSceneBytes) {
    scene.note(
      `The core alone fills the scene's ${formatBytes(run.settings.maxSceneBytes)}; it is kept, since the verdict needs it.`,
    );
  }
  return scene;
}

export async function saveCore(run: Run, core: string, process: Process, why: string): Promise<void> {
  const scene = startScene(run, core, kernelsIn(core), process);
  scene.note(why);
  await run.finishScene(scene);
}

/** Leaves out the process's own details, and launches that finished long before. */
function stateOf(record: HeldRecord): ProbeRecord {
  const firstOpen = record.launches.findIndex(({ finished }) => !finished);
  const from = (firstOpen < 0 ? record.launches.length : firstOpen) - FINISHED_LAUNCHES_KEPT;
  return v.parse(ProbeRecord, { ...record, launches: record.launches.slice(Math.max(0, from)) });
}

function savePython(run: Run, scene: SceneWriter, taken: PythonInventory): PythonInventory {
  const inventory = run.settings.level === "brief" ? { allocator: taken.allocator } : taken;

  scene.update({ environment: [...scene.manifest.environment, ...factsOf(taken.versions ?? {})] });
  scene.write({ path: "python.json", role: PYTHON_ROLE, share: "data" }, JSON.stringify(inventory));
  return inventory;
}

async function captureScene(run: Run, held: HeldProcess, record: HeldRecord): Promise<SceneWriter> {
  const { pid, core } = record;
  const env = variablesIn(record.environment);
  const rescuer =
    core && run.settings.buffers
      ? new Rescuer(held, join(run.workFolder, `rescue.${pid}`), likeliestDevice(record), env)
      : undefined;
  try {
    const listing = record.python ? takePythonInventory(held, join(run.workFolder, `python.${pid}`)) : undefined;
    await new Promise(setImmediate); // lets that request out before the core is read
    const kernels = kernelsIn(core);
    const scene = startScene(run, core, kernels, { pid, ...faultedDevice(record, kernels) }, env);
    const state = stateOf(record);
    scene.write({ path: "probe.json", role: PROBE_ROLE, share: "data" }, JSON.stringify(state));
    const listed = await listing;
    const python = listed ? savePython(run, scene, listed.inventory) : {};
    if (listed?.note) scene.note(listed.note);
    if (!core) scene.note(whyNoCore(run));
    else if (!rescuer) scene.note("No buffers were saved, as --no-buffers asked.");
    else {
      const asserted = readAll(run.output()).includes("Assertion `");
      await new BufferRescue(scene, new MemoryMap(state, python), rescuer, run.settings.maxSceneBytes).save(
        kernels,
        launchesOf(state),
        asserted,
      );
    }
    return scene;
  } finally {
    rescuer?.stop();
  }
}

export async function saveHeldProcess(run: Run, held: HeldProcess, queue: CaptureQueue): Promise<void> {
  try {
    const record = await held.record();
    await queue.run(async () => {
      const scene = await captureScene(run, held, record);
      // A program that lives on may show the report itself, so it waits for that too.
      if (record.core) held.release();
      await run.finishScene(scene);
    });
  } finally {
    held.release();
  }
}
