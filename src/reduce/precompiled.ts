/** GCC's C++ front end reads every token before it parses one, so a pause saves nothing. A precompiled header does. */
import { linkSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { OUTPUTS, without } from "../compilers/reproducer/command.js";
import type { Workspace } from "../compilers/workspace.js";

export const HEADER = "faultscene-start.h";
const FILES = [HEADER, `${HEADER}.gch`];
/** Before GCC 13, and since. */
const SPELLINGS = [[`--output-pch=${HEADER}.gch`], ["--output-pch", `${HEADER}.gch`]];

export function needsPrecompiled([program = ""]: string[]): boolean {
  return program.endsWith("cc1plus");
}

/** Holds the latest header, for all jobs to share. */
export class Precompiled {
  #latest?: { start: string; folder: string; built: Promise<boolean> };

  constructor(
    private readonly workspace: Workspace,
    private readonly command: string[],
  ) {}

  /** Puts `start` into a folder as HEADER, precompiled. Returns whether that could be done. */
  async provide(start: string, to: string): Promise<boolean> {
    if (this.#latest?.start !== start) {
      const [stale, folder] = [this.#latest, this.workspace.newFolder()];
      this.#latest = { start, folder, built: this.#build(start, folder) };
      await stale?.built;
      if (stale) rmSync(stale.folder, { recursive: true, force: true });
    }
    const latest = this.#latest;
    if (latest.start !== start || !(await latest.built) || latest !== this.#latest) return false;
    for (const name of FILES) linkSync(join(latest.folder, name), join(to, name));
    return true;
  }

  async #build(start: string, folder: string): Promise<boolean> {
    writeFileSync(join(folder, HEADER), start);
    for (const spelling of SPELLINGS) {
      const command = [...without(this.command, OUTPUTS), HEADER, "-o", "start.s", ...spelling];
      const { status, lines } = await this.workspace.runIn(folder, command);
      if (!lines.some((line) => line.includes("output-pch"))) return status === 0;
    }
    return false;
  }
}
