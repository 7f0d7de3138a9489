import { mkdirSync } from "node:fs";
import { join } from "node:path";
import type { CaptureSetup } from "../../../platform/capture.js";
import { planArming } from "./arming.js";
import { FILES } from "./files.js";

/** Armed on every machine, since a build can miss a CUDA name on any. */
export const setUpCapture: CaptureSetup = async (run) => {
  const folder = join(run.workFolder, "amd");
  const arming = planArming({ env: run.env, root: "/" }, run.settings, folder);
  if (arming) mkdirSync(join(folder, FILES.codeObjects), { recursive: true });
  return {
    env: arming?.env,
    warnings: arming?.warnings,
    async finish(ending) {
      const failed = ending.exit.code !== 0;
      if (failed && ending.logFindings[0]?.category === "missing-api") {
        await (await import("../api/capture.js")).saveMissingNames(run);
      }
      if (arming) await (await import("./save.js")).saveFault(run, ending, arming, folder);
    },
  };
};
