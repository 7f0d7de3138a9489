/** Why memory ran out. Each completes "because …". */
import { describeName } from "../model/operands.js";
import { formatBytes, plural } from "../util/units.js";
import type { Wording } from "./suspects.js";

type Kinds = "leak" | "fragmentation" | "crowded-device" | "outside-pool" | "large-request" | "too-large" | "oom-kill";

export const MEMORY_CLAUSES: Wording<Kinds> = {
  leak: ({ buffer, bytes, count, keepsGraphs }) => {
    const what = keepsGraphs ? `the graphs of ${count} forward passes` : plural(count, "tensor");
    return `${describeName(buffer)} keeps growing, and holds ${what}, of ${formatBytes(bytes)}`;
  },
  fragmentation: ({ buffer, bytes, needed }) => {
    const pinned = buffer ? `; most of it shares segments with ${describeName(buffer)}, and so cannot be released` : "";
    return `the pool is fragmented: ${formatBytes(bytes)} is cached and unused, but no piece of it could hold ${formatBytes(needed)}${pinned}`;
  },
  "crowded-device": ({ bytes, available }) =>
    `other processes hold ${formatBytes(bytes)} of the device's ${formatBytes(available)}`,
  "outside-pool": ({ bytes, available, mayBeOthers }) =>
    `${formatBytes(bytes)} of the device's ${formatBytes(available)} is held outside PyTorch's pool, by this process${mayBeOthers ? " or by others" : ""}`,
  "large-request": ({ bytes, available }) =>
    `one tensor of ${formatBytes(bytes)} was asked for, and the pool can have ${formatBytes(available)} in all`,
  "too-large": ({ held, bytes, available }) => {
    const what = { model: "weights, gradients and optimizer state", activations: "activations" }[held];
    return `${what} take ${formatBytes(bytes)} of the ${formatBytes(available)} that the pool can have`;
  },
  "oom-kill": ({ count, available }) => {
    const limit = available ? `the cgroup reached its limit of ${formatBytes(available)}, and ` : "";
    return `${limit}the kernel's out-of-memory killer ended ${plural(count, "process", "processes")} of ${available ? "it" : "this cgroup"} during the run`;
  },
};
