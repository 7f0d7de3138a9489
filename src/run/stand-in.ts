/** Makes `faultscene run` look like the program to its caller: signals are forwarded, and descriptors released. */
import { closeSync, openSync } from "node:fs";
import { constants, devNull } from "node:os";
import { setImmediate as nextTurn } from "node:timers/promises";
import { type Caller, ignoresSignal } from "./caller.js";
import { reapOrphans } from "./orphans.js";

/** The signals that would end `run`, and that someone may send on purpose. */
const FORWARDED: NodeJS.Signals[] = [
  "SIGHUP",
  "SIGINT",
  "SIGQUIT",
  "SIGTERM",
  "SIGUSR1",
  "SIGUSR2",
  "SIGALRM",
  "SIGVTALRM",
  "SIGXCPU",
  "SIGABRT",
  "SIGPWR",
];

export class StandIn {
  #early?: NodeJS.Signals;
  #forward = (signal: NodeJS.Signals): void => {
    if (!ignoresSignal(this.caller, constants.signals[signal])) this.#early ??= signal;
  };

  /** The listeners stay after the program has ended, so that a launcher's SIGTERM cannot cost a scene. */
  constructor(private readonly caller: Caller) {
    for (const signal of FORWARDED) process.on(signal, () => this.#forward(signal));
    if (process.pid === 1) reapOrphans();
  }

  /** A signal that came during the set-up, and so would have ended the program as it started. */
  async earlySignal(): Promise<NodeJS.Signals | undefined> {
    // Signals are delivered between one turn of the event loop and the next.
    await nextTurn();
    await nextTurn();
    return this.#early;
  }

  forwardTo(send: (signal: NodeJS.Signals) => void): void {
    this.#forward = send;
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
