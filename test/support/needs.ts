/** What some suites need and a fresh machine may lack. Such a suite is skipped, and says why. */
import { existsSync, readdirSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, join } from "node:path";
import { describe } from "vitest";
import { ROOT } from "./cli.js";

/** Where .ci/setup.d installs conda environments, one folder each. */
export const TOOLS = process.env.FAULTSCENE_TEST_TOOLS ?? join(homedir(), ".cache/faultscene-tools");

const ifThere = (path: string) => (existsSync(path) ? path : undefined);

/** A path under ../shared, or undefined. */
export const shared = (...parts: string[]) => ifThere(join(ROOT, "../shared", ...parts));

/** A program of one of those environments, or undefined. */
export const condaTool = (environment: string, name: string) => ifThere(join(TOOLS, environment, "bin", name));

/** A program on the PATH or in any of those environments, or undefined. */
export function tool(name: string): string | undefined {
  const environments = existsSync(TOOLS) ? readdirSync(TOOLS).map((folder) => join(TOOLS, folder, "bin")) : [];
  const folders = [...(process.env.PATH ?? "").split(delimiter), ...environments];
  return folders.map((folder) => join(folder, name)).find(existsSync);
}

/** `describeWith({ "cuda-gdb": tool("cuda-gdb") }, "title", (found) => …)`. */
export function describeWith<Name extends string>(
  needs: Record<Name, string | undefined>,
  title: string,
  body: (found: Record<Name, string>) => void,
) {
  const missing = Object.keys(needs).filter((name) => !needs[name as Name]);
  if (missing.length === 0) return describe(title, () => body(needs as Record<Name, string>));
  process.stderr.write(`skipped: ${title} (needs ${missing.join(", ")})\n`);
  return describe.skip(`${title} (needs ${missing.join(", ")})`, (test) => test("skipped"));
}
