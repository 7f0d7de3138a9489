/** The replay's child process. A fault ends its use of the GPU, and may end it, so it does nothing else. */

import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { pointerWords } from "../../../execution/pointers.js";
import { chunksOf, fileSource, sliceSource } from "../../../formats/bytes.js";
import { Elf } from "../../../formats/elf/elf.js";
import { endWithStarter } from "../../../host/lifeline.js";
import { type AddressRange, covers } from "../../../util/address-range.js";
import { InputError } from "../../../util/errors.js";
import { DriverError } from "../driver.js";
import { Gpu, refusalOf } from "./gpu.js";
import { RESERVATION_ALIGNMENT, reservationsFor } from "./layout.js";
import type { Outcome, Plan } from "./plan.js";

const POLL_MS = 2;
const CORE_MS = { poll: 50, toStart: 5000, toEnd: 60_000 };
const UPLOAD_BYTES = 16 << 20;

/** The old address space, rebuilt. */
class Memory {
  readonly #placed: (AddressRange & { shift: bigint })[] = [];

  constructor(gpu: Gpu, plan: Plan) {
    for (const { start, bytes, mapped } of reservationsFor(plan, gpu.pageBytes())) {
      const shift = gpu.reserve(start, BigInt(bytes), RESERVATION_ALIGNMENT) - start;
      for (const pages of mapped) gpu.mapZeros(pages.start + shift, BigInt(pages.bytes));
      this.#placed.push({ start, bytes, shift });
    }
  }

  get moved(): boolean {
    return this.#placed.some(({ shift }) => shift !== 0n);
  }

  now(address: bigint): bigint {
    return address + (this.#placed.find((range) => covers(range, address))?.shift ?? 0n);
  }

  /** Rewrites the pointers in `bytes` to memory that has moved, and counts them. */
  movePointers(bytes: Buffer): number {
    let count = 0;
    for (const [offset, address] of this.moved ? pointerWords(bytes) : []) {
      if (this.now(address) === address) continue;
      bytes.writeBigUInt64LE(this.now(address), offset);
      count++;
    }
    return count;
  }

  withMovedPointers(content: string): Buffer {
    const bytes = Buffer.from(content, "hex");
    this.movePointers(bytes);
    return bytes;
  }
}

/** Returns how many pointers inside the buffers were moved. */
function upload(gpu: Gpu, memory: Memory, plan: Plan): number {
  let moved = 0;
  for (const { address, bytes, file, mayHoldPointers } of plan.uploads) {
    let at = memory.now(BigInt(address));
    for (const chunk of chunksOf(sliceSource(fileSource(file), 0, bytes), UPLOAD_BYTES)) {
      if (mayHoldPointers) moved += memory.movePointers(chunk);
      gpu.write(at, chunk);
      at += BigInt(chunk.length);
    }
  }
  for (const { address, content } of plan.edits) {
    gpu.write(memory.now(BigInt(address)), memory.withMovedPointers(content));
  }
  return moved;
}

function checkParameters(sizes: number[] | undefined, parameters: Buffer[]): void {
  const recorded = parameters.map(({ length }) => length).join(", ");
  if (sizes && sizes.join(", ") !== recorded) {
    throw new InputError(
      `cannot replay: the kernel's parameters have ${sizes.join(", ") || "no"} bytes, and the recorded ones ${recorded || "none"}`,
    );
  }
}

/** The table of sections is written last. */
function isWritten(coreFile: string): boolean {
  try {
    return !new Elf(fileSource(coreFile)).cutShort;
  } catch {
    return false;
  }
}

/** When a kernel's last store faults, a wait for it succeeds, and the driver starts its dump only later. */
async function waitForCore(coreFile: string): Promise<void> {
  const started = performance.now();
  const limit = () => (existsSync(coreFile) ? CORE_MS.toEnd : CORE_MS.toStart);
  while (!isWritten(coreFile) && performance.now() - started < limit()) await sleep(CORE_MS.poll);
}

async function launch(plan: Plan): Promise<Outcome> {
  const gpu = new Gpu();
  // Before the module is loaded, which could take the old addresses.
  const memory = new Memory(gpu, plan);
  const module = gpu.loadModule(readFileSync(plan.moduleFile));
  const kernel = gpu.kernel(module, plan.symbol);
  const parameters = plan.parameters.map((content) => memory.withMovedPointers(content));
  checkParameters(gpu.parameterSizes(kernel), parameters);
  const movedInBuffers = upload(gpu, memory, plan);
  for (const { symbol, content } of plan.variables) {
    const [variable, bytes] = [gpu.variable(module, symbol), memory.withMovedPointers(content)];
    if (variable?.bytes === bytes.length) gpu.write(variable.address, bytes);
  }
  gpu.launch(kernel, plan, parameters);
  const deadline = performance.now() + 1000 * plan.timeoutSeconds;
  let status = gpu.status();
  for (; status === undefined && performance.now() < deadline; status = gpu.status()) await sleep(POLL_MS);
  if (plan.coreFile && status !== undefined) await waitForCore(plan.coreFile);
  return { status, statusName: status ? gpu.statusName(status) : undefined, moved: memory.moved, movedInBuffers };
}

export async function runWorker(planFile: string, outcomeFile: string): Promise<void> {
  await endWithStarter();
  const outcome = await launch(JSON.parse(readFileSync(planFile, "utf8"))).catch((error: unknown) => {
    if (error instanceof InputError) return { refusal: error.message };
    if (error instanceof DriverError) return { refusal: refusalOf(error) };
    throw error;
  });
  writeFileSync(outcomeFile, JSON.stringify(outcome));
  // The driver's exit handlers would wait for a kernel that is still running.
  if ("moved" in outcome && outcome.status === undefined) process.kill(process.pid, "SIGKILL");
}
