/** `profile -- CMD`: runs a program under the platform's own profiler, and reads what that wrote. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync, rmdirSync } from "node:fs";
import { delimiter, join, resolve } from "node:path";
import { findProgram } from "../host/files.js";
import { packagePath } from "../host/installation.js";
import { PROFILERS, type Profile, type Profiler } from "../model/profile.js";
import { claimFolder } from "../scene/writer.js";
import { InputError, messageOf } from "../util/errors.js";
import { type ProfileOptions, readProfile } from "./profile.js";

/** Where the vendors install them, which is often not on the PATH. */
const USUAL_FOLDERS = ["/usr/local/Ascend/ascend-toolkit/latest/bin", "/opt/rocm/bin", "/usr/local/cuda/bin"];

export interface RecordOptions extends ProfileOptions {
  /** By default the first that is installed. "torch" is PyTorch's profiler, started inside the program. */
  profiler?: Profiler;
  /** The profiler's files go in a new folder under this one. Default "faultscene". */
  out?: string;
  /** Sends the program's stdout to stderr. */
  quietStdout?: boolean;
}

interface ProfilerStep {
  command: string[];
  env?: NodeJS.ProcessEnv;
  /** Only converts files, so its output is of no interest. */
  silent?: boolean;
}

function stepsFor(profiler: Profiler, tool: string, command: string[], folder: string): ProfilerStep[] {
  const report = join(folder, "report");
  switch (profiler) {
    case "msprof":
      return [{ command: [tool, `--output=${folder}`, "--ai-core=on", "--aic-metrics=PipeUtilization", ...command] }];
    case "rocprofv3":
      return [{ command: [tool, "--kernel-trace", "--output-format", "csv", "-d", folder, "--", ...command] }];
    case "nsys": {
      const tracing = ["--trace=cuda", "--cuda-graph-trace=node", "--sample=none", "--cpuctxsw=none"];
      const table = ["--report=cuda_gpu_trace", "--format=csv", `--output=${report}`];
      return [
        { command: [tool, "profile", ...tracing, "-o", report, ...command] },
        { command: [tool, "stats", ...table, `${report}.nsys-rep`], silent: true },
      ];
    }
    case "torch": {
      const PYTHONPATH = [packagePath("probe", "python"), process.env.PYTHONPATH].filter(Boolean).join(delimiter);
      return [
        { command, env: { PYTHONPATH, FAULTSCENE_PYTHON_HOOKS: "torch_profiler", FAULTSCENE_PROFILE_FOLDER: folder } },
      ];
    }
  }
}

/** Returns how it failed, if it did. */
async function runStep({ command: [program = "", ...args], env, silent }: ProfilerStep, quietStdout = false) {
  const stdio = silent ? "ignore" : (["inherit", quietStdout ? process.stderr : "inherit", "inherit"] as const);
  const child = spawn(program, args, {
    env: { ...process.env, ...env },
    stdio: stdio === "ignore" ? stdio : [...stdio],
  });
  // Ctrl-C reaches the profiler too, which then writes what it has.
  const wait = () => undefined;
  const passOn = () => child.kill("SIGTERM");
  process.on("SIGINT", wait).on("SIGTERM", passOn);
  try {
    const [code, signal] = await once(child, "exit");
    return code === 0 ? undefined : `${program} ${signal ? `was ended by ${signal}` : `exited with ${code}`}`;
  } catch (error) {
    return `${program} could not be started: ${messageOf(error)}`;
  } finally {
    process.off("SIGINT", wait).off("SIGTERM", passOn);
  }
}

export async function recordProfile(command: string[], options: RecordOptions = {}): Promise<Profile> {
  const toolOf = (name: Profiler) => (name === "torch" ? name : findProgram(name, process.env, USUAL_FOLDERS));
  const profiler = options.profiler ?? PROFILERS.find(toolOf) ?? "torch";
  const tool = toolOf(profiler);
  if (!tool) throw new InputError(`${profiler} is not on the PATH; --profiler torch needs no other tool`);
  const folder = claimFolder(options.out ?? "faultscene", `profile-${profiler}`);
  const failures: string[] = [];
  for (const step of stepsFor(profiler, tool, command, resolve(folder))) {
    const failure = await runStep(step, options.quietStdout);
    if (failure) failures.push(failure);
  }
  if (readdirSync(folder).length === 0) {
    rmdirSync(folder);
    const needs = "msprof, rocprofv3 and nsys were not used, and PyTorch's profiler needs a PyTorch program on a GPU";
    throw new InputError(
      `no profile was written: ${failures[0] ?? (profiler === "torch" ? needs : `${profiler} saw nothing`)}`,
    );
  }
  const profile = await readProfile(folder, options);
  return {
    ...profile,
    notes: [...failures.slice(0, 1).map((failure) => `${failure}, so the profile may be partial.`), ...profile.notes],
  };
}
