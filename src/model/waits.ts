/** Who waits for whom in a stuck job, on any vendor. */
import * as v from "valibot";
import { groupBy } from "../util/lists.js";
import { describeRanks, ranges } from "../util/ranks.js";
import { firstFew, joined } from "../util/words.js";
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

const MAX_HOSTS = 3;

/** "ranks 0-3", or where devices are known, "ranks 8, 10 (devices 0, 2 of worker-1)". */
export function describeNodes(nodes: WaitNode[]): string {
  const ranks = describeRanks(nodes.flatMap(({ rank }) => rank ?? []));
  const hosts = [...groupBy(nodes, ({ host, device }) => host ?? (device === undefined ? undefined : ""))];
  const places = hosts.map(([host, own]) => {
    const devices = own.flatMap(({ device }) => device ?? []);
    return joined(
      [devices.length > 0 && `${devices.length > 1 ? "devices" : "device"} ${ranges(devices)}`, host],
      " of ",
    );
  });
  const where = firstFew(places, MAX_HOSTS);
  if (nodes.every(({ rank }) => rank !== undefined))
    return where && hosts.length <= MAX_HOSTS ? `${ranks} (${where})` : ranks;
  return where || ranks || (nodes.length > 1 ? `${nodes.length} processes` : "a process");
}
