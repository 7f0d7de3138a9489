/** What the replay's child process is told to do, and what it answers. Both travel as JSON; addresses are in hex. */
import type { Range } from "../../../execution/python-file.js";
import type { Dim3 } from "../../../model/common.js";

export interface Plan {
  /** A cubin, or PTX. */
  moduleFile: string;
  symbol: string;
  grid: Dim3;
  blockDim: Dim3;
  cluster?: Dim3;
  cooperative: boolean;
  dynamicSharedBytes: number;
  /** Each argument's bytes, in hex. */
  parameters: string[];
  /** Memory to map and fill with zeros. */
  mapped: Range[];
  /** Addresses that must stay unmapped, as they were at the fault. */
  unmapped: string[];
  /** Saved bytes to copy in. */
  uploads: (Range & { file: string; mayHoldPointers: boolean })[];
  /** Bytes to write after those, in hex: `--set`. */
  edits: { address: string; content: string }[];
  /** The module's own variables, in hex. */
  variables: { symbol: string; content: string }[];
  timeoutSeconds: number;
  /** Where the driver will write a core, which the process then waits for. */
  coreFile?: string;
}

export type Outcome =
  | {
      /** The `CUresult` of waiting for the kernel; absent when it was still running at the deadline. */
      status?: number;
      statusName?: string;
      moved: boolean;
      /** Pointers inside buffers that were moved with them. */
      movedInBuffers: number;
    }
  | { refusal: string };
