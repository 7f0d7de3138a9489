/** Turns one faulted process, or one core, into a scene. */

import { mkdtempSync, readFileSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { gzip } from "node:zlib";
import * as v from "valibot";
import { withForwards } from "../../../execution/forwards.js";
import { type Launch, launchesOf } from "../../../execution/launches.js";
import { agreedSymbol, alikeLaunches, type LaunchClues, matchLaunches } from "../../../execution/matching.js";
import { MemoryMap } from "../../../execution/memory-map.js";
import { ProbeRecord } from "../../../execution/probe-file.js";
import type { PythonInventory } from "../../../execution/python-file.js";
import { PROBE_ROLE, PYTHON_ROLE, REPLAY_ROLE } from "../../../execution/record.js";
import { fileSource } from "../../../formats/bytes.js";
import { functionName } from "../../../formats/demangle.js";
import { rankInGroup } from "../../../frameworks/distributed/identity.js";
import { checkedReduction } from "../../../frameworks/pytorch/sampling.js";
import { hasFreeSpace } from "../../../host/files.js";
import type { Level, Process } from "../../../model/common.js";
import { factsOf } from "../../../model/facts.js";
import type { Run } from "../../../platform/capture.js";
import { variablesIn } from "../../../scene/variables.js";
import type { SceneWriter } from "../../../scene/writer.js";
import { messageOf } from "../../../util/errors.js";
import { sole } from "../../../util/lists.js";
import { formatBytes } from "../../../util/units.js";
import { faultingPages } from "../dump/fault-record.js";
import { faultedKernels } from "../dump/faulted.js";
import { BufferRescue } from "./buffers.js";
import { keepCode } from "./earlier-code.js";
import { faultedDevice, likeliestDevice } from "./faulted-device.js";
import { takeTurn } from "./gpu-turn.js";
import type { HeldProcess, HeldRecord } from "./held.js";
import { takePythonInventory } from "./python.js";
import type { CaptureQueue } from "./queue.js";
import { ReplayPlanner, type SavedModule, saveModules } from "./replay-plan.js";
import { type Replayed, Replayer } from "./replayer.js";
import { Rescuer } from "./rescuer.js";
import { whyNoReplay, whyNoReplayedCore } from "./why.js";
import { workerEnvironment } from "./worker-environment.js";
import { WriterRescue } from "./writers.js";

const FINISHED_LAUNCHES_KEPT = 64;
const LARGEST_CHECKED_BUFFER = 16 << 20;
/** For the sources and the machine's inventory, which are saved last. */
const RESERVED_BYTES = 64 << 10;
/** However large the core, buffers may take this much of the budget: the indices are what explains a fault. */
const LEAST_SHARE = 1 / 8;
const MOST_CODE_BYTES = 4 << 20;
const LARGEST_UNPACKED_CORE = 4 << 20;
const CORE_FILE = { path: "core.nvcudmp", role: "core", share: "data" } as const;

function kernelsIn(core: string | undefined): LaunchClues[] {
  try {
    return core ? faultedKernels(fileSource(core)) : [];
  } catch {
    return []; // `explain` says what is wrong with it
  }
}

function startScene(
  run: Run,
  core: string | undefined,
  symbol: string | undefined,
  process: Process,
  env?: NodeJS.ProcessEnv,
): SceneWriter {
  const scene = run.startScene({ vendor: "nvidia", label: symbol ? functionName(symbol) : "cuda", process, env });
  if (core && !scene.move(CORE_FILE, core)) {
    scene.note(`The core is still at ${core}.`);
  }
  if (scene.bytes > run.settings.maxSceneBytes) {
    scene.note(
      `The core alone fills the scene's ${formatBytes(run.settings.maxSceneBytes)}; it is kept, since the verdict needs it.`,
    );
  }
  return scene;
}

/** A core holds the kernel's whole module, which for some of PyTorch's is 20 MB. cuda-gdb opens no packed core. */
async function saveReplayedCore(scene: SceneWriter, path: string, level: Level): Promise<void> {
  if (level === "detail" || statSync(path).size <= LARGEST_UNPACKED_CORE) scene.move(CORE_FILE, path);
  else
    scene.write(
      { ...CORE_FILE, path: `${CORE_FILE.path}.gz` },
      await promisify(gzip)(readFileSync(path), { level: 1 }),
    );
}

export async function saveCore(run: Run, core: string, process: Process, why: string): Promise<void> {
  const scene = startScene(run, core, kernelsIn(core)[0]?.symbol, process);
  scene.note(why);
  await run.finishScene(scene);
}

/** Leaves out the process's own details, and launches that finished long before. */
function stateOf(record: HeldRecord): ProbeRecord {
  const firstOpen = record.launches.findIndex(({ finished }) => !finished);
  const from = (firstOpen < 0 ? record.launches.length : firstOpen) - FINISHED_LAUNCHES_KEPT;
  return v.parse(ProbeRecord, { ...record, launches: withForwards(record.launches).slice(Math.max(0, from)) });
}

function savePython(run: Run, scene: SceneWriter, taken: PythonInventory): PythonInventory {
  const inventory = run.settings.level === "brief" ? { versions: taken.versions, allocator: taken.allocator } : taken;

  scene.update({
    environment: [...scene.manifest.environment, ...factsOf(taken.versions ?? {})],
    process: { ...scene.manifest.process, ...rankInGroup(taken) },
  });
  scene.write({ path: "python.json", role: PYTHON_ROLE, share: "data" }, JSON.stringify(inventory));
  return inventory;
}

/** What a capture holds once the process may go. */
interface Rescued {
  scene: SceneWriter;
  launches: Launch[];
  /** Those that may have faulted. */
  suspects: Launch[];
  memory: MemoryMap;
  buffers: BufferRescue;
  writers: WriterRescue;
  modules: Map<number, SavedModule>;
}

/** With a core, the launches of its kernel. The core has the arguments of one whose own were not recorded. */
function suspectsOf(launches: Launch[], kernels: LaunchClues[]): Launch[] {
  if (kernels.length === 0) return matchLaunches(launches, {});
  return kernels.flatMap((kernel) =>
    (kernel.symbol ? matchLaunches(launches, kernel) : []).map((launch) => ({
      ...launch,
      parameters: launch.parameters ?? kernel.running?.parameters,
    })),
  );
}

const firstOfEach = (launches: Launch[]): Launch[] => alikeLaunches(launches).flatMap(([first]) => first ?? []);

/** An assert may check what a launch just before it computed, as in torch.multinomial. */
const checkedBy = (suspects: Launch[], launches: Launch[]): Launch[] =>
  suspects.flatMap((suspect) => checkedReduction(suspect, launches) ?? []);

/** One process that the probe has held. */
export class FaultCapture {
  readonly #state: ProbeRecord;
  readonly #folders: string[] = [];
  readonly #whyNoReplay?: string;
  #scene?: SceneWriter;

  constructor(
    private readonly run: Run,
    private readonly held: HeldProcess,
    private readonly record: HeldRecord,
    private readonly probePath: string,
  ) {
    this.#state = stateOf(record);
    this.#whyNoReplay = whyNoReplay(run, record);
  }

  get #replays(): boolean {
    return this.#whyNoReplay === undefined;
  }

  /** A process waits only for a turn of `holds`, and never for a replay. */
  async save(holds: CaptureQueue, replays: CaptureQueue): Promise<void> {
    const rescued = holds.run(() => this.#rescue()).finally(() => this.held.release());
    rescued.catch(() => {});
    try {
      const replayed = this.#replays ? await replays.run(() => this.#replay(rescued)) : {};
      await this.#keep(await rescued, replayed);
    } finally {
      for (const folder of this.#folders) rmSync(folder, { recursive: true, force: true, maxRetries: 3 });
      if (this.#scene) await this.run.finishScene(this.#scene);
    }
  }

  #newFolder(parent: string): string {
    const folder = mkdtempSync(join(parent, ".fault-"));
    this.#folders.push(folder);
    return folder;
  }

  async #rescue(): Promise<Rescued> {
    const { run, held, record } = this;
    const { pid, core } = record;
    // A driver whose dump has stalled would stall these calls too.
    const readsBuffers = (run.settings.buffers || this.#replays) && (core !== undefined || !record.dumpBegan);
    const rescuer = new Rescuer(
      held,
      join(run.workFolder, `rescue.${pid}`),
      likeliestDevice(record),
      workerEnvironment(record),
    );
    if (readsBuffers && !record.readsDevice && record.allocations.some(({ kind }) => kind === "device"))
      rescuer.startWorker();
    try {
      const listing = record.python
        ? takePythonInventory(held, join(run.workFolder, `python.${pid}`), this.#state)
        : undefined;
      await new Promise(setImmediate); // lets that request out before the core is read
      const [kernels, launches] = [kernelsIn(core), launchesOf(this.#state)];
      const suspects = suspectsOf(launches, kernels);
      const symbol = kernels[0]?.symbol ?? agreedSymbol(suspects);
      const scene = startScene(
        run,
        core,
        symbol,
        { pid, ...faultedDevice(record, kernels) },
        variablesIn(record.environment),
      );
      this.#scene = scene;
      scene.write({ path: "probe.json", role: PROBE_ROLE, share: "data" }, JSON.stringify(this.#state));
      const listed = await listing;
      const memory = new MemoryMap(this.#state, listed ? savePython(run, scene, listed.inventory) : {});
      if (listed?.note) scene.note(listed.note);

      const { maxSceneBytes } = run.settings;
      const budget = Math.max(maxSceneBytes - scene.bytes - RESERVED_BYTES, maxSceneBytes * LEAST_SHARE);
      const folder = this.#newFolder(hasFreeSpace(run.workFolder, budget) ? run.workFolder : scene.folder);
      const buffers = new BufferRescue(memory, rescuer, folder, budget);
      const distinct = firstOfEach(suspects);
      const modules = core ? new Map() : await saveModules(held, distinct, folder);
      if (readsBuffers) await buffers.rescue(distinct);
      if (readsBuffers) await buffers.rescueSmall(checkedBy(distinct, launches), LARGEST_CHECKED_BUFFER);
      const writers = new WriterRescue(record, this.#state, memory, buffers);
      // The fault itself can be explained without them.
      if (readsBuffers && run.settings.buffers) await writers.rescue(held, distinct, folder).catch(() => {});
      return { scene, launches, suspects, memory, buffers, writers, modules };
    } finally {
      rescuer.stop();
    }
  }

  async #replay(rescued: Promise<Rescued>): Promise<Replayed> {
    const { record, probePath } = this;
    const env: NodeJS.ProcessEnv = {
      ...workerEnvironment(record, likeliestDevice(record)),
      LD_PRELOAD: probePath,
      FAULTSCENE_WORKER_PROBE: probePath,
    };
    const willSearch = alikeLaunches(matchLaunches(launchesOf(this.#state), {})).length > 1;
    let [replayer, endTurn]: [Replayer?, (() => void)?] = [];
    try {
      const folder = this.#newFolder(
        hasFreeSpace(this.run.workFolder) ? this.run.workFolder : (await rescued).scene.folder,
      );
      replayer = new Replayer(this.run, record, env, folder, willSearch);
      const { suspects, memory, buffers, modules } = await rescued;
      endTurn = await takeTurn(env.CUDA_VISIBLE_DEVICES ?? "");
      if (!endTurn) return { problem: "the replays of other faults kept this GPU for a minute" };
      return await replayer.replay(
        firstOfEach(suspects),
        new ReplayPlanner(memory, buffers, modules, faultingPages(record)),
      );
    } catch (error) {
      return { problem: messageOf(error) };
    } finally {
      void replayer?.stop().then(endTurn);
    }
  }

  /** With no core, only their code can show why launches that faulted once ran clean the next time. */
  #keepCode(scene: SceneWriter, launches: Launch[], modules: Rescued["modules"]): void {
    const sm = this.record.history?.sm[likeliestDevice(this.record)] || undefined;
    let left = Math.min(MOST_CODE_BYTES, this.run.settings.maxSceneBytes * LEAST_SHARE);
    for (const id of new Set(launches.flatMap(({ module }) => module?.id ?? []))) {
      left -= keepCode(scene, { id, file: modules.get(id)?.file, sm }, left);
    }
  }

  async #keep({ scene, launches, suspects, buffers, writers, modules }: Rescued, replayed: Replayed): Promise<void> {
    const { settings } = this.run;
    const { record, coreFile, problem, variables = {} } = replayed;
    const isNoted =
      record && scene.write({ path: "replay.json", role: REPLAY_ROLE, share: "data" }, JSON.stringify(record));
    // Without that file the core would pass for the program's own.
    if (coreFile && isNoted) await saveReplayedCore(scene, coreFile, settings.level);
    else if (!this.record.core) scene.note(this.#whyNoReplay ?? whyNoReplayedCore(problem, this.record));

    const distinct = firstOfEach(suspects);
    const found = distinct.find(({ id }) => id === record?.launch) ?? sole(distinct);
    const module = found?.module && modules.get(found.module.id);
    if (record?.ranClean) this.#keepCode(scene, distinct, modules);
    // For `faultscene replay`.
    if (module) scene.move({ path: "module.bin", role: "code-object", share: "code" }, module.file);
    if (!settings.buffers) {
      scene.note("No buffers were saved, as --no-buffers asked.");
      return;
    }
    if (suspects.length === 0) scene.note("No buffers were saved: the probe did not see this kernel's launch.");
    const kept = found ? [found] : distinct;
    buffers.keep(scene, kept, checkedBy(kept, launches), settings.maxSceneBytes);
    // The core has them at the replay's addresses.
    for (const { symbol, content } of module?.variables ?? []) {
      const address = content && variables[symbol];
      const path = `buffers/${address}-${content.length / 2}.bin`;
      if (address) scene.write({ path, role: "buffer", share: "data", address }, Buffer.from(content, "hex"));
    }
    writers.keep(scene, kept, settings.maxSceneBytes - RESERVED_BYTES);
  }
}
