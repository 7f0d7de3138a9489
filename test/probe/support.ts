import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { explainJson, faultscene, scratch } from "../support/cli.js";
import { gpuProgram, scenesIn, standInEnv } from "../support/driver.js";

interface Options {
  flags?: string[];
  env?: NodeJS.ProcessEnv;
  python?: string;
}

/** Runs a command under `run`, on the stand-in driver. */
export function watched(command: string[], { flags = [], env }: Options = {}) {
  const out = join(scratch(), "scenes");
  const done = faultscene(["run", "--out", out, ...flags, "--", ...command], { env: standInEnv(env) });
  const scenes = existsSync(out) ? scenesIn(out) : [];
  const [scene = ""] = scenes;
  return {
    ...done,
    scenes,
    scene,
    report: () => explainJson(scene),
    json: (name: string) => JSON.parse(readFileSync(join(scene, name), "utf8")),
  };
}

/** The same, for a Python program whose body starts on line 3. */
export const watchedPython = (body: string, options: Options = {}) =>
  watched([options.python ?? "python3", gpuProgram(scratch(), body)], options);
