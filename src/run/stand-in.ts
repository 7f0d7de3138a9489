/** Makes `faultscene run` look like the program to its caller: signals are forwarded, and descriptors released. */
import { closeSync, openSync } from "node:fs";
import { constants, devNull } from "node:os";
import { setImmediate as nextTurn } from "node:timers/promises";
import { type Caller, ignoresSignal } from "./caller.js";
import { reapOrphans } from "./orphans.js";

/** These ask a program to end, so one that comes during the set-up keeps it from starting. */
const ENDING: NodeJS.Signals[] = ["SIGHUP", "SIGINT", "SIGQUIT", "SIGTERM", "SIGXCPU", "SIGABRT"];
/** These are messages. SIGPIPE and SIGXFSZ are in neither list, since our own writes may raise them. */
const MESSAGES: NodeJS.Signals[] = [
  "SIGUSR1",
  "SIGUSR2",
  "SIGALRM",
  "SIGVTALRM",
  "SIGIO",
  "SIGPWR",
  "SIGSTKFLT",
  "SIGURG",
  "SIGWINCH",
];
const MAX_HOLD_MS = 2000;
const UNREACHABLE_INSPECTOR = "--inspect-port=127.255.255.255:0";

/** Until it has a listener, SIGUSR1 starts Node.js's inspector, which bin/faultscene has put out of reach. */
async function stopInspector(): Promise<boolean> {
  // That port is 0 until the inspector has taken one.
  if (!process.env.NODE_OPTIONS?.includes(UNREACHABLE_INSPECTOR) || process.debugPort === 0) return false;
  (await import("node:inspector")).close();
  return true;
}

export class StandIn {
  /** When the program was last asked to end, by `Date.now()`. */
  askedToEnd?: number;
  #early?: NodeJS.Signals;
  /** Until the program has had time to set its handlers. */
  #held?: NodeJS.Signals[] = [];
  #forward = (_signal: NodeJS.Signals): void => {};

  /** The listeners stay after the program has ended, so that a launcher's SIGTERM cannot cost a scene. */
  constructor(private readonly caller: Caller) {
    for (const signal of ENDING) {
      process.on(signal, () => {
        this.askedToEnd = Date.now();
        if (!ignoresSignal(caller, constants.signals[signal])) this.#early ??= signal;
        this.#forward(signal);
      });
    }
    for (const signal of MESSAGES) process.on(signal, () => this.#held?.push(signal) ?? this.#forward(signal));
    if (process.pid === 1) reapOrphans();
  }

  /** A signal that came during the set-up, and so would have ended the program as it started. */
  async earlySignal(): Promise<NodeJS.Signals | undefined> {
    // Signals are delivered between one turn of the event loop and the next.
    await nextTurn();
    await nextTurn();
    if (await stopInspector()) this.#held?.unshift("SIGUSR1");
    return this.#early;
  }

  /** The program starts late by our set-up, so it is given as long before it gets a message. */
  forwardTo(send: (signal: NodeJS.Signals) => void): void {
    this.#forward = send;
    const release = (): void => {
      for (const signal of this.#held ?? []) this.#forward(signal);
      this.#held = undefined;
    };
    setTimeout(release, Math.min(1000 * process.uptime(), MAX_HOLD_MS)).unref();
  }

  /** Closes our copies of the program's descriptors, so that a pipe ends when the program closes it. */
  releaseDescriptors(): void {
    for (const descriptor of this.caller.descriptors) closeSync(descriptor);
    // `run` writes only to stderr. A new descriptor gets the lowest number that is free.
    for (const descriptor of [0, 1]) {
      closeSync(descriptor);
      openSync(devNull, "r+");
    }
  }
}
