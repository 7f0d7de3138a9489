/**
 * Most candidates of a large C or C++ source differ only near its end, after the headers. So a compiler reads the start
 * once, up to an `#include` of the rest, and is forked there for each candidate. Python is paused in the same way, once
 * it has imported Triton and opens the source.
 */
import { rmSync, writeFileSync } from "node:fs";
import { extname, join } from "node:path";
import type { CompilerExit, SpawnSettings } from "../compilers/process.js";
import { C_FAMILY } from "../compilers/reproducer/command.js";
import { helpersOf, type Reproducer } from "../compilers/reproducer/reproducer.js";
import type { Workspace } from "../compilers/workspace.js";
import { HEADER, needsPrecompiled, Precompiled } from "./precompiled.js";
import { hasStart } from "./tokens.js";

const TAIL = "faultscene-tail.h";
/** A shorter start is read faster than a compiler is loaded. */
const MIN_START_BYTES = 12_000;
const MIN_PRECOMPILED_BYTES = 200_000;
/** The next edits will lie a little before this one, so the cut is made this much earlier. */
const MARGIN_BYTES = 3000;
/** A checkpoint serves while it has read this share of what a new one would. */
const GOOD_ENOUGH = 0.9;
/** Spares a candidate that has lost a crash in the parser the templates and the code generation at the end. */
const EARLY_END = { text: "extern int faultscene_end[-1];\n", shows: /: error: .*faultscene_end/ };
const MAX_FAILED_STARTS = 2;
/** Behind this much of the user's code, a later cut than the end of the headers is worth its start. */
const MAX_PLANNED_TAIL_BYTES = 300_000;
/** A fork copies page tables, and a compiler that has read its headers holds hundreds of megabytes. */
const HUGE_PAGES = { GLIBC_TUNABLES: "glibc.malloc.hugetlb=1" };

/** Whether a run reached the end of the last declaration with no error. */
export function endedEarly({ lines }: CompilerExit): boolean {
  return EARLY_END.shows.test(lines.find((line) => /\berror: /.test(line)) ?? "");
}

interface Checkpoint {
  start: string;
  folder: string;
  /** `undefined` if it has been lost. */
  resume(settings: Partial<SpawnSettings>): Promise<CompilerExit | undefined>;
  stop?(): void;
}

function commonLength(a: string, b: string): number {
  let length = 0;
  for (let step = 1 << 16; step > 0; step >>= 4) {
    while (length + step <= a.length && a.slice(length, length + step) === b.slice(length, length + step))
      length += step;
  }
  return length;
}

export interface CheckpointPlan {
  /** Whether a run of the best source ended as it should. */
  isExpected(outcome: CompilerExit): Promise<boolean> | boolean;
  /** What most sources will start with: the headers. One checkpoint serves them all. */
  start?: string;
  /** The run may end with the last declaration, if the best source has crashed by then. */
  mayEndEarly?: boolean;
}

export class Checkpoints {
  readonly #idle: Checkpoint[] = [];
  readonly #file: string;
  readonly #precompiled?: Precompiled;
  #failedStarts = 0;
  /** What follows each candidate. Absent until a checkpoint has been seen to work. */
  #ending?: string;
  /** The run that showed it, which is often the next one asked for. */
  #proof?: { text: string; outcome: CompilerExit };

  constructor(
    private readonly workspace: Workspace,
    /** The caller keeps its text up to date. */
    private readonly best: Reproducer,
    private readonly plan: CheckpointPlan,
  ) {
    this.#file = best.file;
    if (needsPrecompiled(best.command)) this.#precompiled = new Precompiled(workspace, best.command);
  }

  get endsEarly(): boolean {
    return this.#ending === EARLY_END.text;
  }

  get #splits(): boolean {
    return C_FAMILY.test(extname(this.#file));
  }

  get #tail(): string {
    return this.#splits ? TAIL : this.#file;
  }

