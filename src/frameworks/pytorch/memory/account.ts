/** Shares out the device's memory, by the figures that PyTorch's message gives for the moment of the failure. */
import type { Memory } from "../../../model/memory.js";
import { bytesIn, SIZE } from "../out-of-memory.js";
import type { DeviceRecord } from "./record.js";

const known = (bytes: number): number | undefined => (Number.isNaN(bytes) ? undefined : Math.max(0, Math.round(bytes)));

export function accountOf({ message, holders }: DeviceRecord): Memory {
  const size = (...patterns: string[]): number =>
    bytesIn(patterns.map((pattern) => new RegExp(pattern.replace("#", `(${SIZE})`)).exec(message)?.[1]).find(Boolean));
  const total = size("total capaci?ty of #", "# total capacity");
  const free = size("of which # is free", "# free");
  const live = size("# is allocated by PyTorch", "# already allocated");
  const reserved = size("# reserved in total") || live + size("# is reserved by PyTorch but unallocated");
  // In a container the driver knows this process by another id, and so lists it among the others.
  const own = size("this process has #");
  return {
    of: "device",
    requested: known(size("Tried to allocate #")),
    total: known(total),
    limit: known(size("# allowed")),
    free: known(free),
    ...(own
      ? { otherProcesses: known(total - free - own), outsidePool: known(own - reserved) }
      : { elsewhere: known(total - free - reserved) }),
    live: known(live),
    cached: known(reserved - live),
    holders: holders.map(({ name, kind, container, tensors, bytes, savedBytes, pinnedBytes, madeAt, addedAt }) => ({
      ...{ name, kind, container: container ?? undefined, tensors, bytes },
      ...{ savedBytes: savedBytes || undefined, pinnedBytes: pinnedBytes || undefined, madeAt, addedAt },
    })),
  };
}
