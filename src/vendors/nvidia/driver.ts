/** Calls into the CUDA driver. Only a child process does so: a fault there cannot take the command with it. */
import koffi from "koffi";

const COMMON = {
  cuInit: "unsigned int",
  cuGetErrorName: "int, _Out_ const char**",
  cuDevicePrimaryCtxRetain: "void*, int",
  cuCtxSetCurrent: "uint64_t",
};

const ON_DEVICE = 1;
const READ_WRITE = 3;

export class DriverError extends Error {
  constructor(
    message: string,
    readonly status: number,
  ) {
    super(message);
  }
}

/** A struct of 32-bit fields, padded with zeros. */
export function struct(words: number, ...fields: number[]): Uint32Array {
  const array = new Uint32Array(words);
  array.set(fields);
  return array;
}

/** The `CUmemAccessDesc` that lets a device read and write a mapping. */
export function accessFor(device: number): Uint32Array {
  return struct(3, ON_DEVICE, device, READ_WRITE);
}

/** A copy at an address that C may keep. It is never freed, since these processes are short-lived. */
export function pinned(bytes: Buffer): bigint {
  const memory = koffi.alloc("uint8_t", bytes.length + 1);
  koffi.encode(memory, koffi.array("uint8_t", bytes.length + 1), Buffer.concat([bytes, Buffer.alloc(1)]));
  return koffi.address(memory);
}

export class Driver<Name extends string> {
  readonly #library = koffi.load("libcuda.so.1");
  readonly #bound = new Map<string, (...values: unknown[]) => number>();
  readonly #signatures: Record<Name | keyof typeof COMMON, string>;

  /** `signatures` gives each function's parameter types, as C text. Throws where there is no driver or no GPU. */
  constructor(signatures: Record<Name, string>) {
    this.#signatures = { ...COMMON, ...signatures };
    this.check("cuInit", 0);
  }

  useDevice(device: number): void {
    this.check("cuCtxSetCurrent", this.get("cuDevicePrimaryCtxRetain", device));
  }

  statusName(status: number): string {
    const name: (string | null)[] = [null];
    this.call("cuGetErrorName", status, name);
    return name[0] ?? `error ${status}`;
  }

  call(name: Name | keyof typeof COMMON, ...values: unknown[]): number {
    const call = this.#bound.get(name) ?? this.#library.func(`int ${name}(${this.#signatures[name]})`);
    this.#bound.set(name, call);
    return call(...values);
  }

  check(name: Name | keyof typeof COMMON, ...values: unknown[]): void {
    const status = this.call(name, ...values);
    if (status !== 0) throw new DriverError(`${name} gave ${this.statusName(status)}`, status);
  }

  /** For a call whose first parameter takes its result. */
  get(name: Name | keyof typeof COMMON, ...values: unknown[]): bigint {
    const result = new BigUint64Array(1);
    this.check(name, result, ...values);
    return result[0] ?? 0n;
  }
}
