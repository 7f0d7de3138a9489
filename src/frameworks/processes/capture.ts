/** Sends what the processes of a run report to the watch for a stuck job, and to the capture of crashes. */
import type { Ending, Run } from "../../platform/capture.js";
import { Census } from "./census.js";
import { Crashes } from "./crash/capture.js";
import { parseMessage } from "./messages.js";
import { ProcessTree } from "./stacks/proc.js";
import { StuckWatch } from "./stuck/watch.js";

export class ProcessCapture {
  readonly #census: Census;
  readonly #watch: StuckWatch;
  readonly #crashes: Crashes;

  /** Every process of the run starts with `variable` set to `value`. */
  constructor(run: Run, variable: string, value: string) {
    this.#census = new Census(new ProcessTree(variable, value), run.env);
    this.#watch = new StuckWatch(run, this.#census);
    this.#crashes = new Crashes(run, this.#census, () => this.#watch.beforeAbort());
  }

  async hear(bytes: Buffer, release: () => void): Promise<void> {
    const message = parseMessage(bytes);
    if (!message) return;
    if ("signal" in message) return this.#crashes.take(message, release);
    this.#census.noteGroup(message);
    this.#watch.schedule();
  }

  async finish(ending: Ending): Promise<void> {
    await this.#crashes.finish(ending);
    await this.#watch.finish(ending);
  }
}
