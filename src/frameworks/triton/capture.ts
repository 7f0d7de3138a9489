/** Checks each launch that the program's processes save, and keeps a scene of those that fail. */
import { existsSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { fileSource } from "../../formats/bytes.js";
import { factsOf } from "../../model/facts.js";
import type { Run } from "../../platform/capture.js";
import { messageOf } from "../../util/errors.js";
import { formatBytes, plural } from "../../util/units.js";
import { findingOf, limitsOf, wideningNote } from "./finding.js";
import { LAUNCH_FILE, readLaunch, TENSOR_SETS, type TritonLaunch, vendorOf } from "./launch.js";
import { LAUNCH_FOLDER, LAUNCH_ROLE } from "./reader.js";
import { SavedLaunches } from "./saved-launches.js";

const MAX_NAMES = 8;
/** The names that torch.compile gives can each fill a line. */
const MAX_NAMES_LENGTH = 160;

function namesOf(kernels: string[]): string {
  const fits = (count: number) => kernels.slice(0, count).join(", ").length <= MAX_NAMES_LENGTH;
  const shown = kernels.slice(0, MAX_NAMES).filter((_, at) => at === 0 || fits(at + 1));
  const more = kernels.length - shown.length;
  return shown.join(", ") + (more > 0 ? ` and ${more} more` : "");
}

export class LaunchCapture {
  readonly #run: Run;
  readonly #folder: string;
  readonly #saved: SavedLaunches;
  readonly #passed = new Set<string>();
  readonly #failed = new Set<string>();
  readonly #widened = new Set<string>();
  readonly #notes = new Set<string>();
  #seen = 0;
  #queue = Promise.resolve();

  constructor(run: Run, folder: string) {
    this.#run = run;
    this.#folder = folder;
    this.#saved = new SavedLaunches(run.settings.out, run.started);
  }

  /** Never rejects. Calls run one at a time, so that launches are checked in the order in which they ran. */
  collect(): Promise<void> {
    this.#queue = this.#queue
      .then(async () => {
        const names = existsSync(this.#folder) ? readdirSync(this.#folder) : [];
        for (const name of names.filter((name) => name.endsWith(".launch")).sort()) {
          const folder = join(this.#folder, name);
          await this.#take(folder).finally(() => rmSync(folder, { recursive: true, force: true }));
        }
      })
      .catch((error) => void this.#notes.add(`A Triton launch was lost: ${messageOf(error)}`));
    return this.#queue;
  }

  async #take(folder: string): Promise<void> {
    const launch = readLaunch((file) => (existsSync(join(folder, file)) ? fileSource(join(folder, file)) : undefined));
    if (!launch) return;
    this.#seen++;
    const { kernel, tooLarge } = launch;
    const uncopied = tooLarge ? `its tensors take ${formatBytes(tooLarge)}, which is over --max-size` : launch.error;
    if (launch.save && !uncopied) this.#saved.add(launch);
    const problem = uncopied ?? launch.interpreter?.error;
    const purpose = launch.save && !launch.check ? "saved" : "checked";
    if (problem) this.#notes.add(`A launch of \`${kernel}\` was not ${purpose}: ${problem}.`);
    // One scene a kernel is enough, but an access inside a view's storage must not hide a worse one.
    const endsProgram = !launch.check && launch.interpreter?.overrun && !launch.interpreter.overrun.inStorage;
    if (problem || !launch.interpreter || (this.#failed.has(kernel) && !endsProgram)) return;
    if (findingOf(launch)) {
      this.#failed.add(kernel);
      await this.#saveScene(launch, folder);
    } else {
      this.#passed.add(kernel);
      if (launch.interpreter.widened) this.#widened.add(kernel);
      for (const limit of limitsOf(launch)) this.#notes.add(limit);
    }
  }

  async #saveScene(launch: TritonLaunch, folder: string): Promise<void> {
    const scene = this.#run.startScene({
      vendor: vendorOf(launch),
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
  messages(): string[] {
    const { checkTriton, saveLaunches, interpret } = this.#run.settings;
    if (this.#seen === 0 && (checkTriton || saveLaunches || interpret)) {
      const wanted = [checkTriton, saveLaunches].filter((name) => typeof name === "string").join(" or ");
      const limits = "launches from C++ and replays of graphs are not seen";
      return [
        ...this.#notes,
        `no Triton kernel${wanted && ` named ${wanted}`} was launched on PyTorch tensors (${limits})`,
      ];
    }
    const passed = [...this.#passed].filter((kernel) => !this.#failed.has(kernel));
    const outcome = interpret ? "ran in the interpreter within bounds" : "agreed with the interpreter";
    const summary =
      passed.length > 0 ? [`${plural(passed.length, "Triton kernel")} ${outcome}: ${namesOf(passed)}`] : [];
    const widened = this.#widened.size > 0 ? [wideningNote(namesOf([...this.#widened]), !interpret)] : [];
    return [...summary, ...widened, ...this.#notes, ...this.#saved.messages()];
  }
}
