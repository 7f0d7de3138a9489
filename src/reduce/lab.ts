/** The scratch folders in which candidates are compiled, and the count of those runs. */
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type Launch, type Limits, type Outcome, runCapped } from "../compilers/process.js";
import { helpersOf } from "../compilers/reproducer/reproducer.js";

export interface Sample {
  name: string;
  text: string;
}

export class Lab {
  readonly folder = mkdtempSync(join(tmpdir(), "faultscene-reduce-"));
  runs = 0;

  constructor(public limits: Limits) {}

  /** The symbolizer would double the time of each crash. */
  get env(): NodeJS.ProcessEnv {
    return { ...process.env, TMPDIR: this.folder, LLVM_DISABLE_SYMBOLIZATION: "1" };
  }

  /** Runs a command in a new folder that holds only these files. */
  async run(command: string[], files: Sample[], launch: Partial<Launch> = {}): Promise<Outcome> {
    const cwd = mkdtempSync(join(this.folder, "run-"));
    this.runs++;
    try {
      for (const { name, text } of [...files, ...helpersOf(command)]) writeFileSync(join(cwd, name), text);
      return await runCapped(command, {
        ...this.limits,
        ...launch,
        cwd,
        env: { ...this.env, TMPDIR: cwd, ...launch.env },
      });
    } finally {
      rmSync(cwd, { recursive: true, force: true });
    }
  }

  remove(): void {
    rmSync(this.folder, { recursive: true, force: true });
  }
}