  /** `undefined` where no checkpoint would help. */
  async run(text: string, settings: Pick<SpawnSettings, "signal" | "giveUpOn">): Promise<CompilerExit | undefined> {
    const checkpoint = await this.#checkpointFor(text, settings.signal);
    if (!checkpoint) return undefined;
    const proof = this.#proof?.text === text ? this.#proof.outcome : undefined;
    this.#proof = undefined;
    const outcome = proof ?? (await this.#resume(checkpoint, text, this.#ending, settings));
    if (outcome) this.#idle.push(checkpoint);
    return outcome;
  }

  #resume(
    { start, folder, resume }: Checkpoint,
    text: string,
    ending: string | undefined,
    settings: Partial<SpawnSettings>,
  ) {
    writeFileSync(join(folder, this.#tail), text.slice(start.length) + (ending ?? ""));
    return resume(settings);
  }

  /** The failure may lie before the cut, or not survive it. */
  async #prove(checkpoint: Checkpoint, text: string, signal: AbortSignal | undefined): Promise<void> {
    for (const ending of this.#splits && this.plan.mayEndEarly ? [EARLY_END.text, ""] : [""]) {
      const outcome = await this.#resume(checkpoint, text, ending, { signal, giveUpOn: EARLY_END.shows });
      if (!outcome || !(await this.plan.isExpected(outcome))) continue;
      [this.#ending, this.#proof] = [ending, { text, outcome }];
      return;
    }
  }

  #cutFor(text: string): number {
    const { start } = this.plan;
    if (!this.#splits) return 0;
    if (start && hasStart(text, start) && text.length - start.length < MAX_PLANNED_TAIL_BYTES) return start.length;
    const changed = text.length - commonLength(text, this.best.text);
    return text.lastIndexOf("\n", text.length - changed * 1.5 - MARGIN_BYTES) + 1;
  }

  async #checkpointFor(text: string, signal: AbortSignal | undefined): Promise<Checkpoint | undefined> {
    const cut = this.#cutFor(text);
    const isPlanned = cut === this.plan.start?.length;
    const fitting = this.#idle.findIndex(
      ({ start }) => start.length > cut * GOOD_ENOUGH - MIN_START_BYTES && hasStart(text, start),
    );
    if (fitting >= 0) return this.#idle.splice(fitting, 1)[0];
    // Precompiling takes longer than compiling, and pays only for a start that many candidates will share.
    const least = this.#precompiled ? Math.max(MIN_PRECOMPILED_BYTES, text.length * GOOD_ENOUGH) : MIN_START_BYTES;
    if ((this.#splits && !isPlanned && cut < least) || this.#failedStarts >= MAX_FAILED_STARTS) return undefined;
    const stale = this.#idle.shift();
    if (stale) this.#discard(stale);
    const best = this.best.text;
    const checkpoint = await this.#start(text.slice(0, cut), signal);
    if (checkpoint && this.#ending === undefined) await this.#prove(checkpoint, best, signal);
    if (checkpoint && this.#ending !== undefined) return checkpoint;
    if (checkpoint) this.#discard(checkpoint);
    if (!signal?.aborted) this.#failedStarts++;
    return undefined;
  }

  async #start(start: string, signal: AbortSignal | undefined): Promise<Checkpoint | undefined> {
    const { workspace } = this;
    const [{ command }, folder] = [this.best, workspace.newFolder()];
    const head = this.#precompiled ? `#include "${HEADER}"\n` : start;
    writeFileSync(join(folder, this.#file), `${head}#include "${TAIL}"\n`);
    for (const file of [{ name: this.#tail, text: "" }, ...helpersOf(command)])
      writeFileSync(join(folder, file.name), file.text);
    if (this.#precompiled) {
      const resume = (settings: Partial<SpawnSettings>) => workspace.runIn(folder, command, settings);
      return (await this.#precompiled.provide(start, folder)) ? { start, folder, resume } : undefined;
    }
    const server = await workspace.pause(command, this.#tail, { cwd: folder, signal, env: HUGE_PAGES });
    if (!server) return undefined;
    const resume = async (settings: Partial<SpawnSettings>) => {
      workspace.runs++;
      const outcome = await server.run([], { ...workspace.limits, ...settings, cwd: folder });
      return server.isAlive ? { ...outcome, lines: [...server.earlierLines, ...outcome.lines] } : undefined;
    };
    return { start, folder, resume, stop: () => server.stop() };
  }

  #discard({ folder, stop }: Checkpoint): void {
    stop?.();
    rmSync(folder, { recursive: true, force: true });
  }
}
