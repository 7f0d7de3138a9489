import { readdirSync } from "node:fs";
import { join } from "node:path";
import { explainJson, faultscene, fixture, scratch } from "../../support/cli.js";

/** Runs a script of test/fixtures/triton under `faultscene run`. */
export function runScript(python: string, options: string[], script: string, ...args: string[]) {
  const out = scratch();
  const command = ["run", "--out", out, ...options, "--", python, "-B", fixture("triton", script), ...args];
  const done = faultscene(command, { cwd: scratch() });
  const folders = readdirSync(out).map((name) => join(out, name));
  const findingOf = (kernel: string) =>
    explainJson(folders.find((path) => path.includes(`/${kernel}-`)) ?? "").findings[0];
  return { ...done, out, folders, findingOf };
}
