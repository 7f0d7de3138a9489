/** What `replay --json` prints. */
import type { Dim3, Frame } from "./common.js";
import type { Category } from "./report.js";

export const REPLAY_SCHEMA = 1;

export interface FaultSketch {
  /** Absent for an error that several kinds of fault give. */
  category?: Category;
  summary: string;
  /** The innermost frame. */
  frame?: Frame;
  block?: Dim3;
  thread?: Dim3;
}

export interface Replay {
  schema: typeof REPLAY_SCHEMA;
  kernel: string;
  /** The same kind of fault came back and, as far as can be seen, at the same place. */
  reproduced: boolean;
  recorded: FaultSketch;
  /** Absent when the kernel ran to its end. */
  replayed?: FaultSketch;
  /** What was changed on purpose: `--set` and `--kernel`. */
  changes: string[];
  /** Whether the buffers lay where they did at the fault. */
  addresses: "original" | "moved";
  /** What the kernel and the sanitizer printed: the start of it, when it was long. */
  output?: string;
  /** How else the replay differs from the first run. */
  notes: string[];
}
