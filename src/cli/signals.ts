/** Stopping at a signal. Only a job that mostly waits may listen: one that never yields would not hear Ctrl-C. */
import { constants } from "node:os";
import { removeAllTemporary } from "../host/temporary.js";

const STOP_SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;

export function onStop(listener: (signal: NodeJS.Signals) => void): void {
  for (const name of STOP_SIGNALS) process.on(name, listener);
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
