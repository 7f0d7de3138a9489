/** The replay's child process. A fault ends its use of the GPU, and may end it, so it does nothing else. */

import { existsSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import koffi from "koffi";
import { endWithStarter } from "../../../host/lifeline.js";
import { InputError } from "../../../util/errors.js";
import { hex } from "../../../util/units.js";
import { DriverError } from "../driver.js";
import { ArmedCore } from "./armed-core.js";
import { Gpu, refusalOf } from "./gpu.js";
import { Memory } from "./memory.js";
import type { Outcome, Plan, PlannedLaunch, Refusal } from "./plan.js";

const POLL_MS = 2;
/** Most kernels end sooner than a timer would. */
const SPIN_MS = 5;

function checkParameters(sizes: number[] | undefined, parameters: Buffer[]): void {
  const recorded = parameters.map(({ length }) => length).join(", ");
  if (sizes && sizes.join(", ") !== recorded) {
    throw new InputError(
      `the kernel's parameters have ${sizes.join(", ") || "no"} bytes, and the recorded ones ${recorded || "none"}`,
    );
  }
}

function faultRecord(): Outcome["faultRecord"] {
  const probe = process.env.FAULTSCENE_WORKER_PROBE;
  return probe && JSON.parse(koffi.load(probe).func("const char *faultscene_fault_record()")()).faultRecord;
}

class Replay {
  readonly #memory: Memory;
  readonly #modules = new Map<string, bigint>();
  #variables: Outcome["variables"] = {};
  #extraSharedBytes = 0;

  constructor(
    private readonly gpu: Gpu,
    private readonly plan: Plan,
  ) {
    // Before any module is loaded, which could take the old addresses.
    this.#memory = new Memory(gpu, plan);
  }

  async run(): Promise<Outcome | Refusal> {
    const { gpu, plan } = this;
    const shifts = this.#memory.shifts.map(String);
    if (plan.mustStay && shifts.length > 0) return { refusal: "the old addresses are taken", reason: "moved" };
    const core = ArmedCore.find();
    const skipped: number[] = [];
    let [last, status]: [number, number | undefined] = [0, 0];
    for (const [at, launch] of plan.launches.entries()) {
      try {
        this.#launch(launch);
      } catch (error) {
        if (plan.launches.length === 1 || !(error instanceof DriverError || error instanceof InputError)) throw error;
        skipped.push(at);
        continue;
      }
      [last, status] = [at, await this.#wait()];
      if (status !== 0) break;
    }
    await core?.wait(status, plan.coreStartMs);
    const { movedInBuffers } = this.#memory;
    const statusName = status ? gpu.statusName(status) : undefined;
    return {
      last,
      skipped,
      status,
      statusName,
      faultRecord: faultRecord(),
      shifts,
      movedInBuffers,
      extraSharedBytes: this.#extraSharedBytes,
      variables: this.#variables,
    };
  }

  #launch(launch: PlannedLaunch): void {
    const { gpu, plan } = this;
    this.#memory.fill(launch);
    const module = this.#modules.get(launch.moduleFile) ?? gpu.loadModule(readFileSync(launch.moduleFile));
    this.#modules.set(launch.moduleFile, module);
    const kernel = gpu.kernel(module, launch.symbol);
    const parameters = launch.parameters.map((content) => this.#memory.withMovedPointers(content));
    checkParameters(gpu.parameterSizes(kernel), parameters);
    this.#variables = {};
    for (const { symbol, content } of launch.variables) {
      const [variable, bytes] = [gpu.variable(module, symbol), this.#memory.withMovedPointers(content)];
      if (variable?.bytes === bytes.length) gpu.write(variable.address, bytes);
      if (variable) this.#variables[symbol] = hex(variable.address);
    }
    if (plan.multiprocessors) gpu.keepTo(plan.multiprocessors, launch.cluster?.some((size) => size > 1) ?? false);
    const dynamicSharedBytes = Math.max(launch.dynamicSharedBytes, plan.sparse ? gpu.sparseSharedBytes(kernel) : 0);
    this.#extraSharedBytes = dynamicSharedBytes - launch.dynamicSharedBytes;
    gpu.launch(kernel, { ...launch, dynamicSharedBytes }, parameters);
  }

  async #wait(): Promise<number | undefined> {
    for (const started = performance.now(); ; ) {
      const [status, waited] = [this.gpu.status(), performance.now() - started];
      if (status !== undefined || waited > 1000 * this.plan.timeoutSeconds) return status;
      if (waited > SPIN_MS) await sleep(POLL_MS);
    }
  }
}

/** The plan may come later, since making a context is the slowest step and needs none. */
async function replay(planFile: string): Promise<Outcome | Refusal> {
  const gpu = new Gpu();
  while (!existsSync(planFile)) await sleep(POLL_MS);
  return new Replay(gpu, JSON.parse(readFileSync(planFile, "utf8"))).run();
}

export async function runWorker(planFile: string, outcomeFile: string): Promise<void> {
  await endWithStarter();
  const outcome = await replay(planFile).catch((error: unknown) => {
    if (error instanceof InputError) return { refusal: error.message };
    if (error instanceof DriverError) return refusalOf(error);
    throw error;
  });
  writeFileSync(`${outcomeFile}.draft`, JSON.stringify(outcome));
  renameSync(`${outcomeFile}.draft`, outcomeFile);
  // The driver's exit handlers would wait for a kernel that is still running.
  if ("last" in outcome && outcome.status === undefined) process.kill(process.pid, "SIGKILL");
}
