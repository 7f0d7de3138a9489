/** Arms `--check-triton`, `--save-launches`, `--interpret` and `--debug`. */
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import type { ArmedCapture, Run } from "../../platform/capture.js";
import { InputError } from "../../util/errors.js";
import { IDENTITY_VARIABLES } from "../distributed/identity.js";
import { LaunchCapture } from "./capture.js";
import { debugVariables, saveDebugScene } from "./debug.js";

const POLL_MS = 500;
const DEBUG_OUTPUT_BYTES = 256 << 20;

export function armTriton(run: Run): ArmedCapture {
  const { checkTriton, saveLaunches, interpret, debug, maxSceneBytes } = run.settings;
  if (interpret && (checkTriton || saveLaunches)) {
    throw new InputError(
      "--interpret runs no kernel on the device, so it cannot go with --check-triton or --save-launches",
    );
  }
  const folder = join(run.workFolder, "triton-launches");
  mkdirSync(folder, { recursive: true });
  const settings = {
    folder,
    check: checkTriton === true ? "*" : checkTriton,
    save: saveLaunches,
    interpret,
    debug,
    maxBytes: maxSceneBytes,
    identityVariables: IDENTITY_VARIABLES,
  };
  const capture = new LaunchCapture(run, folder);
  // A training run may last for days, and its first launches are judged as they come.
  const timer = setInterval(() => capture.collect(), POLL_MS).unref();
  return {
    env: {
      FAULTSCENE_TRITON_SETTINGS: JSON.stringify(settings),
      ...(interpret && { TRITON_INTERPRET: "1" }),
      ...(debug && debugVariables(run)),
    },
    pythonHooks: ["triton_options"],
    outputBytes: debug ? DEBUG_OUTPUT_BYTES : undefined,
    async finish() {
      clearInterval(timer);
      await capture.collect();
      for (const line of capture.messages()) run.tell(line);
      if (debug) await saveDebugScene(run);
    },
  };
}
