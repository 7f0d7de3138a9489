/** Who waits for whom in a stuck job, on any vendor. */
import * as v from "valibot";
import { Count, Flag, MaybeCount, MaybeText } from "./common.js";

/** A rank, or a device that a log names without its rank. */
export const WaitNode = v.object({
  rank: MaybeCount,
  host: MaybeText,
  device: MaybeCount,
  /**
   * `absent`: it waits for nothing, and never made the call. `stalled`: it made the call, and its device did not
   * run it. `failed`: it logged an error of its own. `unknown`: there is no dump or log that tells.
   */
  state: v.picklist(["waiting", "absent", "stalled", "failed", "unknown"]),
  /** What it was last seen to do. */
  text: MaybeText,
});
export type WaitNode = v.InferOutput<typeof WaitNode>;

/** One call. Each of `from` waits in it for all of `to`, which is empty if nobody is known to be missing. */
export const Wait = v.object({
  from: v.array(Count),
  to: v.array(Count),
  /** "nccl:all_reduce number 20". */
  call: v.string(),
  /** The process group or communicator. */
  group: MaybeText,
  /** The evidence allows that some of `to` are not what holds it up. */
  doubtful: Flag,
});
export type Wait = v.InferOutput<typeof Wait>;

/** The numbers in `waits`, `roots` and `cycles` are places in `nodes`. */
export const WaitGraph = v.object({
  nodes: v.array(WaitNode),
  /** Nearest to a root or a cycle first. */
  waits: v.array(Wait),
  /** Where the waits end: these wait for nobody. */
  roots: v.array(Count),
  /** Each waits for the next, and the last for the first. None of them leads to a root. */
  cycles: v.array(v.array(Count)),
  /** How many processes' dumps or logs were read. */
  read: Count,
  /** How many processes the job has, where the evidence says. */
  size: MaybeCount,
});
export type WaitGraph = v.InferOutput<typeof WaitGraph>;
