/** The driver calls that a replay makes. Structs are laid out as in cuda.h. */
import koffi from "koffi";
import { InputError, messageOf } from "../../../model/errors.js";
import type { Plan } from "./plan.js";

const SIGNATURES = {
  cuInit: "uint32_t",
  cuGetErrorName: "int, _Out_ const char**",
  cuDevicePrimaryCtxRetain: "void*, int",
  cuCtxSetCurrent: "uint64_t",
  cuModuleLoadData: "void*, void*",
  cuModuleGetFunction: "void*, uint64_t, const char*",
  cuModuleGetGlobal_v2: "void*, void*, uint64_t, const char*",
  cuFuncGetParamInfo: "uint64_t, size_t, void*, void*",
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
};
type Call = keyof typeof SIGNATURES;

const DEVICE = 0;
const PINNED = 1;
const ON_DEVICE = 1;
const READ_WRITE = 3;
const NOT_READY = 600;
const FunctionAttribute = { maxDynamicSharedBytes: 8, largeClusters: 14 } as const;
const LaunchAttribute = { cooperative: 2, cluster: 4 } as const;
const LAUNCH_ATTRIBUTE_WORDS = 18;
const LARGEST_PORTABLE_CLUSTER = 8;
const DEFAULT_SHARED_LIMIT = 48 << 10;

const ADVICE: Record<number, string> = {
  2: "the GPU has too little free memory for the kernel's buffers",
  100: "there is no NVIDIA GPU here",
  209: "the kernel was built for another kind of GPU; pass its PTX with --kernel",
  218: "the PTX does not compile",
  222: "the PTX is newer than the driver",
  500: "the module has no such kernel",
};

/** A struct of 32-bit fields, padded with zeros. */
function struct(words: number, ...fields: number[]): Uint32Array {
  const array = new Uint32Array(words);
  array.set(fields);
  return array;
}

export class Gpu {
  readonly #library: ReturnType<typeof koffi.load>;
  readonly #bound = new Map<Call, (...values: unknown[]) => number>();
  readonly #allocation = struct(8, PINNED, 0, ON_DEVICE, DEVICE);

  constructor() {
    try {
      this.#library = koffi.load("libcuda.so.1");
    } catch (error) {
      throw new InputError(`replay needs an NVIDIA GPU and its driver: ${messageOf(error)}`);
    }
    this.#check("cuInit", 0);
    this.#check("cuCtxSetCurrent", this.#get("cuDevicePrimaryCtxRetain", DEVICE));
  }

  statusName(status: number): string {
    const name: (string | null)[] = [null];
    this.#call("cuGetErrorName", status, name);
    return name[0] ?? `error ${status}`;
  }

  loadModule(image: Buffer): bigint {
    // PTX must end in a zero.
    return this.#get("cuModuleLoadData", Buffer.concat([image, Buffer.alloc(1)]));
  }

  kernel(module: bigint, symbol: string): bigint {
    return this.#get("cuModuleGetFunction", module, symbol);
  }

