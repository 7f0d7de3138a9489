import { type ChildProcess, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readdirSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { builtOnce } from "../../support/cache.js";
import { BIN, ROOT, scratch } from "../../support/cli.js";
import { writeFile } from "../../support/files.js";
import { condaTool } from "../../support/needs.js";

export const TORCH_STAND_IN = { PYTHONPATH: join(ROOT, "test/support/torch-stand-in"), PYTHONDONTWRITEBYTECODE: "1" };

export function pythonOf(version: string): string | undefined {
  const versions = join(homedir(), ".pyenv/versions");
  const found = existsSync(versions) ? readdirSync(versions).find((name) => name.startsWith(`${version}.`)) : undefined;
  return condaTool(`python${version.replace(".", "")}`, "python") ?? (found && join(versions, found, "bin/python"));
}

export function libraryOf(source: string): string {
  const folder = builtOnce([source, "library"], (cwd) => {
    writeFile(join(cwd, "ext.c"), source);
    execFileSync("cc", ["-g", "-O0", "-shared", "-fPIC", "ext.c", "-o", "ext.so"], { cwd });
  });
  return join(folder, "ext.so");
}

export const programOf = (text: string) => writeFile(join(scratch(), "job.py"), text.trimStart());

/** A process that runs beside the test, and is killed with all that it started when the test ends. */
export class Started {
  output = "";
  readonly child: ChildProcess;
  readonly ended: Promise<unknown[]>;

  constructor([program = "", ...words]: string[], env: NodeJS.ProcessEnv = {}) {
    this.child = spawn(program, words, { env: { ...process.env, ...TORCH_STAND_IN, ...env }, detached: true });
    for (const stream of [this.child.stdout, this.child.stderr]) stream?.on("data", (text) => (this.output += text));
    this.ended = once(this.child, "exit");
    onTestFinished(() => {
      try {
        process.kill(-this.child.pid!, "SIGKILL");
      } catch {
        // It has ended.
      }
    });
  }

  async says(pattern: RegExp): Promise<void> {
    while (!pattern.test(this.output)) {
      if (this.child.exitCode !== null || this.child.signalCode) throw new Error(`it ended with: ${this.output}`);
      await new Promise((resolve) => setTimeout(resolve, 50));
    }
  }
}

export const startRun = (out: string, flags: string[], command: string[], env?: NodeJS.ProcessEnv) =>
  new Started([BIN, "run", "--out", out, ...flags, "--", ...command], env);
