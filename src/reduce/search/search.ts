/** Applies as many of a pass's edits as keep the failure, in as few compiler runs as it can. */
import type { Language, OwnPart, Pass, Token } from "../tokens.js";
import { Draft } from "./draft.js";
import { FailedEdits } from "./failed-edits.js";
import type { Oracle, Screen } from "./oracle.js";
import { Queue, type Trial } from "./queue.js";

const SCREEN_WIDTH = { least: 8, most: 200, tokens: 60_000 };
/** Above this the compiler's start-up no longer dominates, which is all that a screen saves. */
const MAX_TOKENS_TO_SCREEN = 4000;
/** How many steps are accepted from the screen alone before a real test checks them. */
const MAX_UNCONFIRMED = 8;
const RESTART_BELOW = 0.8;

/** How many edits to try at once: twice as many after a run of successes, and half as many after a failure. */
class BatchSize {
  #streak = 0;

  constructor(
    public size: number,
    private readonly grows: boolean,
  ) {}

  /** `at` is the first of the trials that did not fail, or their number. */
  update(trials: Trial[], at: number, passed: boolean): void {
    const size = trials[at]?.edits.length ?? Math.max((trials.at(-1)?.edits.length ?? 0) >> 1, 1);
    this.#streak = (at === 0 ? this.#streak : 0) + Number(passed);
    this.size = passed && this.grows && (this.#streak > 1 || size > 1) ? size * 2 : size;
  }
}

export class Search {
  constructor(
    readonly language: Omit<Language, "tokenize">,
    readonly oracle: Oracle,
    /** The best so far. It has always passed the real test. */
    public tokens: Token[],
    private readonly report: (step: string, tokens: number) => void,
    /** How many tokens `print` puts before these. */
    private readonly fixed = 0,
  ) {}

  get text(): string {
    return this.language.print(this.tokens);
  }

  /** Runs the stages until none makes progress. An edit that has failed is tried again only when nothing else is left. */
  async shrink(): Promise<void> {
    const own = this.language.ownPart?.(this.tokens);
    if (own) await this.#shrinkOwn(own);
    else await this.#moveTo(this.tokens);
    for (let before: Token[] | undefined; before !== this.tokens; ) {
      before = this.tokens;
      await this.#runStages(new FailedEdits());
    }
  }

  async #shrinkOwn(own: OwnPart): Promise<void> {
    this.oracle.commonStart = own.start;
    const part = new Search(own, this.oracle, this.tokens.slice(own.from), this.report, own.from);
    try {
      await part.#moveTo(part.tokens);
      await part.#runStages(new FailedEdits());
    } finally {
      this.tokens = this.tokens.slice(0, own.from).concat(part.tokens);
    }
  }

  async #runStages(failures: FailedEdits): Promise<void> {
    const { stages } = this.language;
    const exhausted = new Map<Pass, Token[]>();
    for (let stage = 0; stage < stages.length; ) {
      const before = this.tokens;
      for (const pass of stages[stage] ?? []) {
        if (exhausted.get(pass) === this.tokens) continue;
        exhausted.set(pass, this.tokens);
        await this.sweep(pass, failures);
      }
      stage = this.tokens === before ? stage + 1 : 0;
    }
  }

  /** Tries each edit of a pass once. Returns whether any was kept. With `failures`, an edit must also shrink. */
  async sweep(pass: Pass, failures?: FailedEdits): Promise<boolean> {
    const start = this.tokens;
    const edits = pass.edits(start, this.oracle.hints).filter((edit) => !failures?.has(start, edit));
    const batch = new BatchSize(pass.grouping === "together" ? edits.length : 1, pass.grouping !== "alone");
    let queue = new Queue(edits, new Draft(start), failures !== undefined);
    let patience = MAX_UNCONFIRMED;
    while (!queue.isDone) {
      const size = this.fixed + this.tokens.length;
      this.report(pass.name, size);
      const screen = size <= MAX_TOKENS_TO_SCREEN && (await this.oracle.screen(() => this.text));
      if (screen) {
        const ahead = queue.copy();
        const steps = await this.#screenAhead(ahead, batch, screen, patience);
        if (steps === 0 || (await this.#confirm(ahead.draft))) queue = ahead;
        // Go again one step at a time. A step that then fails is known to the oracle, and the screen passes over it.
        else patience = 1;
      } else await this.#testNext(queue, batch);
      // A large cut leaves much code unused, which the earlier passes remove far more cheaply.
      if (failures && this.tokens.length < start.length * RESTART_BELOW && pass.grouping === undefined) break;
    }
    for (const edit of queue.rejected) failures?.add(start, edit);
    return this.tokens !== start;
  }

  async #moveTo(tokens: Token[]): Promise<void> {
    this.tokens = tokens;
    await this.oracle.adopt(this.text);
  }

  #print(trials: Trial[]): string[] {
    return trials.map(({ draft }) => this.language.print(draft.tokens));
  }

  async #confirm({ tokens }: Draft): Promise<boolean> {
    const holds = (await this.oracle.first([this.language.print(tokens)])) === 0;
    if (holds) await this.#moveTo(tokens);
    return holds;
  }

  async #testNext(queue: Queue, batch: BatchSize): Promise<void> {
    const trials = queue.plan(batch.size, this.oracle.jobs);
    const passed = await this.oracle.first(this.#print(trials));
    const winner = trials[passed];
    for (const failed of trials.slice(0, winner ? passed : undefined)) queue.reject(failed);
    batch.update(trials, winner ? passed : trials.length, winner !== undefined);
    if (!winner) return;
    queue.accept(winner);
    await this.#moveTo(winner.draft.tokens);
  }

  /** Accepts up to `limit` trials from the screen alone, and returns how many. */
  async #screenAhead(queue: Queue, batch: BatchSize, screen: Screen, limit: number): Promise<number> {
    const widest = Math.min(SCREEN_WIDTH.most, Math.ceil(SCREEN_WIDTH.tokens / (this.tokens.length + 1)));
    let [steps, width] = [0, Math.min(SCREEN_WIDTH.least * 4, widest)];
    while (steps < limit) {
      const trials = queue.plan(batch.size, width * this.oracle.jobs);
      if (trials.length === 0) break;
      const results = await screen(this.#print(trials));
      for (const [at, trial] of trials.entries()) if (results[at] === "failed") queue.reject(trial);
      const first = results.findIndex((result) => result !== "failed");
      const winner = results[first] === "promising" ? trials[first] : undefined;
      batch.update(trials, first < 0 ? trials.length : first, winner !== undefined);
      // What follows a crash is not compiled, so writing much of it is wasted.
      width = Math.min(winner ? Math.max(SCREEN_WIDTH.least, first * 3) : width * 4, widest);
      if (!winner) continue;
      queue.accept(winner);
      steps++;
    }
    return steps;
  }
}
