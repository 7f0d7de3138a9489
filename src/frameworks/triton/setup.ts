/** Arms `--check-triton`, `--save-launches`, `--save-outputs`, `--interpret`, `--target` and `--debug`. */
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import type { ArmedCapture, Run } from "../../platform/capture.js";
import { InputError } from "../../util/errors.js";
import { IDENTITY_VARIABLES } from "../distributed/identity.js";
import { LaunchCapture } from "./capture.js";
import { debugVariables, saveDebugScene } from "./debug.js";
import { SavedOutputs } from "./saved-outputs.js";
import { findTarget, targetsNamed } from "./targets.js";

const SAMPLE_SECONDS = 600;
const POLL_MS = 500;
const DEBUG_OUTPUT_BYTES = 256 << 20;

export function armTriton(run: Run): ArmedCapture {
  const { checkTriton, saveLaunches, saveOutputs, debug, maxSceneBytes, sampleSeconds } = run.settings;
  const targets = targetsNamed(run.settings.target);
  const interpret = run.settings.interpret || targets.length > 0;
  if (interpret && checkTriton) {
    throw new InputError("--interpret and --target run no kernel on the device, so they cannot go with --check-triton");
  }
  const outputs = saveOutputs ? new SavedOutputs(run.settings.out, run.started) : undefined;
  const folder = join(run.workFolder, "triton-launches");
  mkdirSync(folder, { recursive: true });
  const settings = {
    folder,
    check: checkTriton === true ? "*" : checkTriton,
    save: saveLaunches,
    outputs: saveOutputs === true ? "*" : saveOutputs,
    outputsFolder: outputs?.absoluteFolder,
    interpret,
    // What is saved serves as a reference, and so must be whole.
    sampleSeconds: sampleSeconds ?? (saveLaunches || saveOutputs ? undefined : SAMPLE_SECONDS),
    targets,
    usualTargets: { cuda: findTarget("sm_80"), npu: findTarget("ascend910b") },
    debug,
    maxBytes: maxSceneBytes,
    identityVariables: IDENTITY_VARIABLES,
  };
  const capture = new LaunchCapture(run, folder, interpret);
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
    async finish({ exit }) {
      clearInterval(timer);
      await capture.collect();
      for (const line of capture.messages(exit.signal !== undefined)) run.tell(line);
      if (outputs) run.tell(outputs.finish());
      if (debug) await saveDebugScene(run);
    },
  };
}
