/** Launches a planned kernel for the `replay` command. */
import { join } from "node:path";
import { findProgram } from "../host/files.js";
import { InputError } from "../util/errors.js";
import { coreVariables } from "../vendors/nvidia/capture/core-variables.js";
import { type ChildOptions, type ChildResult, ReplayChild } from "../vendors/nvidia/replay/child.js";
import type { Plan } from "../vendors/nvidia/replay/plan.js";

const SANITIZER = "compute-sanitizer";
/** For starting the driver, copying the buffers and writing a core. */
const SET_UP_SECONDS = 120;
const PROGRESS_MS = 500;

export function findSanitizer(): string {
  const { CUDA_HOME, CUDA_PATH } = process.env;
  const toolkits = [CUDA_HOME, CUDA_PATH, "/usr/local/cuda"].flatMap((root) => (root ? join(root, "bin") : []));
  const path = findProgram(SANITIZER, process.env, toolkits);
  if (!path) {
    throw new InputError(`--sanitize needs ${SANITIZER}, from the CUDA toolkit, on the PATH or under CUDA_HOME`);
  }
  return path;
}

async function runChild(plan: Plan, folder: string, options: Partial<ChildOptions>): Promise<ChildResult> {
  const child = new ReplayChild(folder, { env: process.env, ...options });
  const result = await child.run(plan, plan.timeoutSeconds + SET_UP_SECONDS);
  void child.ended();
  if ("refusal" in result) throw new InputError(`cannot replay: ${result.refusal}`);
  return result;
}

/**
 * With cores armed the driver can let a fault pass as a success, so a plain launch decides whether there is one.
 * A second launch then takes the core that shows where it is. The driver takes none under the sanitizer.
 */
export async function launch(
  plan: Plan,
  folder: string,
  sanitizer: string | undefined,
  onProgress?: (text: string) => void,
): Promise<ChildResult> {
  const started = performance.now();
  const tick = () => onProgress?.(`replaying: ${Math.round((performance.now() - started) / 1000)} s`);
  const ticker = setInterval(tick, PROGRESS_MS);
  try {
    const plain = await runChild(plan, folder, { sanitizer });
    if (sanitizer || !plain.outcome.status) return plain;
    const variables = (file: string) => coreVariables("norm", file, process.env, true);
    return { ...plain, coreFile: (await runChild(plan, folder, { core: { variables } })).coreFile };
  } finally {
    clearInterval(ticker);
  }
}
