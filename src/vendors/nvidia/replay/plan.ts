/** What the replay's child process is told to do, and what it answers. Both travel as JSON; addresses are in hex. */
import type { FaultRecord } from "../../../execution/probe-file.js";
import type { Range } from "../../../execution/python-file.js";
import type { Dim3 } from "../../../model/common.js";

export interface PlannedLaunch {
  /** A cubin, a fat binary or PTX. */
  moduleFile: string;
  symbol: string;
  grid: Dim3;
  blockDim: Dim3;
  cluster?: Dim3;
  cooperative: boolean;
  dynamicSharedBytes: number;
  /** Each argument's bytes, in hex. */
  parameters: string[];
  /** Saved bytes to copy in. */
  uploads: (Range & { file: string; mayHoldPointers: boolean })[];
  /** Bytes to write after those, in hex: `--set`. */
  edits: { address: string; content: string }[];
  /** The module's own variables, with their bytes in hex. */
  variables: { symbol: string; content: string }[];
}

export interface MemoryPlan {
  /** Memory to map and fill with zeros. */
  mapped: Range[];
  /** Memory whose contents are not known. It all maps one small buffer, so that it takes no room. */
  filler?: Range[];
  /** Addresses that must lead nowhere, as they did at the fault. */
  unmapped: string[];
  /** Launches nothing unless the buffers get their old addresses. */
  mustStay?: boolean;
}

export interface Plan extends MemoryPlan {
  /** They run in turn, until one fails or does not finish. Of several, one that cannot be launched is skipped. */
  launches: PlannedLaunch[];
  timeoutSeconds: number;
  /** Runs on only this many multiprocessors, since the driver takes 50 ms to dump each. */
  multiprocessors?: number;
  /** Keeps one block on each, by asking for more shared memory. With two, a flood of bad stores stalls the dump. */
  sparse?: boolean;
  /** How long after the kernel's end the driver may begin a core, if one is armed. */
  coreStartMs?: number;
}

export interface Outcome {
  /** The index of the last launch that was made. */
  last: number;
  skipped: number[];
  /** The `CUresult` of waiting for it; absent when it was still running at the deadline. */
  status?: number;
  statusName?: string;
  /** Present where the probe was preloaded. */
  faultRecord?: FaultRecord;
  /** How far, in signed decimal, each part of the memory lies from its old address. Empty if none has moved. */
  shifts: string[];
  /** Pointers inside buffers that were moved with them. */
  movedInBuffers: number;
  /** How much more shared memory than its own the last launch had. */
  extraSharedBytes: number;
  /** Where the last launch's variables lay. */
  variables: Record<string, string>;
}

/** `noRoom` may pass once the program has ended, and `moved` in another process. */
export interface Refusal {
  refusal: string;
  reason?: "noRoom" | "moved";
}
