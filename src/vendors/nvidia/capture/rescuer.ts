/** Copies device memory out of a held process, through the kernel driver, or else through a worker that opens it. */
import { type ChildProcess, spawn } from "node:child_process";
import { existsSync, statSync, truncateSync } from "node:fs";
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

export const FREED_SINCE = "it was freed after the launch";

export class Rescuer {
  #worker?: { process: ChildProcess; ready: Promise<void> };

  constructor(
    private readonly held: HeldProcess,
    private readonly socketPath: string,
    private readonly device: number,
    private readonly env: NodeJS.ProcessEnv,
  ) {}

  /** Worth calling early where the worker will be needed, since making its context is the slowest step. */
  startWorker(): { process: ChildProcess; ready: Promise<void> } {
    if (this.#worker) return this.#worker;
    const [node, ...args] = selfCommand("rescue-worker", this.socketPath, String(this.device));
    // In a session of its own, so that a launcher's signal to the job does not reach it.
    const worker = spawn(node, args, { env: this.env, stdio: ["pipe", "ignore", "ignore", "ipc"], detached: true });
    worker.on("error", () => {});
    this.#worker = { process: worker, ready: this.#answer(worker, START_MS) };
    this.#worker.ready.catch(() => {});
    return this.#worker;
  }

  /** Writes `range`, which `mappings` hold in order, to `path`. */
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
    this.#worker?.process.kill("SIGKILL");
  }

  async #copyPart({ allocation, start }: Mapping, offset: number, bytes: number, path: string): Promise<void> {
    const { kind, context, address, device } = allocation;
    const at = hex(start + BigInt(offset));
    if (kind === "pinned" || kind === "managed") return void (await this.#ask("read", at, bytes, path));
    // The kernel driver lists another GPU's memory under the GPU that maps it, and would read the wrong one.
    const isPeers = (kind === "mapped" || kind === "imported") && device !== this.device;
    const before = statSync(path, { throwIfNoEntry: false })?.size ?? 0;
    if (!isPeers && !(await this.held.ask("device", at, bytes, path)).error) return;
    if (existsSync(path)) truncateSync(path, before);
    if (kind === "pool" || kind === "imported") {
      throw new Error("the kernel driver would not read it, and such memory cannot be opened by another process");
    }
    const { process: worker, ready } = this.startWorker();
    await ready;
    const { handle } = await (kind === "mapped"
      ? this.#ask("export", context, address, this.socketPath)
      : this.#ask("ipc", context, address));
    worker.send({ device, handle, allocationBytes: allocation.bytes, offset, bytes, path } satisfies CopyRequest);
    await this.#answer(worker, COPY_MS + Math.ceil(bytes / SLOWEST_BYTES_PER_MS));
  }

  async #ask(...words: (string | number)[]): Promise<{ handle?: string }> {
    const answer = await this.held.ask(...words);
    if (answer.error) throw new Error(`the faulted process could not share it (error ${answer.error})`);
    return answer;
  }

  async #answer(worker: ChildProcess, milliseconds: number): Promise<void> {
    const answer = new Promise<WorkerAnswer>((resolve) => {
      const ended = (): void => resolve({ problem: "the rescue process ended" });
      if (!worker.connected) ended();
      worker.once("disconnect", ended).once("message", (message: WorkerAnswer) => {
        worker.off("disconnect", ended);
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
