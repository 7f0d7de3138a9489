/** The scratch folders in which sources are compiled, and the count of those runs. */

import { constants, mkdtempSync, rmSync, statfsSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { isAccessible } from "../host/files.js";
import { ForkServer } from "./fork-server.js";
import { type CompilerExit, type RunLimits, runCapped, type SpawnSettings } from "./process.js";
import { helpersOf } from "./reproducer/reproducer.js";

export interface SourceFile {
  name: string;
  text: string;
}

/** Turns LLVM's symbolizer back on, for the runs whose output is kept. */
export const WITH_SYMBOLS = { LLVM_DISABLE_SYMBOLIZATION: undefined };

export class Workspace {
  readonly folder: string;
  runs = 0;
  /** Stops the runs that have no signal of their own. */
  signal?: AbortSignal;
  /** Whether `runForked` may fork. */
  forks = true;
  readonly #servers: ForkServer[] = [];
  /** By program. `undefined` for one that cannot be forked. */
  readonly #idle = new Map<string, ForkServer[] | undefined>();

  constructor(
    public limits: RunLimits,
    readonly env: Readonly<NodeJS.ProcessEnv> = process.env,
    parent = tmpdir(),
  ) {
    this.folder = mkdtempSync(join(parent, "faultscene-lab-"));
  }

  newFolder(): string {
    return mkdtempSync(join(this.folder, "run-"));
  }

  /** LLVM's symbolizer would double the time of each crash. */
  #settings(cwd: string, settings: Partial<SpawnSettings>): SpawnSettings {
    const env = { ...this.env, TMPDIR: this.folder, LLVM_DISABLE_SYMBOLIZATION: "1", ...settings.env };
    return { ...this.limits, ...settings, cwd, env, signal: settings.signal ?? this.signal };
  }

  /** Runs a command in a folder of the caller's. */
  runIn(cwd: string, command: string[], settings: Partial<SpawnSettings> = {}): Promise<CompilerExit> {
    this.runs++;
    return runCapped(command, this.#settings(cwd, settings));
  }

  /** Runs a command in a new folder that holds only these files. */
  run(command: string[], files: SourceFile[], settings: Partial<SpawnSettings> = {}): Promise<CompilerExit> {
    return this.#inFolderWith([...files, ...helpersOf(command)], (cwd) =>
      this.runIn(cwd, command, { ...settings, env: { TMPDIR: cwd, ...settings.env } }),
    );
  }

  /** Like `run`, without the time that the compiler takes to load. */
  async runForked(
    command: string[],
    files: SourceFile[],
    settings: Pick<SpawnSettings, "signal" | "giveUpOn"> = {},
  ): Promise<CompilerExit> {
    const [program = "", ...args] = command;
    const server = this.forks ? await this.#serverOf(program) : undefined;
    if (!server) return this.run(command, files, settings);
    this.runs++;
    const outcome = await this.#inFolderWith([...files, ...helpersOf(command)], (cwd) =>
      server.run(args, { ...this.limits, ...settings, cwd }),
    );
    if (!server.isAlive) return this.run(command, files, settings);
    this.#idle.get(program)?.push(server);
    return outcome;
  }

  async #serverOf(program: string): Promise<ForkServer | undefined> {
    if (!this.#idle.has(program)) this.#idle.set(program, []);
    const idle = this.#idle.get(program);
    if (!idle || idle.length > 0) return idle?.pop();
    const server = await this.pause([program], "main", { cwd: this.folder });
    if (!server) this.#idle.set(program, undefined);
    return server;
  }

  /** Starts a command, and pauses it at `main` or as it opens the file of that name. */
  async pause(
    command: string[],
    at: string,
    settings: Pick<SpawnSettings, "cwd" | "signal" | "env">,
  ): Promise<ForkServer | undefined> {
    const server = await ForkServer.start(command, at, this.#settings(settings.cwd, settings));
    if (server) this.#servers.push(server);
    return server;
  }

  async #inFolderWith(files: SourceFile[], work: (cwd: string) => Promise<CompilerExit>): Promise<CompilerExit> {
    const cwd = this.newFolder();
    try {
      for (const { name, text } of files) writeFileSync(join(cwd, name), text);
      return await work(cwd);
    } finally {
      rmSync(cwd, { recursive: true, force: true, maxRetries: 3 });
    }
  }

  remove(): void {
    for (const server of this.#servers) server.stop();
    rmSync(this.folder, { recursive: true, force: true, maxRetries: 3 });
  }
}

const MIN_FREE_BYTES = 2 ** 31;

/** Where tens of thousands of small files are quickest made and removed. */
export function quickestParent(): string {
  const { bavail = 0, bsize = 0 } = isAccessible("/dev/shm", constants.W_OK) ? statfsSync("/dev/shm") : {};
  return bavail * bsize >= MIN_FREE_BYTES ? "/dev/shm" : tmpdir();
}
