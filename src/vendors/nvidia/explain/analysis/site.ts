/** What the diagnosis takes and gives: plain facts of one fault, wherever they were read from. */
import type { Parameter, PlacedBytes } from "../../../../execution/kernel-code.js";
import type { Region } from "../../../../execution/record.js";
import type { Cause } from "../../../../model/cause.js";
import type { Dim3 } from "../../../../model/common.js";
import type { Access } from "../../../../model/kernel.js";
import type { Element } from "../../../../model/operands.js";
import type { LaunchFacts } from "../../isa/emulator/launch.js";

export interface LaneState {
  lane: number;
  thread: Dim3;
  /** Absolute. It may be some instructions past the faulting one. */
  pc: bigint;
  active: boolean;
  /** R0 upward. */
  registers: ArrayLike<number>;
  /** P0 upward, each 0 or 1. */
  predicates: ArrayLike<number>;
}

/** A warp as the core holds it. Lanes that have exited are left out. */
export interface WarpState {
  block: Dim3;
  lanes: LaneState[];
  uniformRegisters: ArrayLike<number>;
  uniformPredicates: ArrayLike<number>;
}

export interface FaultSite extends LaunchFacts {
  /** 90 for sm_90. */
  sm: number;
  /** `address` is any bad global, shared or local address. */
  fault: "address" | "misaligned" | "assert" | "trap" | "other";
  /** The GPU raised "out of range address", as it does for shared and local memory. */
  outOfRange?: boolean;
  /** The error PC. For an assert or a trap, which have none, the PC of the lanes that stopped. */
  pc: bigint;
  /** The code of the loaded function that covers an address. */
  codeAt(address: bigint): PlacedBytes | undefined;
  lineAt?(pc: bigint): number | undefined;
  language?: "triton";

  parameters: Parameter[];
  /** Where the block's shared memory ends: static, dynamic and the driver's reserve together. */
  sharedBytes?: number;
  /** That of the faulting warp's block. */
  sharedMemory?(): Buffer | undefined;

  /** The warp that faulted. Absent when it had already exited. */
  warp?: WarpState;
  /** With no `warp`: looks for an access to this 4 KiB page, which the hardware says faulted. `block` is tried first. */
  page?: { start: bigint; block?: Dim3 };
  /** The allocation or tensor that held an address at the launch. Absent for a core alone. */
  regionAt?(address: bigint): Region | undefined;
}

/** An element of a buffer that the kernel loaded. */
export interface LoadedElement {
  address: bigint;
  bytes: number;
  float: boolean;
  value: string;
  /** The same, as an operand of a cause. */
  operand: Element;
}

/** A cause, with its advice and the element that it blames. */
export interface AdvisedCause {
  cause: Cause;
  advice: string;
  element?: LoadedElement;
}

/** Every field is proven, but for a cause that says it is doubtful. */
export interface Diagnosis {
  /** The instruction at the error PC, in nvdisasm's spelling. */
  instruction?: string;
  access?: Access;
  block?: Dim3;
  thread?: Dim3;
  faultingLanes?: number[];
  /** Follows the kernel's name in the summary: "read 4 bytes 29.8 TiB past the end of `table`". */
  phrase?: string;
  cause?: Cause;
  /** Every block was re-executed, with every address at the faulting instruction known, and none faults. */
  ranClean?: boolean;
  advice: string[];
  /** What could not be worked out, and what it would take. */
  notes: string[];
}
