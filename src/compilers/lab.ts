/** The scratch folders in which sources are compiled, and the count of those runs. */

import { constants, mkdtempSync, rmSync, statfsSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { isAccessible } from "../host/files.js";
import { Forker } from "./forker.js";
import { type Launch, type Limits, type Outcome, runCapped } from "./process.js";
import { helpersOf } from "./reproducer/reproducer.js";

export interface Sample {
  name: string;
  text: string;
}

/** For the runs whose output is kept. */
export const WITH_SYMBOLS = { LLVM_DISABLE_SYMBOLIZATION: undefined };

export class Lab {
  readonly folder: string;
  runs = 0;
  /** Stops the runs that have no signal of their own. */
  signal?: AbortSignal;
  /** Whether `runForked` may fork. */
  forks = true;
  readonly #forkers: Forker[] = [];
  /** By program. `undefined` for one that cannot be forked. */
  readonly #idle = new Map<string, Forker[] | undefined>();

  constructor(
    public limits: Limits,
    private readonly env: Readonly<NodeJS.ProcessEnv> = process.env,
    parent = tmpdir(),
  ) {
    this.folder = mkdtempSync(join(parent, "faultscene-lab-"));
  }

  newFolder(): string {
    return mkdtempSync(join(this.folder, "run-"));
  }

  /** LLVM's symbolizer would double the time of each crash. */
  #launch(cwd: string, launch: Partial<Launch>): Launch {
    const env = { ...this.env, TMPDIR: this.folder, LLVM_DISABLE_SYMBOLIZATION: "1", ...launch.env };
    return { ...this.limits, ...launch, cwd, env, signal: launch.signal ?? this.signal };
  }

  /** Runs a command in a folder of the caller's. */
  runIn(cwd: string, command: string[], launch: Partial<Launch> = {}): Promise<Outcome> {
    this.runs++;
    return runCapped(command, this.#launch(cwd, launch));
  }

  /** Runs a command in a new folder that holds only these files. */
  run(command: string[], files: Sample[], launch: Partial<Launch> = {}): Promise<Outcome> {
    return this.#among([...files, ...helpersOf(command)], (cwd) =>
      this.runIn(cwd, command, { ...launch, env: { TMPDIR: cwd, ...launch.env } }),
    );
  }

  /** Like `run`, without the time that the compiler takes to load. */
  async runForked(
    command: string[],
    files: Sample[],
    launch: Pick<Launch, "signal" | "giveUpOn"> = {},
  ): Promise<Outcome> {
    const [program = "", ...args] = command;
    const forker = this.forks ? await this.#forkerOf(program) : undefined;
    if (!forker) return this.run(command, files, launch);
    this.runs++;
    const outcome = await this.#among([...files, ...helpersOf(command)], (cwd) =>
      forker.run(args, { ...this.limits, ...launch, cwd }),
    );
    if (!forker.isAlive) return this.run(command, files, launch);
    this.#idle.get(program)?.push(forker);
    return outcome;
  }

  async #forkerOf(program: string): Promise<Forker | undefined> {
    if (!this.#idle.has(program)) this.#idle.set(program, []);
    const idle = this.#idle.get(program);
    if (!idle || idle.length > 0) return idle?.pop();
    const forker = await this.pause([program], "main", { cwd: this.folder });
    if (!forker) this.#idle.set(program, undefined);
    return forker;
  }

  /** Starts a command, and pauses it at `main` or as it opens the file of that name. */
  async pause(command: string[], at: string, launch: Pick<Launch, "cwd" | "signal">): Promise<Forker | undefined> {
    const forker = await Forker.start(command, at, this.#launch(launch.cwd, launch));
    if (forker) this.#forkers.push(forker);
    return forker;
  }

  async #among(files: Sample[], work: (cwd: string) => Promise<Outcome>): Promise<Outcome> {
    const cwd = this.newFolder();
    try {
      for (const { name, text } of files) writeFileSync(join(cwd, name), text);
      return await work(cwd);
    } finally {
      rmSync(cwd, { recursive: true, force: true, maxRetries: 3 });
    }
  }

  remove(): void {
    for (const forker of this.#forkers) forker.stop();
    rmSync(this.folder, { recursive: true, force: true, maxRetries: 3 });
  }
}

const MIN_FREE_BYTES = 2 ** 31;

/** Where tens of thousands of small files are quickest made and removed. */
export function quickestParent(): string {
  const { bavail = 0, bsize = 0 } = isAccessible("/dev/shm", constants.W_OK) ? statfsSync("/dev/shm") : {};
  return bavail * bsize >= MIN_FREE_BYTES ? "/dev/shm" : tmpdir();
}
