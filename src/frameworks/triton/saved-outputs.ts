/** `run --save-outputs`: each process writes a folder of its own, which gets a name that is the same on every machine. */
import { existsSync, readdirSync, readFileSync, renameSync, rmdirSync, rmSync } from "node:fs";
import { join, resolve } from "node:path";
import { ORDER_FILE } from "../../model/comparison.js";
import { plural } from "../../util/units.js";
import { jobIdentity } from "../distributed/identity.js";
import { claimRecording } from "./saved-launches.js";

export class SavedOutputs {
  readonly #folder: string;

  constructor(parent: string, started: Date) {
    this.#folder = claimRecording(parent, "outputs", started);
  }

  /** For a program that may change its directory. */
  get absoluteFolder(): string {
    return resolve(this.#folder);
  }

  #rename(process: string, taken: Set<string>): void {
    const identity = join(process, ".identity.json");
    const { rank } = jobIdentity(JSON.parse(readFileSync(identity, "utf8")));
    rmSync(identity);
    const own = rank === undefined ? "" : `rank${rank}`;
    const name = taken.has(own) ? `${own}process${taken.size + 1}` : own;
    taken.add(name);
    if (name) renameSync(process, join(this.#folder, name));
    else {
      for (const child of readdirSync(process)) renameSync(join(process, child), join(this.#folder, child));
      rmdirSync(process);
    }
  }

  /** Returns what to tell the user. */
  finish(): string {
    const processes = readdirSync(this.#folder)
      .sort()
      .map((name) => join(this.#folder, name))
      .filter((process) => existsSync(join(process, ORDER_FILE)));
    if (processes.length === 0) {
      rmSync(this.#folder, { recursive: true });
      return "--save-outputs: no PyTorch module or Triton kernel of these names ran";
    }
    let count = 0;
    const taken = new Set<string>();
    for (const process of processes) {
      count += readFileSync(join(process, ORDER_FILE), "utf8").split("\n").length - 1;
      this.#rename(process, taken);
    }
    return `${plural(count, "tensor")} saved in ${this.#folder}; \`faultscene compare\` finds where another run's diverge`;
  }
}
