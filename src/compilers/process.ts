/** Runs a compiler under a cap on time and memory. */

import { type ChildProcess, type SpawnOptions, spawn } from "node:child_process";
import { constants } from "node:os";
import { decodeText } from "../formats/text/encoding.js";
import { withoutColour } from "../formats/text/lines.js";
import { killGroup } from "../host/kill.js";

export interface RunLimits {
  seconds: number;
  memoryBytes: number;
}

export const DEFAULT_MEMORY_BYTES = 8 * 1024 ** 3;

export interface SpawnSettings extends RunLimits {
  cwd: string;
  env?: NodeJS.ProcessEnv;
  signal?: AbortSignal;
  /** Ends the run as soon as its output matches. */
  giveUpOn?: RegExp;
}

export interface CompilerExit {
  /** As a shell has it: 128 and more for a signal. Absent when we stopped it. */
  status?: number;
  /** stdout and stderr together. */
  lines: string[];
  seconds: number;
}

const MAX_OUTPUT_BYTES = 16 << 20;
// RLIMIT_DATA rather than the address space, of which Python and GPU runtimes reserve far more than they use.
const CAPPED = 'ulimit -c 0; ulimit -d "$0" 2>/dev/null; exec "$@" 2>&1';

/** In a group of its own, so that a driver's children die with it and Ctrl-C does not look like a crash. */
export function spawnCapped(command: string[], memoryBytes: number, options: SpawnOptions): ChildProcess {
  const child = spawn("/bin/sh", ["-c", CAPPED, String(Math.ceil(memoryBytes / 1024)), ...command], {
    stdio: ["ignore", "pipe", "ignore"],
    ...options,
    env: { ...(options.env ?? process.env), LC_ALL: "C" },
    detached: true,
  });
  child.stdout?.setEncoding("latin1");
  return child;
}

/** Collects a run's output, and kills the run when it passes a limit or is no longer wanted. */
export class Watchdog {
  readonly #started = performance.now();
  readonly #timer: NodeJS.Timeout;
  #output = "";
  #stopped = false;

  constructor(
    private readonly settings: Pick<SpawnSettings, "seconds" | "signal" | "giveUpOn">,
    private readonly kill: () => void,
  ) {
    this.#timer = setTimeout(this.#stop, Math.min(settings.seconds * 1000, 2 ** 31 - 1));
    settings.signal?.addEventListener("abort", this.#stop);
    if (settings.signal?.aborted) this.#stop();
  }

  readonly #stop = () => {
    this.#stopped = true;
    this.kill();
  };

  add(chunk: string): void {
    if (this.#stopped) return;
    const recent = this.#output.slice(-100) + chunk;
    this.#output += chunk;
    if (this.#output.length > MAX_OUTPUT_BYTES || this.settings.giveUpOn?.test(recent)) this.#stop();
  }

  end(status: number | undefined): CompilerExit {
    clearTimeout(this.#timer);
    this.settings.signal?.removeEventListener("abort", this.#stop);
    const lines = withoutColour(decodeText(Buffer.from(this.#output, "latin1"))).split(/\r?\n/);
    return { ...(!this.#stopped && { status }), lines, seconds: (performance.now() - this.#started) / 1000 };
  }
}

export function runCapped(command: string[], settings: SpawnSettings): Promise<CompilerExit> {
  const child = spawnCapped(command, settings.memoryBytes, { cwd: settings.cwd, env: settings.env });
  const watchdog = new Watchdog(settings, () => {
    killGroup(child.pid);
    child.stdout?.destroy();
  });
  child.stdout?.on("data", (chunk: string) => watchdog.add(chunk));
  return new Promise((resolve, reject) => {
    child.on("error", (error) => {
      watchdog.end(undefined);
      reject(error);
    });
    child.on("close", (code, killer) => resolve(watchdog.end(code ?? 128 + (killer ? constants.signals[killer] : 0))));
  });
}
