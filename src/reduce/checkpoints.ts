/**
 * Most candidates of a large C or C++ source differ only near its end, after the headers. So a compiler reads the start
 * once, up to an `#include` of the rest, and is forked there for each candidate. Python is paused in the same way, once
 * it has imported Triton and opens the source.
 */
import { rmSync, writeFileSync } from "node:fs";
import { extname, join } from "node:path";
import type { Forker } from "../compilers/forker.js";
import type { Lab } from "../compilers/lab.js";
import type { Launch, Outcome } from "../compilers/process.js";
import { C_FAMILY } from "../compilers/reproducer/command.js";
import { helpersOf } from "../compilers/reproducer/reproducer.js";

const TAIL = "faultscene-tail.h";
/** A shorter start is read faster than a compiler is loaded. */
const MIN_START_BYTES = 12_000;
/** The next edits will lie a little before this one, so the cut is made this much earlier. */
const MARGIN_BYTES = 3000;
const MAX_FAILED_STARTS = 2;

interface Checkpoint {
  start: string;
  folder: string;
  forker: Forker;
}

function commonLength(a: string, b: string): number {
  let length = 0;
  for (let step = 1 << 16; step > 0; step >>= 4) {
    while (length + step <= a.length && a.slice(length, length + step) === b.slice(length, length + step))
      length += step;
  }
  return length;
}

export class Checkpoints {
  readonly #idle: Checkpoint[] = [];
  #failedStarts = 0;
  #isProven = false;

  constructor(
    private readonly lab: Lab,
    private readonly command: string[],
    private readonly file: string,
    /** The latest source that showed the failure. */
    public best: string,
    private readonly showsFailure: (outcome: Outcome) => Promise<boolean>,
  ) {}

  get #splits(): boolean {
    return C_FAMILY.test(extname(this.file));
  }

  get #tail(): string {
    return this.#splits ? TAIL : this.file;
  }

  /** `undefined` where no checkpoint would help. */
  async run(text: string, launch: Pick<Launch, "signal" | "giveUpOn">): Promise<Outcome | undefined> {
    const checkpoint = await this.#checkpointFor(text, launch.signal);
    if (!checkpoint) return undefined;
    const outcome = await this.#resume(checkpoint, text, launch);
    if (!checkpoint.forker.isAlive) return undefined;
    this.#idle.push(checkpoint);
    return outcome;
  }

  #resume({ start, folder, forker }: Checkpoint, text: string, launch: Partial<Launch>): Promise<Outcome> {
    writeFileSync(join(folder, this.#tail), text.slice(start.length));
    this.lab.runs++;
    return forker.run([], { ...this.lab.limits, ...launch, cwd: folder });
  }

  async #checkpointFor(text: string, signal: AbortSignal | undefined): Promise<Checkpoint | undefined> {
    const changed = text.length - commonLength(text, this.best);
    const cut = this.#splits ? text.lastIndexOf("\n", text.length - changed * 1.5 - MARGIN_BYTES) + 1 : 0;
    const fitting = this.#idle.findIndex(({ start }) => start.length > cut - MIN_START_BYTES && text.startsWith(start));
    if (fitting >= 0) return this.#idle.splice(fitting, 1)[0];
    if ((this.#splits && cut < MIN_START_BYTES) || this.#failedStarts >= MAX_FAILED_STARTS) return undefined;
    const stale = this.#idle.shift();
    stale?.forker.stop();
    if (stale) rmSync(stale.folder, { recursive: true, force: true });
    const [start, folder] = [text.slice(0, cut), this.lab.newFolder()];
    writeFileSync(join(folder, this.file), `${start}#include "${TAIL}"\n`);
    for (const file of [{ name: this.#tail, text: "" }, ...helpersOf(this.command)])
      writeFileSync(join(folder, file.name), file.text);
    const { best } = this;
    const forker = await this.lab.pause(this.command, this.#tail, { cwd: folder, signal });
    // The failure may lie before the cut, or not survive it.
    if (forker && !this.#isProven)
      this.#isProven = await this.showsFailure(await this.#resume({ start, folder, forker }, best, { signal }));
    if (forker && this.#isProven) return { start, folder, forker };
    forker?.stop();
    if (!signal?.aborted) this.#failedStarts++;
    return undefined;
  }
}
