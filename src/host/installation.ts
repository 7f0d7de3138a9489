/** Where this copy of faultscene is, and how to start it again. */
import { existsSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";

/** Defined in the command's bundles, and not in the library. */
declare const BUNDLED_VERSION: string | undefined;

/** A file of the package. The root is searched for, since this code runs from src/ in tests and from dist/ otherwise. */
export function packagePath(...parts: string[]): string {
  let folder = dirname(fileURLToPath(import.meta.url));
  while (!existsSync(join(folder, "package.json")) && folder !== dirname(folder)) folder = dirname(folder);
  return join(folder, ...parts);
}

export function version(): string {
  if (typeof BUNDLED_VERSION === "string") return BUNDLED_VERSION;
  return (JSON.parse(readFileSync(packagePath("package.json"), "utf8")) as { version: string }).version;
}

/** `node:sea` came with Node.js 20.12, and `getBuiltinModule` with 20.16; the executable is built with a later one. */
function isSingleExecutable(): boolean {
  return process.getBuiltinModule?.("node:sea").isSea() ?? false;
}

/** The command line that runs `faultscene ARGS…` from this copy. */
export function selfCommand(...args: string[]): [string, ...string[]] {
  return [process.execPath, ...(isSingleExecutable() ? [] : [packagePath("dist", "cli.cjs")]), ...args];
}
