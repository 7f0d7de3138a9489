/** The program's environment: the user's own, with what the platforms asked for added to it. */
import { basename, delimiter } from "node:path";
import { packagePath } from "../host/installation.js";
import { nativePart } from "../host/native.js";
import type { ArmedCapture, Run } from "../platform/capture.js";

const SANITIZER_RUNTIME = /lib(?:clang_rt\.)?(?:a|hwa|t|m|l)san/;

/**
 * Ours go first, so that a library which wraps `dlsym` cannot hide the driver from them; they hand every call on.
 * Only a sanitizer's runtime must stay ahead.
 */
function preloadWith(ours: string[], users = ""): string {
  const libraries = users.split(/[ :]/).filter((library) => library && !ours.includes(library));
  const isRuntime = (library: string): boolean => SANITIZER_RUNTIME.test(library);
  return [...libraries.filter(isRuntime), ...ours, ...libraries.filter((library) => !isRuntime(library))].join(":");
}

/** Whether the command is a Python that loads our sitecustomize, which can then put PYTHONPATH back. */
function loadsHooks([program = "", ...words]: string[]): boolean {
  return /^python[\d.]*$/.test(basename(program)) && !words.some((word) => /^-[a-zA-Z]*[IES]/.test(word));
}

function pythonVariables(armed: ArmedCapture[], command: string[], own: string | undefined, hasStartup: boolean) {
  const needed = armed.flatMap((platform) => platform.pythonHooks ?? []);
  const hooks = new Set([...needed, ...armed.flatMap((platform) => platform.optionalPythonHooks ?? [])]);
  if (hooks.size === 0) return {};
  const folder = packagePath("probe", "python");
  const named = { FAULTSCENE_PYTHON_HOOKS: [...hooks].join(",") };
  if (hasStartup) return { ...named, FAULTSCENE_PYTHON_FOLDER: folder };
  const onPath = { ...named, PYTHONPATH: [folder, own].filter(Boolean).join(delimiter) };
  if (needed.length > 0) return onPath;
  return loadsHooks(command) ? { ...onPath, FAULTSCENE_PYTHONPATH_WAS: own === undefined ? "unset" : `=${own}` } : {};
}

export function armedEnvironment(
  { env: user, command, settings: { probe } }: Run,
  armed: ArmedCapture[],
): NodeJS.ProcessEnv {
  const env: NodeJS.ProcessEnv = Object.assign({}, user, ...armed.map((platform) => platform.env));
  // It spares us variables that scripts read and set: see probe/startup.
  const startup = probe ? nativePart("startup").path : undefined;
  const preload = [...armed.flatMap((platform) => platform.preload ?? []), ...(startup ? [startup] : [])];
  if (preload.length > 0) env.LD_PRELOAD = preloadWith(preload, env.LD_PRELOAD);
  return { ...env, ...pythonVariables(armed, command, env.PYTHONPATH, startup !== undefined) };
}
