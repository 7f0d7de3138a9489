/**
 * Most candidates of a large C or C++ source differ only near its end, after the headers. So a compiler reads the start
 * once, up to an `#include` of the rest, and is forked there for each candidate. Python is paused in the same way, once
 * it has imported Triton and opens the source.
 */
import { rmSync, writeFileSync } from "node:fs";
import { extname, join } from "node:path";
import type { ForkServer } from "../compilers/fork-server.js";
import type { CompilerExit, SpawnSettings } from "../compilers/process.js";
import { C_FAMILY } from "../compilers/reproducer/command.js";
import { helpersOf } from "../compilers/reproducer/reproducer.js";
import type { Workspace } from "../compilers/workspace.js";

const TAIL = "faultscene-tail.h";
/** A shorter start is read faster than a compiler is loaded. */
const MIN_START_BYTES = 12_000;
/** The next edits will lie a little before this one, so the cut is made this much earlier. */
const MARGIN_BYTES = 3000;
const MAX_FAILED_STARTS = 2;

interface Checkpoint {
  start: string;
  folder: string;
  server: ForkServer;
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
    private readonly workspace: Workspace,
    private readonly command: string[],
    private readonly file: string,
    /** The latest source that showed the failure. */
    public best: string,
    private readonly showsFailure: (outcome: CompilerExit) => Promise<boolean>,
  ) {}

  get #splits(): boolean {
    return C_FAMILY.test(extname(this.file));
  }

  get #tail(): string {
    return this.#splits ? TAIL : this.file;
  }

  /** `undefined` where no checkpoint would help. */
  async run(text: string, settings: Pick<SpawnSettings, "signal" | "giveUpOn">): Promise<CompilerExit | undefined> {
    const checkpoint = await this.#checkpointFor(text, settings.signal);
    if (!checkpoint) return undefined;
    const outcome = await this.#resume(checkpoint, text, settings);
    if (!checkpoint.server.isAlive) return undefined;
    this.#idle.push(checkpoint);
    return outcome;
  }

  #resume(
    { start, folder, server }: Checkpoint,
    text: string,
    settings: Partial<SpawnSettings>,
  ): Promise<CompilerExit> {
    writeFileSync(join(folder, this.#tail), text.slice(start.length));
    this.workspace.runs++;
    return server.run([], { ...this.workspace.limits, ...settings, cwd: folder });
  }

  async #checkpointFor(text: string, signal: AbortSignal | undefined): Promise<Checkpoint | undefined> {
    const changed = text.length - commonLength(text, this.best);
    const cut = this.#splits ? text.lastIndexOf("\n", text.length - changed * 1.5 - MARGIN_BYTES) + 1 : 0;
    const fitting = this.#idle.findIndex(({ start }) => start.length > cut - MIN_START_BYTES && text.startsWith(start));
    if (fitting >= 0) return this.#idle.splice(fitting, 1)[0];
    if ((this.#splits && cut < MIN_START_BYTES) || this.#failedStarts >= MAX_FAILED_STARTS) return undefined;
    const stale = this.#idle.shift();
    stale?.server.stop();
    if (stale) rmSync(stale.folder, { recursive: true, force: true });
    const [start, folder] = [text.slice(0, cut), this.workspace.newFolder()];
    writeFileSync(join(folder, this.file), `${start}#include "${TAIL}"\n`);
    for (const file of [{ name: this.#tail, text: "" }, ...helpersOf(this.command)])
      writeFileSync(join(folder, file.name), file.text);
    const { best } = this;
    const server = await this.workspace.pause(this.command, this.#tail, { cwd: folder, signal });
    // The failure may lie before the cut, or not survive it.
    if (server && !this.#isProven)
      this.#isProven = await this.showsFailure(await this.#resume({ start, folder, server }, best, { signal }));
    if (server && this.#isProven) return { start, folder, server };
    server?.stop();
    if (!signal?.aborted) this.#failedStarts++;
    return undefined;
  }
}
