/** Stopping at a signal. Only a job that mostly waits may listen: one that never yields would not hear Ctrl-C. */
import { constants } from "node:os";
import { removeAllTemporary } from "../host/temporary.js";
import { warn } from "./output.js";

const STOP_SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;

export function onStop(listener: (signal: NodeJS.Signals) => void): void {
  for (const name of STOP_SIGNALS) process.on(name, listener);
}

/** Lets the first signal stop a reduction. Later ones are ignored, since writing its result takes only seconds. */
export async function interruptible<Result>(work: (signal: AbortSignal) => Promise<Result>): Promise<Result> {
  const stop = new AbortController();
  const listener = () => {
    if (!stop.signal.aborted) warn("stopping: scrubbing the best result so far, for at most 10 s");
    stop.abort();
  };
  onStop(listener);
  try {
    return await work(stop.signal);
  } finally {
    for (const name of STOP_SIGNALS) process.off(name, listener);
  }
}

export function dieOf(signal: NodeJS.Signals): never {
  // Removing the last listener restores the default action, also where Node.js has set one of its own.
  if (signal !== "SIGKILL") process.on(signal, () => {}).removeAllListeners(signal);
  process.kill(process.pid, signal);
  // PID 1 cannot be killed from inside its namespace.
  process.exit(128 + constants.signals[signal]);
}

export function cleanUpOnStop(): void {
  onStop((signal) => {
    removeAllTemporary();
    dieOf(signal);
  });
}
