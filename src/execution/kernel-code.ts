/** The code of one module, whether a dump holds it or it was saved as it was built. */
import type { ByteSource } from "../formats/bytes.js";
import type { ElfSymbol } from "../formats/elf/symbols.js";
import type { Dim3, Frame } from "../model/common.js";

export interface Parameter {
  /** Within the argument bytes. */
  offset: number;
  bytes: number;
  name?: string;
  /** As declared, in C++'s or Triton's spelling: "const float*", "*bf16", "int". */
  type?: string;
  /** The compiler marked it as a pointer to global memory, as Triton does and nvcc does not. */
  globalPointer?: boolean;
  /** A part of another parameter, as an array's shape is in Numba. */
  implied?: boolean;
}

export interface ParameterLayout {
  parameters: Parameter[];
  requiredBlockDim?: Dim3;
}

/** Bytes that start at an address. */
export interface PlacedBytes {
  start: bigint;
  bytes: Buffer;
}

/** Addresses are the device's where a dump gave them, and otherwise the file's own. Damage throws `InputError`. */
export interface KernelCode {
  /** Each by its mangled name, with its entry as `value`. */
  readonly kernels: ElfSymbol[];
  /** The module's global variables. */
  readonly variables: ElfSymbol[];
  /** The module as it was built, which alone can be loaded again. */
  readonly image?: ByteSource;
  /** The section of machine code that holds a PC. */
  codeAt(pc: bigint): PlacedBytes | undefined;
  /** The function at a PC, after those inlined into it there. */
  framesAt(pc: bigint): Frame[];
  layoutOf(kernel: string): ParameterLayout | undefined;
}
