/** Checks each launch that the program's processes save, and keeps a scene of those that fail. */
import { existsSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { fileSource } from "../../formats/bytes.js";
import type { Vendor } from "../../model/common.js";
import { factsOf } from "../../model/facts.js";
import type { Run } from "../../platform/capture.js";
import { messageOf } from "../../util/errors.js";
import { formatBytes } from "../../util/units.js";
import { findingOf } from "./finding.js";
import { LAUNCH_FILE, readLaunch, TENSOR_SETS, type TritonLaunch } from "./launch.js";
import { Outcomes } from "./outcomes.js";
import { LAUNCH_FOLDER, LAUNCH_ROLE } from "./reader.js";
import { SavedLaunches } from "./saved-launches.js";

export class LaunchCapture {
  readonly #run: Run;
  readonly #folder: string;
  readonly #saved: SavedLaunches;
  readonly #interprets: boolean;
  readonly #outcomes = new Outcomes();
  /** The faults that have a scene. */
  readonly #faults = new Set<string>();
  readonly #notes = new Set<string>();
  #seen = 0;
  #queue = Promise.resolve();

  constructor(run: Run, folder: string, interprets: boolean) {
    this.#run = run;
    this.#interprets = interprets;
    this.#folder = folder;
    this.#saved = new SavedLaunches(run.settings.out, run.started);
  }

  /** Never rejects. Calls run one at a time, so that launches are checked in the order in which they ran. */
  collect(): Promise<void> {
    this.#queue = this.#queue
      .then(async () => {
        const names = existsSync(this.#folder) ? readdirSync(this.#folder) : [];
        for (const name of names.filter((name) => /\.(?:launch|note)$/.test(name)).sort()) {
          const path = join(this.#folder, name);
          await this.#take(path).finally(() => rmSync(path, { recursive: true, force: true }));
        }
      })
      .catch((error) => void this.#notes.add(`A Triton launch was lost: ${messageOf(error)}`));
    return this.#queue;
  }

  async #take(folder: string): Promise<void> {
    if (folder.endsWith(".note")) return void this.#notes.add(readFileSync(folder, "utf8"));
    const launch = readLaunch((file) => (existsSync(join(folder, file)) ? fileSource(join(folder, file)) : undefined));
    if (!launch) return;
    this.#seen++;
    const { kernel, tooLarge } = launch;
    const uncopied = tooLarge ? `its tensors take ${formatBytes(tooLarge)}, which is over --max-size` : launch.error;
    if (launch.save && !uncopied) this.#saved.add(launch);
    const problem = uncopied ?? launch.interpreter?.error;
    const purpose = launch.save && !launch.check ? "saved" : "checked";
    if (problem) this.#notes.add(`A launch of \`${kernel}\` was not ${purpose}: ${problem}.`);
    if (problem || !(launch.interpreter || launch.fit)) return;
    // One scene for each kind of fault of a kernel is enough. An access inside a view's storage must not hide a worse one.
    const { overrun, defect } = launch.interpreter ?? {};
    const fault = JSON.stringify([kernel, launch.fit?.target, defect?.kind, !launch.check && overrun?.inStorage]);
    const finding = launch.check && this.#faults.has(fault) ? undefined : findingOf(launch);
    this.#outcomes.add(launch, finding !== undefined);
    if (!finding || this.#faults.has(fault)) return;
    this.#faults.add(fault);
    await this.#saveScene(launch, folder, finding.vendor);
  }

  async #saveScene(launch: TritonLaunch, folder: string, vendor: Vendor): Promise<void> {
    const scene = this.#run.startScene({
      vendor,
      label: launch.kernel,
      process: { pid: launch.pid, device: launch.device?.index, deviceName: launch.device?.name },
      env: { ...this.#run.env, ...launch.identity },
    });
    scene.update({ environment: [...scene.manifest.environment, ...factsOf(launch.versions)] });
    for (const file of [LAUNCH_FILE, ...TENSOR_SETS.map((set) => `${set}.safetensors`)]) {
      const entry = { path: `${LAUNCH_FOLDER}/${file}`, role: LAUNCH_ROLE, share: "data" } as const;
      if (existsSync(join(folder, file))) scene.move(entry, join(folder, file));
    }
    await this.#run.finishScene(scene);
  }

  /** What to tell the user when the program has ended. */
  messages(wasKilled: boolean): string[] {
    const { checkTriton, saveLaunches } = this.#run.settings;
    if (this.#seen === 0 && (checkTriton || saveLaunches || this.#interprets)) {
      const wanted = [checkTriton, saveLaunches].filter((name) => typeof name === "string").join(" or ");
      const limits = "launches from C++ and replays of graphs are not seen";
      const what = wasKilled
        ? "had finished when the program was killed"
        : `was launched on PyTorch tensors (${limits})`;
      return [...this.#notes, `no Triton kernel${wanted && ` named ${wanted}`} ${what}`];
    }
    return [...this.#outcomes.messages(this.#interprets), ...this.#notes, ...this.#saved.messages()];
  }
}
