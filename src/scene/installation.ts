/** Where this copy of faultscene is, and how to start it again. */
import { existsSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";

/** A file of the package. The root is searched for, since this code runs from src/ in tests and from dist/ otherwise. */
export function packagePath(...parts: string[]): string {
  let folder = dirname(fileURLToPath(import.meta.url));
  while (!existsSync(join(folder, "package.json")) && folder !== dirname(folder)) folder = dirname(folder);
  return join(folder, ...parts);
}

export function version(): string {
  return (JSON.parse(readFileSync(packagePath("package.json"), "utf8")) as { version: string }).version;
}

/** The command line that runs `faultscene ARGS…` from this copy. */
export function selfCommand(...args: string[]): [string, ...string[]] {
  return [process.execPath, packagePath("dist", "cli.js"), ...args];
}
