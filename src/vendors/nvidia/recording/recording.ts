/** What a scene adds to a core: the launches, who owned which memory, and the rescued bytes. */
import type { ByteSource } from "../../../formats/bytes.js";
import type { Dim3, Frame } from "../../../model/common.js";
import type { BufferInfo } from "../../../model/tensor.js";
import type { Scene } from "../../../scene/open.js";

export interface Launch {
  /** Mangled. */
  symbol: string;
  grid: Dim3;
  blockDim: Dim3;
  cluster?: Dim3;
  cooperative: boolean;
  dynamicSharedBytes: number;
  stream: bigint;
  /** The argument bytes, laid out as the kernel sees them. Absent when they are not known for sure. */
  parameters?: Buffer;
  /** Python frames, innermost first. For a kernel in a graph, those of its capture. */
  stack: Frame[];
  inGraph: boolean;
  /** A later synchronize succeeded, so this launch did not fault. */
  finished: boolean;
  /** When it was enqueued, in nanoseconds since the epoch. */
  time: bigint;
}

/** The memory that an address lay in at a launch. */
export interface Region {
  start: bigint;
  bytes: number;
  /**
   * Whose bounds these are. A `tensor` is proven to have owned the memory at the launch. A `block` is what a
   * framework's allocator gave out. An `allocation` is the driver's, and may hold many tensors.
   */
  bounds: "tensor" | "block" | "allocation";
  /** Ready for a report, but for the summary. */
  buffer: BufferInfo;
  /** The rescued bytes, from `start`; shorter than `bytes` when the budget cut them. */
  saved?: ByteSource;
}

/** A kernel's parameter as its framework declared it, in the order of the cubin's parameters. */
export interface DeclaredParameter {
  name: string;
  /** Triton's spelling: "*bf16", "i32". */
  type: string;
}

export interface Recording {
  /** Why the probe held the process. `error` means that a driver call failed and no core was taken. */
  trigger: "core" | "hang" | "error";
  /** The `CUresult` that the program got, if it got one before the capture. */
  errorCode?: number;
  /** The newest launches, oldest first. A graph launch stands here as its kernels. */
  launches: Launch[];
  /** Undefined for an address in nothing known: wild, or one of the module's own variables. */
  regionAt(address: bigint, launch: Launch): Region | undefined;
  /** Rescued device memory, as the fault left it; undefined unless all of it was saved. */
  read(address: bigint, bytes: number): Buffer | undefined;
  declaredParameters(launch: Launch): DeclaredParameter[] | undefined;
}

/** Undefined for a scene that the probe had no part in. */
export function openRecording(_scene: Scene): Recording | undefined {
  return undefined;
}
