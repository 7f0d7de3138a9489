/** Arms the driver's core dumps, and moves each into its scene. */
import { randomBytes } from "node:crypto";
import { accessSync, constants, existsSync, readdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { hasFreeSpace } from "../../../host/files.js";
import type { Process } from "../../../model/common.js";
import type { Run } from "../../../platform/capture.js";
import { coreVariables } from "./core-variables.js";

const SUFFIX = ".nvcudmp";

/** The nearest folder above the scenes that exists: a job's other nodes may share it, and a healthy run must make none. */
function folderFor({ settings, workFolder }: Run): string {
  let folder = settings.out;
  while (!existsSync(folder) && folder !== dirname(folder)) folder = dirname(folder);
  try {
    accessSync(`${folder}/.`, constants.W_OK);
    return folder.includes("%") || !hasFreeSpace(folder) ? workFolder : folder;
  } catch {
    return workFolder;
  }
}

export class Cores {
  readonly #folder: string;
  readonly #prefix = `faultscene-${randomBytes(4).toString("hex")}.`;

  constructor(private readonly run: Run) {
    this.#folder = folderFor(run);
  }

  /** The driver aborts after a core, so nothing is armed in a program that is to get its error. */
  get areArmed(): boolean {
    return this.run.settings.core && this.run.settings.onFault === "abort";
  }

  variables(): Record<string, string> {
    if (!this.areArmed) return {};
    return {
      ...coreVariables(this.run.settings.level, join(this.#folder, `${this.#prefix}%h.%p${SUFFIX}`), this.run.env),
      // The older spelling of `skip_abort`.
      ...(this.run.env.CUDA_ENABLE_CPU_COREDUMP_ON_EXCEPTION && { CUDA_ENABLE_CPU_COREDUMP_ON_EXCEPTION: "1" }),
      ...(this.run.settings.hangSeconds !== undefined && {
        CUDA_ENABLE_USER_TRIGGERED_COREDUMP: "1",
        CUDA_COREDUMP_PIPE: join(this.run.workFolder, "core-pipe.%p"),
      }),
    };
  }

  /** Cores that no probe announced: of a static binary, a killed process, or another node. */
  unclaimed(): { path: string; process: Process }[] {
    const names = existsSync(this.#folder) ? readdirSync(this.#folder) : [];
    return names
      .filter((name) => name.startsWith(this.#prefix) && name.endsWith(SUFFIX))
      .map((name) => {
        const [, host, pid] = /^(.*)\.(\d+)$/.exec(name.slice(this.#prefix.length, -SUFFIX.length)) ?? [];
        return { path: join(this.#folder, name), process: pid ? { host, pid: Number(pid) } : {} };
      });
  }
}
