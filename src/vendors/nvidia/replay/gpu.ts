/** The driver calls that a replay makes. Structs are laid out as in cuda.h. */
import { InputError, messageOf } from "../../../util/errors.js";
import { accessFor, Driver, DriverError, pinned, struct } from "../driver.js";
import type { PlannedLaunch, Refusal } from "./plan.js";

const SIGNATURES = {
  cuModuleLoadData: "void*, void*",
  cuModuleGetFunction: "void*, uint64_t, const char*",
  cuModuleGetGlobal_v2: "void*, void*, uint64_t, const char*",
  cuFuncGetParamInfo: "uint64_t, size_t, void*, void*",
  cuDeviceGetAttribute: "void*, int, int",
  cuFuncGetAttribute: "void*, int, uint64_t",
  cuFuncSetAttribute: "uint64_t, int, int",
  cuMemGetAllocationGranularity: "void*, void*, int",
  cuMemAddressReserve: "void*, size_t, size_t, uint64_t, uint64_t",
  cuMemCreate: "void*, size_t, void*, uint64_t",
  cuMemMap: "uint64_t, size_t, size_t, uint64_t, uint64_t",
  cuMemSetAccess: "uint64_t, size_t, void*, size_t",
  cuMemsetD32_v2: "uint64_t, uint32_t, size_t",
  cuMemcpyHtoD_v2: "uint64_t, void*, size_t",
  cuLaunchKernelEx: "void*, uint64_t, void*, void*",
  cuCtxSynchronize: "",
  cuStreamQuery: "uint64_t",
  cuDeviceGetDevResource: "int, void*, int",
  cuDevSmResourceSplitByCount: "void*, void*, void*, void*, unsigned int, unsigned int",
  cuDevResourceGenerateDesc: "void*, void*, unsigned int",
  cuGreenCtxCreate: "void*, uint64_t, int, unsigned int",
  cuGreenCtxStreamCreate: "void*, uint64_t, unsigned int, int",
};
type Call = keyof typeof SIGNATURES;

const DEVICE = 0;
const PINNED = 1;
const ON_DEVICE = 1;
const NOT_READY = 600;
const FunctionAttribute = { staticSharedBytes: 1, maxDynamicSharedBytes: 8, largeClusters: 14 } as const;
const LaunchAttribute = { cooperative: 2, cluster: 4 } as const;
const LAUNCH_ATTRIBUTE_WORDS = 18;
const LARGEST_PORTABLE_CLUSTER = 8;
const DEFAULT_SHARED_LIMIT = 48 << 10;

/** In pages. A mapping must cover all of a buffer, so filler needs several sizes. */
const FILLER_SIZES = [32n, 4n, 1n];
/** More than a `CUdevResource` has had in any release. */
const RESOURCE_WORDS = 128;
/** Out of memory; and a GPU in exclusive-process mode, which the program still holds. */
const NO_ROOM = [2, 46];

const ADVICE: Record<number, string> = {
  2: "the GPU has too little free memory for the kernel's buffers",
  100: "there is no NVIDIA GPU here",
  209: "the kernel was built for another kind of GPU; pass its PTX with --kernel",
  218: "the PTX does not compile",
  222: "the PTX is newer than the driver",
  500: "the module has no such kernel",
};

/** Why the driver would not do what the replay needs, for the user. */
export function refusalOf({ status, message }: DriverError): Refusal {
  const refusal = ADVICE[status] ? `${ADVICE[status]} (${message})` : message;
  return { refusal, reason: NO_ROOM.includes(status) ? "noRoom" : undefined };
}

function openDriver(): Driver<Call> {
  try {
    return new Driver(SIGNATURES);
  } catch (error) {
    if (error instanceof DriverError) throw error;
    throw new InputError(`it needs an NVIDIA GPU and its driver: ${messageOf(error)}`);
  }
}

export class Gpu {
  readonly #driver = openDriver();
  readonly #allocation = struct(8, PINNED, 0, ON_DEVICE, DEVICE);
  readonly #filler = new Map<bigint, bigint>();
  #stream = 0n;

  constructor() {
    this.#driver.useDevice(DEVICE);
  }

  statusName(status: number): string {
    return this.#driver.statusName(status);
  }

  loadModule(image: Buffer): bigint {
    // PTX must end in a zero.
    return this.#driver.get("cuModuleLoadData", Buffer.concat([image, Buffer.alloc(1)]));
  }

  kernel(module: bigint, symbol: string): bigint {
    return this.#driver.get("cuModuleGetFunction", module, symbol);
  }

