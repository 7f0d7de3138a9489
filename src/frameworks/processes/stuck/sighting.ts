/** A look at which the job stood still, and what later looks say of it. */
import type { ProcessStacks } from "../stacks/file.js";
import type { Job, JobView } from "./job.js";
import type { Place } from "./local.js";

/** One look may catch a thread that only woke to be told to end. */
const LOOKS_TO_GO_ON = 2;
/** A process ends when its work is done, but also as a job is torn down, which takes a while. */
const LOOKS_AFTER_AN_END = 30;

export class Sighting {
  readonly time = new Date();
  #movedLooks = 0;
  #looksNeeded = LOOKS_TO_GO_ON;

  constructor(
    readonly processes: ProcessStacks[],
    /** The threads that stand still. */
    readonly places: Place[],
    /** For ranks. `deadline` is the earliest that their wait can time out, by `Date.now()`. */
    readonly of?: { job: Job; view: JobView; deadline: number },
  ) {}

  get mayHaveTimedOut(): boolean {
    return this.of !== undefined && Date.now() >= this.of.deadline;
  }

  get seconds(): number {
    return (Date.now() - this.time.getTime()) / 1000;
  }

  get hasGoneOn(): boolean {
    return this.#movedLooks >= this.#looksNeeded;
  }

  /** Returns whether any of its threads has moved or ended. */
  follow(later: ProcessStacks[]): boolean {
    if (later === this.processes) return false;
    const processOf = ({ process }: Place) => later.find(({ pid }) => pid === process.pid);
    const moved = this.places.filter((place) => {
      const measure = place.thread.asleep > 0 ? "asleep" : "inFunction";
      const thread = processOf(place)?.threads.find(({ id }) => id === place.thread.id);
      return !thread || thread[measure] <= Math.max(place.thread[measure], this.seconds / 2);
    });
    if (!this.places.every(processOf)) this.#looksNeeded = LOOKS_AFTER_AN_END;
    this.#movedLooks = moved.length === this.places.length ? this.#movedLooks + 1 : 0;
    return moved.length > 0;
  }

  /** Once a timeout has struck, ranks leave their collectives and end. Such a look says less than the one before. */
  saysMoreThan(later: Sighting): boolean {
    const [own, other] = [this.of?.view.standstill, later.of?.view.standstill];
    if (!own || !other || !this.mayHaveTimedOut || this.of?.job !== later.of?.job) return false;
    const waiting = new Set(other.waiting.map(({ rank }) => rank));
    return own.waiting.some(({ rank }) => !waiting.has(rank)) || other.waited < own.waited;
  }
}
