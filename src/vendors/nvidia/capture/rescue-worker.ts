/** The second process of a rescue. Copies hang in the faulted process, but its memory can be opened from here. */
import { appendFileSync, closeSync } from "node:fs";
import koffi from "koffi";
import { endWithStarter } from "../../../host/lifeline.js";
import { messageOf } from "../../../util/errors.js";
import { accessFor, Driver, DriverError } from "../driver.js";
import { listenForDescriptors } from "./descriptor-socket.js";

/** Appends a part of one allocation to a file. With no `handle`, the allocation's descriptor has been sent. */
export interface CopyRequest {
  device: number;
  handle?: string;
  allocationBytes: number;
  offset: number;
  bytes: number;
  path: string;
}

export interface WorkerAnswer {
  problem?: string;
}

const POSIX_DESCRIPTOR = 1;
const LAZY_PEER_ACCESS = 1;
const OUT_OF_MEMORY = 2;
const CHUNK_BYTES = 16 << 20;

const SIGNATURES = {
  cuIpcOpenMemHandle_v2: "void*, IpcHandle, unsigned int",
  cuMemImportFromShareableHandle: "void*, uint64_t, int",
  cuMemAddressReserve: "void*, size_t, size_t, uint64_t, uint64_t",
  cuMemMap: "uint64_t, size_t, size_t, uint64_t, uint64_t",
  cuMemSetAccess: "uint64_t, size_t, void*, size_t",
  cuMemcpyDtoH_v2: "void*, uint64_t, size_t",
};

class Copier {
  readonly #driver: Driver<keyof typeof SIGNATURES>;
  readonly #nextDescriptor: () => number;
  readonly #opened = new Map<string, bigint>();

  constructor(socketPath: string, device: number) {
    koffi.struct("IpcHandle", { bytes: koffi.array("uint8_t", 64) });
    this.#nextDescriptor = listenForDescriptors(socketPath);
    this.#driver = new Driver(SIGNATURES);
    this.#driver.useDevice(device);
  }

  copy(request: CopyRequest): void {
    const descriptor = request.handle ? undefined : this.#nextDescriptor();
    this.#driver.useDevice(request.device);
    const base = descriptor === undefined ? this.#open(request.handle ?? "") : this.#map(descriptor, request);
    const chunk = Buffer.allocUnsafe(Math.min(CHUNK_BYTES, request.bytes));
    for (let done = 0; done < request.bytes; done += chunk.length) {
      const part = chunk.subarray(0, request.bytes - done);
      this.#driver.check("cuMemcpyDtoH_v2", part, base + BigInt(request.offset + done), part.length);
      appendFileSync(request.path, part, { mode: 0o600 });
    }
  }

  #open(handle: string): bigint {
    const base =
      this.#opened.get(handle) ??
      this.#driver.get("cuIpcOpenMemHandle_v2", { bytes: Buffer.from(handle, "hex") }, LAZY_PEER_ACCESS);
    this.#opened.set(handle, base);
    return base;
  }

  #map(descriptor: number, { allocationBytes, device }: CopyRequest): bigint {
    const memory = this.#driver.get("cuMemImportFromShareableHandle", descriptor, POSIX_DESCRIPTOR);
    closeSync(descriptor);
    const base = this.#driver.get("cuMemAddressReserve", allocationBytes, 0, 0, 0);
    this.#driver.check("cuMemMap", base, allocationBytes, 0, memory, 0);
    this.#driver.check("cuMemSetAccess", base, allocationBytes, accessFor(device), 1);
    return base;
  }
}

function answer(step: () => void): void {
  try {
    step();
    process.send?.({});
  } catch (error) {
    const full = error instanceof DriverError && error.status === OUT_OF_MEMORY;
    const problem = full
      ? "the GPU is too full for the second context that a rescue needs (about 500 MiB)"
      : messageOf(error);
    process.send?.({ problem } satisfies WorkerAnswer);
  }
}

/** Answers once when it is ready, and once for each request. */
export async function runRescueWorker(socketPath: string, device: number): Promise<void> {
  await endWithStarter();
  answer(() => {
    const copier = new Copier(socketPath, device);
    process.on("message", (request: CopyRequest) => answer(() => copier.copy(request)));
  });
}
