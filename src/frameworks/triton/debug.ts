/** `run --debug`: turns on Triton's asserts, prints and dumps, and keeps them in a scene whether or not the run fails. */

import { join, sep } from "node:path";
import { filesUnder } from "../../host/files.js";
import type { Run } from "../../platform/capture.js";
import { plural } from "../../util/units.js";
import { seemsToHavePrints } from "./prints/detect.js";

const dumpFolder = (run: Run) => run.env.TRITON_DUMP_DIR || join(run.workFolder, "triton-dumps");

export function debugVariables(run: Run): Record<string, string> {
  return {
    TRITON_DEBUG: "1",
    TRITON_KERNEL_DUMP: "1",
    TRITON_DUMP_DIR: dumpFolder(run),
    // A kernel that comes from the cache is not dumped.
    TRITON_ALWAYS_COMPILE: "1",
    // Triton-Ascend compiles prints and source lines out by default.
    TRITON_DEVICE_PRINT: "1",
    TRITON_DISABLE_LINE_INFO: "0",
  };
}

export async function saveDebugScene(run: Run): Promise<void> {
  // File times come from a coarser clock than the run's.
  const dumps = filesUnder(dumpFolder(run)).filter(({ stats }) => stats.mtimeMs >= run.started.getTime() - 1000);
  if (dumps.length === 0 && !seemsToHavePrints(run.output())) {
    run.tell("--debug: Triton compiled no kernel and printed nothing");
    return;
  }
  const scene = run.startScene({ vendor: "none", label: "triton-debug" });
  let skipped = 0;
  for (const { path, stats } of dumps) {
    const file = { path: `dumps/${path.replaceAll(sep, "/")}`, role: "ir", share: "code" } as const;
    if (scene.bytes + stats.size > run.settings.maxSceneBytes) skipped++;
    else scene.copy(file, join(dumpFolder(run), path));
  }
  if (skipped > 0) scene.note(`${plural(skipped, "dump")} did not fit the scene's size limit.`);
  await run.finishScene(scene);
}
