import { type SpawnSyncOptions, spawnSync } from "node:child_process";
import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import type { Report } from "../../src/model/report.js";
import { writeTree } from "./files.js";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));
export const BIN = join(ROOT, "bin/faultscene");

export const fixture = (...parts: string[]) => join(ROOT, "test/fixtures", ...parts);

/** The least environment to run the command in, as a user with this home. */
export const bareEnv = (HOME: string) => ({ PATH: process.env.PATH, XDG_CACHE_HOME: process.env.XDG_CACHE_HOME, HOME });

/** Runs the built command. */
export function faultscene(args: string[], options: SpawnSyncOptions = {}) {
  return spawnSync(BIN, args, { maxBuffer: 1 << 28, ...options, encoding: "utf8" });
}

export function explainJson(...paths: string[]): Report {
  const done = faultscene(["explain", "--json", ...paths]);
  if (done.status !== 0) throw new Error(`explain exited ${done.status}: ${done.stderr}`);
  return JSON.parse(done.stdout);
}

const scratchFolders: string[] = [];

export function removeScratch(): void {
  for (const folder of scratchFolders.splice(0)) rmSync(folder, { recursive: true, force: true });
}

/** A new folder that is removed after the test file. */
export function scratch(): string {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), "faultscene-test-")));
  scratchFolders.push(folder);
  return folder;
}

/** A scratch folder that holds these files. */
export const folderOf = (files: Record<string, string | Buffer>): string => writeTree(scratch(), files);
