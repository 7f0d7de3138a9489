import { setImmediate as nextLoop } from "node:timers/promises";
import { Semaphore } from "es-toolkit/promise";

/** Lets a few tasks run at once. The rest wait, first come first served. */
export class CaptureQueue {
  readonly #semaphore: Semaphore;

  constructor(
    atOnce: number,
    /** How many connections have been accepted so far. */
    private readonly arrivals: () => number,
  ) {
    this.#semaphore = new Semaphore(atOnce);
  }

  async run<Result>(task: () => Promise<Result>): Promise<Result> {
    await this.#semaphore.acquire();
    try {
      await this.#acceptAll();
      return await task();
    } finally {
      this.#semaphore.release();
    }
  }

  /** Node.js accepts one connection in each pass of its loop. Behind slow passes, a process would give up waiting. */
  async #acceptAll(): Promise<void> {
    for (let before = -1; before !== this.arrivals(); ) {
      before = this.arrivals();
      await nextLoop();
      await nextLoop();
    }
  }
}
