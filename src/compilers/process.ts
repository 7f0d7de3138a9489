/** Runs a compiler under a cap on time and memory. */
import { spawn } from "node:child_process";
import { constants } from "node:os";
import { withoutColour } from "../formats/text/lines.js";

export interface Limits {
  seconds: number;
  memoryBytes: number;
}

export const DEFAULT_MEMORY_BYTES = 8 * 1024 ** 3;

export interface Launch extends Limits {
  cwd: string;
  env?: NodeJS.ProcessEnv;
  signal?: AbortSignal;
  /** Ends the run as soon as its output matches. */
  giveUpOn?: RegExp;
}

export interface Outcome {
  /** As a shell has it: 128 and more for a signal. Absent when we stopped it. */
  status?: number;
  /** stdout and stderr together. */
  lines: string[];
  seconds: number;
}

const MAX_OUTPUT_BYTES = 16 << 20;
// RLIMIT_DATA rather than the address space, of which Python and GPU runtimes reserve far more than they use.
const CAPPED = 'ulimit -c 0; ulimit -d "$0" 2>/dev/null; exec "$@" 2>&1';

export function runCapped(command: string[], launch: Launch): Promise<Outcome> {
  const { cwd, env = process.env, signal, giveUpOn } = launch;
  const started = performance.now();
  // In a group of its own, so that a driver's children die with it and Ctrl-C does not look like a crash.
  const child = spawn("/bin/sh", ["-c", CAPPED, String(Math.ceil(launch.memoryBytes / 1024)), ...command], {
    cwd,
    env: { ...env, LC_ALL: "C" },
    detached: true,
    stdio: ["ignore", "pipe", "ignore"],
  });
  let [output, stopped] = ["", false];
  const stop = () => {
    stopped = true;
    try {
      if (child.pid) process.kill(-child.pid, "SIGKILL");
    } catch {
      // It has just ended.
    }
    child.stdout.destroy();
  };
  const timer = setTimeout(stop, Math.min(launch.seconds * 1000, 2 ** 31 - 1));
  signal?.addEventListener("abort", stop);
  if (signal?.aborted) stop();
  child.stdout.setEncoding("latin1").on("data", (chunk: string) => {
    output += chunk;
    if (output.length > MAX_OUTPUT_BYTES || giveUpOn?.test(output.slice(-chunk.length - 100))) stop();
  });
  return new Promise<Outcome>((resolve, reject) => {
    child.on("error", reject).on("close", (code, killer) => {
      const status = code ?? 128 + (killer ? constants.signals[killer] : 0);
      const lines = withoutColour(Buffer.from(output, "latin1").toString()).split(/\r?\n/);
      resolve({ ...(!stopped && { status }), lines, seconds: (performance.now() - started) / 1000 });
    });
  }).finally(() => {
    clearTimeout(timer);
    signal?.removeEventListener("abort", stop);
  });
}
