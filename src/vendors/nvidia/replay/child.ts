/** Runs a plan in a child process, and collects what it left. */
import { type ChildProcess, spawn } from "node:child_process";
import { closeSync, existsSync, mkdtempSync, openSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import type { Socket } from "node:net";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { type ByteSource, fileSource, headOf } from "../../../formats/bytes.js";
import { selfCommand } from "../../../host/installation.js";
import { messageOf } from "../../../util/errors.js";
import type { Outcome, Plan, Refusal } from "./plan.js";

const POLL_MS = 5;
/** For the driver to resume the GPU after a core, and to tear its context down. */
const EXIT_MS = 3000;
const SANITIZER_FLAGS = ["--show-backtrace", "device", "--print-limit", "32", "--report-api-errors", "no"];

export interface ChildOptions {
  env: NodeJS.ProcessEnv;
  /** The variables that arm a core in that file. With `onHang`, a kernel that does not finish gets one too. */
  core?: { variables(file: string): Record<string, string>; onHang?: boolean };
  sanitizer?: string;
}

export interface ChildResult {
  outcome: Outcome;
  output: ByteSource;
  coreFile?: string;
}

/** It starts at once, and is given its plan later. */
export class ReplayChild {
  readonly #folder: string;
  readonly #child: ChildProcess;
  #ending?: string;

  constructor(
    parent: string,
    private readonly options: ChildOptions,
  ) {
    this.#folder = mkdtempSync(join(parent, "launch-"));
    const { env, core, sanitizer } = options;
    const worker = selfCommand("replay-worker", this.#path("plan"), this.#path("outcome"));
    const [program = "", ...args] = sanitizer ? [sanitizer, ...SANITIZER_FLAGS, ...worker] : worker;
    const kept = Object.entries(env).filter(([name]) => !/^CUDA_\w*(?:COREDUMP|WAITS_ON_EXCEPTION)/.test(name));
    const onHang = core?.onHang && { CUDA_ENABLE_USER_TRIGGERED_COREDUMP: "1", CUDA_COREDUMP_PIPE: this.#path("pipe") };
    const output = openSync(this.#path("output"), "w");
    // In a session of its own, so that a launcher's signal to the job does not reach it.
    this.#child = spawn(program, args, {
      stdio: ["pipe", output, output],
      env: { ...Object.fromEntries(kept), ...core?.variables(this.#path("core")), ...onHang },
      detached: true,
    });
    closeSync(output);
    this.#child.on("error", (error) => (this.#ending = messageOf(error)));
    this.#child.on("exit", (code, signal) => (this.#ending = signal ?? `exit status ${code}`));
  }

  async run(plan: Plan, patienceSeconds: number): Promise<ChildResult | Refusal> {
    writeFileSync(this.#path("draft"), JSON.stringify(plan));
    renameSync(this.#path("draft"), this.#path("plan"));
    const deadline = performance.now() + 1000 * patienceSeconds;
    // The sanitizer prints its summary as it exits. Otherwise the exit is only a wait for the driver's teardown.
    const isDone = () => this.#ending || (!this.options.sanitizer && existsSync(this.#path("outcome")));
    while (!isDone() && performance.now() < deadline) await sleep(POLL_MS);
    if (!isDone()) this.stop();
    const output = fileSource(this.#path("output"), "the replay's output");
    if (!existsSync(this.#path("outcome"))) {
      const what = this.#ending ? `ended early (${this.#ending})` : `did not answer in ${patienceSeconds} s`;
      return { refusal: `the process that launches the kernel ${what}. ${headOf(output, 1000)}`.trim() };
    }
    const outcome: Outcome | Refusal = JSON.parse(readFileSync(this.#path("outcome"), "utf8"));
    if ("refusal" in outcome) return outcome;
    return { outcome, output, coreFile: existsSync(this.#path("core")) ? this.#path("core") : undefined };
  }

  /** Resolves once it is gone, or has been killed for lingering. It does not keep this process alive. */
  async ended(): Promise<void> {
    this.#child.unref();
    (this.#child.stdin as Socket | null)?.unref();
    const deadline = performance.now() + EXIT_MS;
    while (!this.#ending && performance.now() < deadline) await sleep(POLL_MS, undefined, { ref: false });
    this.stop();
  }

  stop(): void {
    this.#child.kill("SIGKILL");
    this.#child.stdin?.destroy();
    this.#child.unref();
  }

  #path(name: string): string {
    return join(this.#folder, name);
  }
}
