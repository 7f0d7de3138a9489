import { setImmediate as nextLoop } from "node:timers/promises";

/** Lets a few tasks run at once. The rest wait, first come first served. */
export class Semaphore {
  readonly #waiting: (() => void)[] = [];

  constructor(
    private free: number,
    /** How many connections have been accepted so far. */
    private readonly arrivals: () => number,
  ) {}

  async run(task: () => Promise<void>): Promise<void> {
    if (this.free > 0) this.free--;
    else await new Promise<void>((start) => this.#waiting.push(start));
    try {
      await this.#acceptAll();
      await task();
    } finally {
      const next = this.#waiting.shift();
      if (next) next();
      else this.free++;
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
