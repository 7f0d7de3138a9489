/** `run --save-launches`: a folder whose names depend on nothing of the machine, so that two of them compare. */
import { appendFileSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { encodeSafetensors } from "../../formats/tensor/safetensors.js";
import { fileNameFor, writePieces } from "../../formats/tensor/write.js";
import { ORDER_FILE } from "../../model/comparison.js";
import { claimFolder } from "../../scene/writer.js";
import { plural } from "../../util/units.js";
import { jobIdentity } from "../distributed/identity.js";
import type { TritonLaunch } from "./launch.js";

export function claimRecording(parent: string, kind: "launches" | "outputs", started: Date): string {
  return claimFolder(parent, `${kind}-${started.toISOString().replace(/[-:]/g, "").replace("T", "-").slice(0, 13)}`);
}

export class SavedLaunches {
  #folder: string | undefined;
  /** Launches so far, by the folder that they went to. */
  readonly #counts = new Map<string, number>();

  constructor(
    readonly parent: string,
    readonly started: Date,
  ) {}

  add(launch: TritonLaunch): void {
    this.#folder ??= claimRecording(this.parent, "launches", this.started);
    const { rank } = jobIdentity(launch.identity);
    const ofRank = join(this.#folder, rank === undefined ? "" : `rank${rank}`);
    const folder = join(ofRank, fileNameFor(launch.kernel));
    const number = (this.#counts.get(folder) ?? 0) + 1;
    this.#counts.set(folder, number);
    mkdirSync(folder, { recursive: true });

    const { tensors, kernel, grid, changed, device, versions } = launch;
    const after = tensors.inputs.map((input) => tensors.device.find(({ name }) => name === input.name) ?? input);
    const overwritten = tensors.inputs.filter(({ name }) => changed.includes(name));
    const about = { kernel, grid, arguments: launch.arguments, changed, device, versions };
    writeFileSync(join(folder, `${number}.json`), `${JSON.stringify(about, null, 1)}\n`);
    writePieces(join(folder, `${number}.safetensors`), encodeSafetensors(after));
    // An output's old contents are mostly uninitialised memory. `compare` passes over a name that starts with a dot.
    writePieces(join(folder, `.${number}.before.safetensors`), encodeSafetensors(overwritten));
    const steps = [...after.filter(({ name }) => !changed.includes(name)), ...overwritten].map(({ name }) => ({
      name: `${fileNameFor(kernel)}/${number}/${name}`,
    }));
    appendFileSync(join(ofRank, ORDER_FILE), steps.map((step) => `${JSON.stringify(step)}\n`).join(""));
  }

  messages(): string[] {
    const count = [...this.#counts.values()].reduce((sum, launches) => sum + launches, 0);
    if (!this.#folder) return [];
    return [
      `${plural(count, "launch", "launches")} saved in ${this.#folder}; \`faultscene compare\` holds them against another machine's`,
    ];
  }
}
