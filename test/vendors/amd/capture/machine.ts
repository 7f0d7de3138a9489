import { mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { faultscene, scratch } from "../../../support/cli.js";

/** A machine with just the files by which an install is recognised. The programs stand in for its runtime. */
export function machine(file: string, variable: string, suffix = "") {
  const folder = scratch();
  mkdirSync(join(folder, "install", file, ".."), { recursive: true });
  writeFileSync(join(folder, "install", file), "6.4.0");
  const run = (script: string, flags: string[] = [], more = {}) =>
    faultscene(["run", "--out", "scenes", ...flags, "--", "sh", "-c", script], {
      cwd: folder,
      env: { ...process.env, [variable]: join(folder, "install", suffix), ...more },
    });
  const scene = () => join(folder, "scenes", readdirSync(join(folder, "scenes"))[0]!);
  return { folder, run, scene };
}
