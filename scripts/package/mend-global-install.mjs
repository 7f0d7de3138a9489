/**
 * `npm install --global GIT_URL` prepares its clone with another install, which is global too. That one fetches no build
 * tools, and replaces the package's folder, dependencies and all, with a link to the clone, which is soon removed.
 * This undoes both. It is JavaScript because tsx is among the tools that are missing.
 */
import { execFileSync } from "node:child_process";
import {
  copyFileSync,
  existsSync,
  lstatSync,
  mkdirSync,
  mkdtempSync,
  realpathSync,
  renameSync,
  rmSync,
  unlinkSync,
} from "node:fs";
import { join } from "node:path";

const { npm_config_global, npm_config_global_prefix = "", npm_execpath = "", _PACOTE_NO_PREPARE_ } = process.env;

function installDependencies(folder, which) {
  const flags = ["--global=false", `--prefix=${folder}`, "--ignore-scripts", "--no-audit", which];
  const env = { ...process.env, npm_config_include: "" };
  execFileSync(process.execPath, [npm_execpath, "ci", ...flags], { env, stdio: "inherit" });
}

const isLinkHere = (path) =>
  existsSync(path) && lstatSync(path).isSymbolicLink() && realpathSync(path) === realpathSync(".");

/** The outer install may still be unpacking into the folder, so it is replaced by renaming, and never emptied. */
function restoreDependencies(installed) {
  const draft = mkdtempSync(join(installed, "draft-"));
  for (const name of ["package.json", "package-lock.json"]) copyFileSync(name, join(draft, name));
  installDependencies(draft, "--omit=dev");
  const modules = join(installed, "node_modules");
  if (existsSync(modules)) renameSync(modules, join(draft, "partial"));
  renameSync(join(draft, "node_modules"), modules);
  rmSync(draft, { recursive: true, maxRetries: 3 });
}

if (npm_config_global === "true" && _PACOTE_NO_PREPARE_ && !existsSync("node_modules/.bin/tsx")) {
  const installed = join(npm_config_global_prefix, "lib/node_modules/faultscene");
  const wasLinked = isLinkHere(installed);
  // First, or the outer install would write into the clone through the link.
  if (wasLinked) {
    unlinkSync(installed);
    mkdirSync(installed, { recursive: true });
  }
  installDependencies(".", "--include=dev");
  if (wasLinked) restoreDependencies(installed);
}
