/** Runs a plan in a child process, and collects what it left. */

import { spawn } from "node:child_process";
import { closeSync, existsSync, mkdtempSync, openSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { type ByteSource, fileSource, headOf } from "../formats/bytes.js";
import { findProgram } from "../host/files.js";
import { selfCommand } from "../host/installation.js";
import { InputError, messageOf } from "../util/errors.js";
import type { Outcome, Plan } from "../vendors/nvidia/replay/plan.js";

const SANITIZER = "compute-sanitizer";
/** For starting the driver, copying the buffers and writing a core. */
const SET_UP_SECONDS = 120;
const PROGRESS_MS = 500;
/** The core shows which instruction faulted. Without `skip_constbank_memory` the driver can stall. */
const CORE_FLAGS = "skip_global_memory,skip_constbank_memory,skip_nonrelocated_elf_images,skip_local_memory,skip_abort";

export interface ChildResult {
  outcome: Exclude<Outcome, { refusal: string }>;
  output: ByteSource;
  core?: ByteSource;
}

export function findSanitizer(): string {
  const { CUDA_HOME, CUDA_PATH } = process.env;
  const toolkits = [CUDA_HOME, CUDA_PATH, "/usr/local/cuda"].flatMap((root) => (root ? join(root, "bin") : []));
  const path = findProgram(SANITIZER, process.env, toolkits);
  if (!path) {
    throw new InputError(`--sanitize needs ${SANITIZER}, from the CUDA toolkit, on the PATH or under CUDA_HOME`);
  }
  return path;
}

function childEnvironment(coreFile: string | undefined): NodeJS.ProcessEnv {
  const kept = Object.entries(process.env).filter(([name]) => !/^CUDA_\w*(?:COREDUMP|WAITS_ON_EXCEPTION)/.test(name));
  const armed = {
    CUDA_ENABLE_COREDUMP_ON_EXCEPTION: "1",
    CUDA_COREDUMP_FILE: coreFile,
    CUDA_COREDUMP_GENERATION_FLAGS: CORE_FLAGS,
  };
  return { ...Object.fromEntries(kept), ...(coreFile ? armed : {}) };
}

export async function runChild(
  plan: Plan,
  folder: string,
  sanitizer: string | undefined,
  onProgress?: (text: string) => void,
): Promise<ChildResult> {
  const own = mkdtempSync(join(folder, "launch-"));
  const [planFile, outcomeFile, outputFile] = [join(own, "plan.json"), join(own, "outcome.json"), join(own, "output")];
  const { coreFile } = plan;
  writeFileSync(planFile, JSON.stringify(plan));
  const worker = selfCommand("replay-worker", planFile, outcomeFile);
  const [program, ...args] = sanitizer
    ? [sanitizer, "--show-backtrace", "device", "--print-limit", "32", "--report-api-errors", "no", ...worker]
    : worker;
  const descriptor = openSync(outputFile, "w");
  const child = spawn(program ?? "", args, {
    stdio: ["pipe", descriptor, descriptor],
    env: childEnvironment(coreFile),
    timeout: 1000 * (plan.timeoutSeconds + SET_UP_SECONDS),
    killSignal: "SIGKILL",
  });
  closeSync(descriptor);
  const started = performance.now();
  const ticker = setInterval(
    () => onProgress?.(`replaying: ${Math.round((performance.now() - started) / 1000)} s`),
    PROGRESS_MS,
  );
  const ending = await new Promise<string>((resolve) => {
    child.on("error", (error) => resolve(messageOf(error)));
    child.on("exit", (code, signal) => resolve(signal ?? `exit status ${code}`));
  });
  clearInterval(ticker);
  const output = fileSource(outputFile, "the replay's output");
  if (!existsSync(outcomeFile)) {
    throw new InputError(
      `cannot replay: the process that launches the kernel ended early (${ending}). ${headOf(output, 1000)}`.trim(),
    );
  }
  const outcome: Outcome = JSON.parse(readFileSync(outcomeFile, "utf8"));
  if ("refusal" in outcome) throw new InputError(outcome.refusal);
  return {
    outcome,
    output,
    core: coreFile && existsSync(coreFile) ? fileSource(coreFile, "the replay's core") : undefined,
  };
}
