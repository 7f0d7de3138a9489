/**
 * `npm install --global GIT_URL` prepares its clone with another install, which is global too. That one fetches no build
 * tools, and replaces the package's folder, dependencies and all, with a link to the clone, which is soon removed.
 * This undoes both. It is JavaScript because tsx is among the tools that are missing.
 */
import { execFileSync } from "node:child_process";
import { copyFileSync, existsSync, lstatSync, mkdirSync, realpathSync, rmSync, unlinkSync } from "node:fs";
import { join } from "node:path";

const { npm_config_global, npm_config_global_prefix = "", npm_execpath = "", _PACOTE_NO_PREPARE_ } = process.env;

function installDependencies(folder, which) {
  const flags = ["--global=false", `--prefix=${folder}`, "--ignore-scripts", "--no-audit", which];
  const env = { ...process.env, npm_config_include: "" };
  execFileSync(process.execPath, [npm_execpath, "ci", ...flags], { env, stdio: "inherit" });
}

const isLinkHere = (path) =>
  existsSync(path) && lstatSync(path).isSymbolicLink() && realpathSync(path) === realpathSync(".");

if (npm_config_global === "true" && _PACOTE_NO_PREPARE_) {
  installDependencies(".", "--include=dev");
  const installed = join(npm_config_global_prefix, "lib/node_modules/faultscene");
  if (isLinkHere(installed)) {
    unlinkSync(installed);
    mkdirSync(installed);
    for (const name of ["package.json", "package-lock.json"]) copyFileSync(name, join(installed, name));
    installDependencies(installed, "--omit=dev");
    rmSync(join(installed, "package-lock.json"));
  }
}
