/** One failed launch, as pieced together from logs and dumps. Each source fills in what it knows. */
import type { ByteSource } from "../../../formats/bytes.js";
import type { Process } from "../../../model/common.js";
import type { Evidence } from "../../../model/report.js";
import type { BufferInfo } from "../../../model/tensor.js";
import type { CoreError } from "./errors/decode.js";

/** A tensor, the workspace or the tiling data of a launch. */
export interface TensorArgument {
  /** Which 64-bit word of the argument block points to it. The tensors of a list share one. */
  slot?: number;
  name?: string;
  /** Absent where the kernel has no argument metadata. */
  role?: BufferInfo["role"];
  address?: bigint;
  bytes?: number;
  dtype?: string;
  /** The kernel serves every type of that size, so the tensor may be of another. */
  dtypeBySize?: boolean;
  /** The shape in device memory, which may be a blocked layout. */
  shape?: number[];
  logicalShape?: number[];
  format?: string;
  /** The runtime could not read it from the device, and wrote zeros in its place. */
  unreadable?: boolean;
  data?: ByteSource;
}

export interface Assertion {
  file?: string;
  line?: number;
  condition: string;
  message: string;
}

export interface AiCoreFault {
  process: Process;
  time?: string;
  cores: CoreError[];
  stream?: number;
  task?: number;
  flip?: number;
  /** The kernel's symbol, or in old logs the graph's node. */
  kernel?: string;
  /** Its other name: without Triton's suffix, or the symbol where `kernel` is a node. */
  alias?: string;
  node?: string;
  operator?: string;
  attributes?: string;
  /** The task's result, such as 0x31. */
  taskCode?: number;
  /** What the host's call returned, such as 507035. */
  hostCode?: number;
  assertion?: Assertion;
  /** What the driver said of a hardware event at the time. */
  hardwareEvent?: string;
  blocks?: number;
  tilingKey?: string;
  /** As far as the log has it: a long line is cut. */
  tiling?: Buffer;
  argumentsBefore: bigint[];
  argumentsAfter: bigint[];
  /** The tensors that the dumper's lines list. */
  operands: TensorArgument[];
  /** The tensors that the framework's lines list. */
  described: TensorArgument[];
  unreadable: bigint[];
  /** The dumper failed to copy a tensor, and may not have said which. */
  copyFailed?: boolean;
  /** The unit that does atomic additions, the DHA, reported a status. */
  atomicStatus?: boolean;
  /** The failing instruction's offset in the kernel image, where the runtime worked it out. */
  imageOffset?: bigint;
  dumpPath?: string;
  /** The operators' timeout, where it was so short that the dumper wrote no file. */
  shortTimeoutMs?: number;
  /** A core was exported, after which the runtime kills the process. */
  killed?: boolean;
  cannVersion?: string;
  evidence: Evidence[];
}

export function newFault(fields: Partial<AiCoreFault> = {}): AiCoreFault {
  const lists = { cores: [], operands: [], described: [], unreadable: [], evidence: [] };
  return { process: {}, argumentsBefore: [], argumentsAfter: [], ...lists, ...fields };
}

/** Gives `kept` each field that it lacks and `other` has. */
export function fill<T extends object>(kept: T, other: Partial<T>): T {
  for (const key of Object.keys(other) as (keyof T)[]) {
    const value = kept[key];
    if (value === undefined || (Array.isArray(value) && value.length === 0)) {
      kept[key] = (other[key] ?? value) as T[keyof T];
    }
  }
  return kept;
}

/** Whether no field that both have differs. */
export function agree<T extends object>(a: T, b: T, keys: (keyof T)[]): boolean {
  return keys.every((key) => a[key] === undefined || b[key] === undefined || a[key] === b[key]);
}

/** The core whose error is the fault: when one core fails, the others of its launch may be stopped with none. */
export function leadCore({ cores }: AiCoreFault): CoreError | undefined {
  return cores.find((core) => core.bits.length > 0) ?? cores[0];
}
