import { type ChildProcess, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, readdirSync, readlinkSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFailed } from "vitest";
import { tryReadText } from "../../src/host/files.js";
import { BIN, scratch } from "../support/cli.js";
import { tool } from "../support/needs.js";

export const NEEDS = {
  Linux: process.platform === "linux" ? "yes" : undefined,
  bash: tool("bash"),
  cc: tool("cc"),
  python3: tool("python3"),
};

/** Runs the rest of a command as root of new user and mount namespaces. */
export const UNSHARE = "unshare --map-root-user --mount";
const works = (script: string) => (spawnSync("sh", ["-c", script]).status === 0 ? "yes" : undefined);
export const NAMESPACES = {
  ...NEEDS,
  namespaces: works(`${UNSHARE} --pid --fork --mount-proc mount -t tmpfs none /tmp`),
};

/** A program that faults on the stand-in driver, and so is aborted. */
export const CRASHES = "python3 -m gpu";
export const FAULT_LINE = "RuntimeError: CUDA error: an illegal memory access was encountered";
/** A program whose output alone shows a fault. */
export const FAILS = `sh -c 'echo "${FAULT_LINE}" >&2; exit 1'`;
export const PATIENCE = { timeout: 120_000, interval: 20 };

export interface Ended {
  status: number | null;
  signal: NodeJS.Signals | null;
  stdout: string;
  stderr: string;
}

export interface Started {
  child: ChildProcess;
  /** Waits until stdout or stderr holds this. */
  prints(text: string): Promise<void>;
  /** Settles when the output has closed too. */
  ended: Promise<Ended>;
}

/** A folder to run shell scripts in, with temporary and state folders of its own. `$RUN` is `faultscene run --`. */
export class Sandbox {
  readonly root = scratch();
  readonly cwd: string;
  readonly temporary = join(this.root, "t");
  readonly env: NodeJS.ProcessEnv;

  constructor(variables: NodeJS.ProcessEnv = {}, name = "work") {
    this.cwd = join(this.root, name);
    for (const folder of [this.cwd, this.temporary, join(this.root, "bin")]) mkdirSync(folder);
    symlinkSync(BIN, join(this.root, "bin/faultscene"));
    this.env = {
      ...process.env,
      ...variables,
      KUBERNETES_SERVICE_HOST: variables.KUBERNETES_SERVICE_HOST,
      PATH: `${join(this.root, "bin")}:${process.env.PATH}`,
      TMPDIR: this.temporary,
      XDG_STATE_HOME: join(this.root, "state"),
      FAULTSCENE_TERMINATION_LOG: join(this.root, "termination-log"),
      SANDBOX: this.root,
      RUN: variables.RUN ?? "faultscene run --",
    };
  }

  write(name: string, content: string): this {
    mkdirSync(join(this.cwd, name, ".."), { recursive: true });
    writeFileSync(join(this.cwd, name), content, { mode: 0o755 });
    return this;
  }

  read(name: string): string | undefined {
    return tryReadText(this.cwd, name);
  }

  /** In a process group of its own. */
  start(script: string): Started {
    const child = spawn("bash", ["-c", script], { cwd: this.cwd, env: this.env, detached: true });
    onTestFailed(() => void spawnSync("bash", ["-c", `kill -KILL -- -${child.pid}`]));
    const output = { stdout: "", stderr: "" };
    for (const stream of ["stdout", "stderr"] as const) {
      child[stream].setEncoding("utf8").on("data", (text: string) => {
        output[stream] += text;
      });
    }
    return {
      child,
      prints: (text) => expect.poll(() => output.stdout + output.stderr, PATIENCE).toContain(text),
      ended: once(child, "close").then(([status, signal]) => ({ status, signal, ...output })),
    };
  }

  run(script: string): Promise<Ended> {
    const { child, ended } = this.start(script);
    child.stdin!.end();
    return ended;
  }

  scenes(parent = join(this.cwd, "faultscene")): string[] {
    const names = existsSync(parent) ? readdirSync(parent).sort() : [];
    return names.map((name) => join(parent, name));
  }

  terminationLog(): string | undefined {
    return tryReadText(this.root, "termination-log");
  }

  /** The command lines of living processes that were started here: they all work in this folder. */
  processes(): string[] {
    return readdirSync("/proc").flatMap((pid) => (workingFolderOf(pid)?.startsWith(this.root) && commandOf(pid)) || []);
  }

  async expectNothingLeft(): Promise<void> {
    await expect.poll(() => this.processes(), PATIENCE).toEqual([]);
    expect(readdirSync(this.temporary).filter((name) => /^faultscene-\w{6}$/.test(name))).toEqual([]);
  }
}

const commandOf = (pid: string) => tryReadText(`/proc/${pid}/cmdline`)?.replaceAll("\0", " ");

function workingFolderOf(pid: string): string | undefined {
  try {
    return readlinkSync(`/proc/${pid}/cwd`);
  } catch {
    return undefined;
  }
}
