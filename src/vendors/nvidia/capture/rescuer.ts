/** Copies device memory out of a held process, through a worker that opens it from a context of its own. */
import { type ChildProcess, spawn } from "node:child_process";
import { appendFileSync, readFileSync, rmSync } from "node:fs";
import type { Mapping } from "../../../execution/memory-map.js";
import { selfCommand } from "../../../host/installation.js";
import { type AddressRange, endOf } from "../../../util/address-range.js";
import { hex } from "../../../util/units.js";
import { within } from "./deadline.js";
import type { HeldProcess } from "./held.js";
import type { CopyRequest, WorkerAnswer } from "./rescue-worker.js";

const START_MS = 20_000;
const COPY_MS = 10_000;
const SLOWEST_BYTES_PER_MS = 20_000;
/** What decides which driver a process loads, and how it numbers the GPUs. */
const DRIVER_VARIABLES = ["CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER", "CUDA_MPS_PIPE_DIRECTORY", "LD_LIBRARY_PATH"];

export const FREED_SINCE = "it was freed after the launch";

export class Rescuer {
  readonly #worker: ChildProcess;
  readonly #ready: Promise<void>;

  /** Starts the worker at once, since making its context is the slowest step. */
  constructor(
    private readonly held: HeldProcess,
    private readonly socketPath: string,
    device: number,
    env: Readonly<NodeJS.ProcessEnv>,
  ) {
    const [node, ...args] = selfCommand("rescue-worker", socketPath, String(device));
    const inherited = Object.fromEntries(DRIVER_VARIABLES.map((name) => [name, env[name]]));
    // In a session of its own, so that a launcher's signal to the job does not reach it.
    this.#worker = spawn(node, args, { env: inherited, stdio: ["pipe", "ignore", "ignore", "ipc"], detached: true });
    this.#worker.on("error", () => {});
    this.#ready = this.#answer(START_MS);
    this.#ready.catch(() => {});
  }

  /** Writes `span`, which `mappings` hold in order, to `path`. */
  async copy(range: AddressRange, mappings: Mapping[], path: string): Promise<void> {
    let next = range.start;
    const end = endOf(range);
    for (const mapping of mappings) {
      if (mapping.start > next) break;
      const offset = Number(next - mapping.start);
      const bytes = Math.min(mapping.bytes - offset, Number(end - next));
      await this.#copyPart(mapping, offset, bytes, path);
      next += BigInt(bytes);
    }
    if (next < end) throw new Error(FREED_SINCE);
  }

  stop(): void {
    this.#worker.kill("SIGKILL");
  }

  async #copyPart({ allocation, start }: Mapping, offset: number, bytes: number, path: string): Promise<void> {
    const { kind, context, address, device } = allocation;
    if (kind === "pool") throw new Error("memory from cudaMallocAsync cannot be opened by another process");
    if (kind === "pinned" || kind === "managed") return this.#copyThroughHost(start + BigInt(offset), bytes, path);
    await this.#ready;
    const { handle } = await (kind === "mapped"
      ? this.#ask("export", context, address, this.socketPath)
      : this.#ask("ipc", context, address));
    this.#worker.send({ device, handle, allocationBytes: allocation.bytes, offset, bytes, path } satisfies CopyRequest);
    await this.#answer(COPY_MS + Math.ceil(bytes / SLOWEST_BYTES_PER_MS));
  }

  async #copyThroughHost(address: bigint, bytes: number, path: string): Promise<void> {
    const part = `${this.socketPath}.host`;
    await this.#ask("read", hex(address), bytes, part);
    appendFileSync(path, readFileSync(part), { mode: 0o600 });
    rmSync(part);
  }

  async #ask(...words: (string | number)[]): Promise<{ handle?: string }> {
    const answer = await this.held.ask(...words);
    if (answer.error) throw new Error(`the faulted process could not share it (error ${answer.error})`);
    return answer;
  }

  async #answer(milliseconds: number): Promise<void> {
    const answer = new Promise<WorkerAnswer>((resolve) => {
      const ended = (): void => resolve({ problem: "the rescue process ended" });
      if (!this.#worker.connected) ended();
      this.#worker.once("disconnect", ended).once("message", (message: WorkerAnswer) => {
        this.#worker.off("disconnect", ended);
        resolve(message);
      });
    });
    const { problem } = await within(milliseconds, "the rescue process", answer).catch((error: unknown) => {
      this.stop();
      throw error;
    });
    if (problem) throw new Error(problem);
  }
}
