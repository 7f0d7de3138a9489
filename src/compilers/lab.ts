/** The scratch folders in which sources are compiled, and the count of those runs. */
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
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

  /** Runs a command in a folder of the caller's. LLVM's symbolizer would double the time of each crash. */
  runIn(cwd: string, command: string[], launch: Partial<Launch> = {}): Promise<Outcome> {
    this.runs++;
    const env = { ...this.env, TMPDIR: this.folder, LLVM_DISABLE_SYMBOLIZATION: "1", ...launch.env };
    return runCapped(command, { ...this.limits, ...launch, cwd, env });
  }

  /** Runs a command in a new folder that holds only these files. */
  async run(command: string[], files: Sample[], launch: Partial<Launch> = {}): Promise<Outcome> {
    const cwd = this.newFolder();
    try {
      for (const { name, text } of [...files, ...helpersOf(command)]) writeFileSync(join(cwd, name), text);
      return await this.runIn(cwd, command, { ...launch, env: { TMPDIR: cwd, ...launch.env } });
    } finally {
      rmSync(cwd, { recursive: true, force: true });
    }
  }

  remove(): void {
    rmSync(this.folder, { recursive: true, force: true });
  }
}