  variable(module: bigint, symbol: string): { address: bigint; bytes: number } | undefined {
    const [address, bytes] = [new BigUint64Array(1), new BigUint64Array(1)];
    if (this.#driver.call("cuModuleGetGlobal_v2", address, bytes, module, symbol) !== 0) return undefined;
    return { address: address[0] ?? 0n, bytes: Number(bytes[0]) };
  }

  /** Undefined before CUDA 12.4, which cannot tell. */
  parameterSizes(kernel: bigint): number[] | undefined {
    const [offset, size, sizes] = [new BigUint64Array(1), new BigUint64Array(1), [] as number[]];
    try {
      while (this.#driver.call("cuFuncGetParamInfo", kernel, sizes.length, offset, size) === 0)
        sizes.push(Number(size[0]));
      return sizes;
    } catch {
      return undefined;
    }
  }

  pageBytes(): bigint {
    return this.#driver.get("cuMemGetAllocationGranularity", this.#allocation, 0);
  }

  /** At `wanted` if the driver allows, and otherwise anywhere. */
  reserve(wanted: bigint, bytes: bigint, alignment: bigint): bigint {
    const address = new BigUint64Array(1);
    if (this.#driver.call("cuMemAddressReserve", address, bytes, alignment, wanted, 0) === 0) return address[0] ?? 0n;
    return this.#driver.get("cuMemAddressReserve", bytes, alignment, 0, 0);
  }

  mapZeros(address: bigint, bytes: bigint): void {
    this.#driver.check("cuMemMap", address, bytes, 0, this.#driver.get("cuMemCreate", bytes, this.#allocation, 0), 0);
    this.#driver.check("cuMemSetAccess", address, bytes, accessFor(DEVICE), 1);
    this.#driver.check("cuMemsetD32_v2", address, 0, bytes / 4n);
  }

  mapFiller(address: bigint, bytes: bigint): void {
    let done = 0n;
    const unwritten: [bigint, bigint][] = [];
    for (const size of FILLER_SIZES.map((pages) => pages * this.pageBytes())) {
      for (; bytes - done >= size; done += size) {
        if (!this.#filler.has(size)) {
          this.#filler.set(size, this.#driver.get("cuMemCreate", size, this.#allocation, 0));
          unwritten.push([address + done, size]);
        }
        this.#driver.check("cuMemMap", address + done, size, 0, this.#filler.get(size), 0);
      }
    }
    this.#driver.check("cuMemSetAccess", address, bytes, accessFor(DEVICE), 1);
    for (const [start, size] of unwritten) this.#driver.check("cuMemsetD32_v2", start, 0, size / 4n);
  }

  /** Later launches run in a green context of that size. Before CUDA 12.5, or where it is refused, they use the whole GPU. */
  keepTo(multiprocessors: number, hasClusters: boolean): void {
    const [SMS, DEFAULT_STREAM, NON_BLOCKING] = [1, 1, 1];
    const [all, part] = [struct(RESOURCE_WORDS), struct(RESOURCE_WORDS)];
    const ignoresClusters = Number(!hasClusters);
    try {
      this.#driver.check("cuDeviceGetDevResource", DEVICE, all, SMS);
      this.#driver.check(
        "cuDevSmResourceSplitByCount",
        part,
        struct(1, 1),
        all,
        null,
        ignoresClusters,
        multiprocessors,
      );
      const description = this.#driver.get("cuDevResourceGenerateDesc", part, 1);
      const context = this.#driver.get("cuGreenCtxCreate", description, DEVICE, DEFAULT_STREAM);
      this.#stream = this.#driver.get("cuGreenCtxStreamCreate", context, NON_BLOCKING, 0);
    } catch {
      this.#stream = 0n;
    }
  }

  /** The dynamic shared memory that leaves room for only one block on a multiprocessor. */
  sparseSharedBytes(kernel: bigint): number {
    const SHARED_PER_MULTIPROCESSOR = 81;
    const all = this.#driver.get("cuDeviceGetAttribute", SHARED_PER_MULTIPROCESSOR, DEVICE);
    return Number(
      all / 2n + 1024n - this.#driver.get("cuFuncGetAttribute", FunctionAttribute.staticSharedBytes, kernel),
    );
  }

  write(address: bigint, bytes: Buffer): void {
    this.#driver.check("cuMemcpyHtoD_v2", address, bytes, bytes.length);
  }

  launch(kernel: bigint, plan: PlannedLaunch, parameters: Buffer[]): void {
    const { grid, blockDim, cluster, cooperative, dynamicSharedBytes } = plan;
    const clusterBlocks = cluster?.reduce((product, size) => product * size) ?? 1;
    // The limit counts static shared memory too, so even a small request may need it raised.
    const raise = [kernel, FunctionAttribute.maxDynamicSharedBytes, dynamicSharedBytes];
    if (dynamicSharedBytes > DEFAULT_SHARED_LIMIT) this.#driver.check("cuFuncSetAttribute", ...raise);
    else if (dynamicSharedBytes > 0) this.#driver.call("cuFuncSetAttribute", ...raise);
    if (clusterBlocks > LARGEST_PORTABLE_CLUSTER) {
      this.#driver.check("cuFuncSetAttribute", kernel, FunctionAttribute.largeClusters, 1);
    }

    const attributes = [
      ...(cooperative ? [struct(LAUNCH_ATTRIBUTE_WORDS, LaunchAttribute.cooperative, 0, 1)] : []),
      ...(cluster && clusterBlocks > 1 ? [struct(LAUNCH_ATTRIBUTE_WORDS, LaunchAttribute.cluster, 0, ...cluster)] : []),
    ];
    const config = Buffer.from(struct(14, ...grid, ...blockDim, dynamicSharedBytes).buffer);
    config.writeBigUInt64LE(this.#stream, 32);
    config.writeBigUInt64LE(pinned(Buffer.concat(attributes.map(({ buffer }) => Buffer.from(buffer)))), 40);
    config.writeUInt32LE(attributes.length, 48);
    this.#driver.check("cuCtxSynchronize");
    this.#driver.check("cuLaunchKernelEx", config, kernel, BigUint64Array.from([...parameters.map(pinned), 0n]), null);
  }

  /** Undefined while the kernel runs. */
  status(): number | undefined {
    const status = this.#driver.call("cuStreamQuery", this.#stream);
    return status === NOT_READY ? undefined : status || this.#driver.call("cuCtxSynchronize");
  }
}
