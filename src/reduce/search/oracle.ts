import { createHash } from "node:crypto";
import { hasStart } from "../tokens.js";

/** `promising`: it seems to have the property, and only a test can tell. The first result is never `unknown`. */
export type ScreenResult = "failed" | "promising" | "unknown";
export type Screen = (texts: string[]) => Promise<ScreenResult[]>;

export interface Property {
  holds(text: string, signal: AbortSignal): Promise<boolean>;
  /** Told of each source that the search moves to. The test may then become stricter, but that source stays good. */
  adopt?(text: string, signal: AbortSignal): Promise<void>;
  /** A quick look at many candidates at once, if the compiler allows it. `example` has the property. */
  screen?(example: string): Promise<Screen | undefined>;
  /** Names that the failure mentions. */
  hints?: ReadonlySet<string>;
}

/** Asks whether candidates have a property: several at a time, and none twice. */
export class Oracle {
  readonly #known = new Map<string, boolean>();
  #screen: Promise<Screen | undefined> | undefined;
  /** Megabytes that many candidates start with, and that need not be hashed for each. Set before the first question. */
  commonStart = "";

  constructor(
    private readonly property: Property,
    readonly jobs: number,
    /** Once it is aborted, every question throws its reason. */
    public signal: AbortSignal,
  ) {}

  get hints(): ReadonlySet<string> {
    return this.property.hints ?? new Set();
  }

  async adopt(text: string): Promise<void> {
    await this.property.adopt?.(text, this.signal);
  }

  /** The index of the first that has the property, or -1. The answer does not depend on which run ends first. */
  async first(texts: string[]): Promise<number> {
    const decided = new AbortController();
    const signal = AbortSignal.any([this.signal, decided.signal]);
    const runs = texts.map((text) => this.#holds(text, signal));
    const settled = Promise.allSettled(runs);
    try {
      for (const [index, run] of runs.entries()) if (await run) return index;
      return -1;
    } finally {
      decided.abort();
      await settled;
    }
  }

  async #holds(text: string, signal: AbortSignal): Promise<boolean> {
    signal.throwIfAborted();
    const key = this.#keyOf(text);
    const holds = this.#known.get(key) ?? (await this.property.holds(text, signal));
    signal.throwIfAborted();
    this.#known.set(key, holds);
    return holds;
  }

  async screen(example: () => string): Promise<Screen | undefined> {
    this.#screen ??= this.property.screen?.(example());
    const screen = await this.#screen;
    return screen && ((texts) => this.#screenNew(screen, texts));
  }

  async #screenNew(screen: Screen, texts: string[]): Promise<ScreenResult[]> {
    const keys = texts.map((text) => this.#keyOf(text));
    const passed = keys.findIndex((key) => this.#known.get(key));
    const fresh = [
      ...new Set(texts.filter((_, index) => (passed < 0 || index < passed) && !this.#known.has(keys[index] ?? ""))),
    ];
    const share = Math.ceil(fresh.length / this.jobs);
    const batches = Array.from({ length: this.jobs }, (_, job) => fresh.slice(job * share, (job + 1) * share));
    const results = (await Promise.all(batches.filter((batch) => batch.length > 0).map(screen))).flat();
    this.signal.throwIfAborted();
    return texts.map((text, index) => {
      const key = keys[index] ?? "";
      const result =
        results[fresh.indexOf(text)] ??
        (!this.#known.has(key) ? "unknown" : this.#known.get(key) ? "promising" : "failed");
      if (result === "failed") this.#known.set(key, false);
      return result;
    });
  }

  #keyOf(text: string): string {
    const skipped = hasStart(text, this.commonStart) ? this.commonStart.length : 0;
    return `${skipped} ${createHash("sha1").update(text.slice(skipped)).digest("base64")}`;
  }
}