  variable(module: bigint, symbol: string): { address: bigint; bytes: number } | undefined {
    const [address, bytes] = [new BigUint64Array(1), new BigUint64Array(1)];
    if (this.#call("cuModuleGetGlobal_v2", address, bytes, module, symbol) !== 0) return undefined;
    return { address: address[0] ?? 0n, bytes: Number(bytes[0]) };
  }

  /** Undefined before CUDA 12.4, which cannot tell. */
  parameterSizes(kernel: bigint): number[] | undefined {
    const [offset, size, sizes] = [new BigUint64Array(1), new BigUint64Array(1), [] as number[]];
    try {
      while (this.#call("cuFuncGetParamInfo", kernel, sizes.length, offset, size) === 0) sizes.push(Number(size[0]));
      return sizes;
    } catch {
      return undefined;
    }
  }

  pageBytes(): bigint {
    return this.#get("cuMemGetAllocationGranularity", this.#allocation, 0);
  }

  /** At `wish` if the driver allows, and otherwise anywhere. */
  reserve(wish: bigint, bytes: bigint, alignment: bigint): bigint {
    const address = new BigUint64Array(1);
    if (this.#call("cuMemAddressReserve", address, bytes, alignment, wish, 0) === 0) return address[0] ?? 0n;
    return this.#get("cuMemAddressReserve", bytes, alignment, 0, 0);
  }

  mapZeros(address: bigint, bytes: bigint): void {
    this.#check("cuMemMap", address, bytes, 0, this.#get("cuMemCreate", bytes, this.#allocation, 0), 0);
    this.#check("cuMemSetAccess", address, bytes, struct(3, ON_DEVICE, DEVICE, READ_WRITE), 1);
    this.#check("cuMemsetD32_v2", address, 0, bytes / 4n);
  }

  write(address: bigint, bytes: Buffer): void {
    this.#check("cuMemcpyHtoD_v2", address, bytes, bytes.length);
  }

  launch(kernel: bigint, plan: Plan, parameters: Buffer[]): void {
    const { grid, blockDim, cluster, cooperative, dynamicSharedBytes } = plan;
    const clusterBlocks = cluster?.reduce((product, size) => product * size) ?? 1;
    // The limit counts static shared memory too, so even a small request may need it raised.
    const raise = [kernel, FunctionAttribute.maxDynamicSharedBytes, dynamicSharedBytes];
    if (dynamicSharedBytes > DEFAULT_SHARED_LIMIT) this.#check("cuFuncSetAttribute", ...raise);
    else if (dynamicSharedBytes > 0) this.#call("cuFuncSetAttribute", ...raise);
    if (clusterBlocks > LARGEST_PORTABLE_CLUSTER)
      this.#check("cuFuncSetAttribute", kernel, FunctionAttribute.largeClusters, 1);

    const attributes = [
      ...(cooperative ? [struct(LAUNCH_ATTRIBUTE_WORDS, LaunchAttribute.cooperative, 0, 1)] : []),
      ...(cluster && clusterBlocks > 1 ? [struct(LAUNCH_ATTRIBUTE_WORDS, LaunchAttribute.cluster, 0, ...cluster)] : []),
    ];
    const config = Buffer.from(struct(14, ...grid, ...blockDim, dynamicSharedBytes).buffer);
    config.writeBigUInt64LE(pinned(Buffer.concat(attributes.map(({ buffer }) => Buffer.from(buffer)))), 40);
    config.writeUInt32LE(attributes.length, 48);
    this.#check("cuCtxSynchronize");
    this.#check("cuLaunchKernelEx", config, kernel, BigUint64Array.from([...parameters.map(pinned), 0n]), null);
  }

  /** Undefined while the kernel runs. */
  status(): number | undefined {
    const status = this.#call("cuStreamQuery", 0);
    return status === NOT_READY ? undefined : status || this.#call("cuCtxSynchronize");
  }

  #call(name: Call, ...values: unknown[]): number {
    const call = this.#bound.get(name) ?? this.#library.func(`int ${name}(${SIGNATURES[name]})`);
    this.#bound.set(name, call);
    return call(...values);
  }

  #check(name: Call, ...values: unknown[]): void {
    const status = this.#call(name, ...values);
    if (status === 0) return;
    const failure = `${name} gave ${this.statusName(status)}`;
    throw new InputError(`cannot replay: ${ADVICE[status] ? `${ADVICE[status]} (${failure})` : failure}`);
  }

  /** For a call whose first parameter takes its result. */
  #get(name: Call, ...values: unknown[]): bigint {
    const result = new BigUint64Array(1);
    this.#check(name, result, ...values);
    return result[0] ?? 0n;
  }
}

/** A copy at an address that C may keep. The process ends after one launch, so it is never freed. */
function pinned(bytes: Buffer): bigint {
  const memory = koffi.alloc("uint8_t", bytes.length + 1);
  koffi.encode(memory, koffi.array("uint8_t", bytes.length + 1), Buffer.concat([bytes, Buffer.alloc(1)]));
  return koffi.address(memory);
}
