/** The program's environment: the user's own, with what the platforms asked for added to it. */
import { delimiter } from "node:path";
import { packagePath } from "../host/installation.js";
import { nativePart } from "../host/native.js";
import type { ArmedCapture, RunSettings } from "../platform/capture.js";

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

export function armedEnvironment(
  user: Readonly<NodeJS.ProcessEnv>,
  armed: ArmedCapture[],
  { probe }: RunSettings,
): NodeJS.ProcessEnv {
  const env: NodeJS.ProcessEnv = Object.assign({}, user, ...armed.map((platform) => platform.env));
  // It spares us variables that scripts read and set: see probe/startup.
  const startup = probe ? nativePart("startup").path : undefined;
  const preload = [...armed.flatMap((platform) => platform.preload ?? []), ...(startup ? [startup] : [])];
  if (preload.length > 0) env.LD_PRELOAD = preloadWith(preload, env.LD_PRELOAD);
  const hooks = new Set(armed.flatMap((platform) => platform.pythonHooks ?? []));
  if (hooks.size > 0) {
    env.FAULTSCENE_PYTHON_HOOKS = [...hooks].join(",");
    const folder = packagePath("probe", "python");
    if (startup) env.FAULTSCENE_PYTHON_FOLDER = folder;
    else env.PYTHONPATH = [folder, env.PYTHONPATH].filter(Boolean).join(delimiter);
  }
  return env;
}
