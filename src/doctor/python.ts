/** Finds the Python environment to check. */
import { existsSync, statSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { findProgram, type Host } from "../host/files.js";
import { DESCRIBE_PYTHON, type PythonEnvironment, parseEnvironment } from "../host/python-environment.js";
import { firstLine } from "../platform/health.js";
import { InputError } from "../util/errors.js";
import { runWithin } from "./tools.js";

/** Python starts in milliseconds, but a version manager's shim on a busy machine does not. */
const MIN_TIMEOUT_MS = 5000;

function interpreterIn(folder: string): string | undefined {
  const places = [join(folder, "bin"), join(folder, "Scripts"), folder];
  const found = findProgram("python", {}, places) ?? findProgram("python3", {}, places);
  if (!found && existsSync(join(folder, "pyvenv.cfg"))) {
    throw new InputError(`the Python that ${folder} was made from is gone: make the virtual environment again`);
  }
  return found;
}

function chosenInterpreter(chosen: string, env: Host["env"]): string {
  const path = resolve(chosen);
  const found = statSync(path, { throwIfNoEntry: false })?.isDirectory()
    ? interpreterIn(path)
    : basename(chosen) === chosen
      ? findProgram(chosen, env, [dirname(path)])
      : findProgram(basename(path), {}, [dirname(path)]);
  if (!found) throw new InputError(`--python ${chosen} is neither a program nor the folder of a virtual environment`);
  return found;
}

/** An interpreter that the user chose must work. The default one need not be there. */
export async function openPython(
  chosen: string | undefined,
  env: Host["env"],
  timeoutMs: number,
): Promise<{ python?: PythonEnvironment; note?: string }> {
  const program =
    chosen === undefined ? (findProgram("python", env) ?? findProgram("python3", env)) : chosenInterpreter(chosen, env);
  if (!program) return { note: "No Python is on the PATH, so no packages were checked. Name one with --python." };
  const outcome = await runWithin([program, ...DESCRIBE_PYTHON], env, Math.max(timeoutMs, MIN_TIMEOUT_MS));
  const python = parseEnvironment(outcome.stdout);
  if (python) return { python };
  const reason = outcome.status === "timeout" ? "it gave no answer" : firstLine(outcome.stderr) || "it is not Python 3";
  if (chosen !== undefined) throw new InputError(`cannot read the environment of ${program}: ${reason}`);
  return { note: `No packages were checked, since ${program} does not work: ${reason}` };
}
