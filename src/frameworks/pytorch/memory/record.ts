/** What probe/python/faultscene_probe/out_of_memory wrote, and what a run saw of its cgroup. */
import * as v from "valibot";
import type { ByteSource } from "../../../formats/bytes.js";
import { readJson } from "../../../formats/json.js";
import { Count, Flag, Frame, MaybeCount } from "../../../model/common.js";
import { ContainerType, MemoryHolder } from "../../../model/memory.js";
import { parseOrRefuse } from "../../../util/parse.js";
import { Sender } from "../outbox.js";

const MAX_BYTES = 8 << 20;

const Holder = v.object({
  ...MemoryHolder.entries,
  container: v.nullish(ContainerType),
  savedBytes: Count,
  /** How many forward passes its graphs are of. */
  passes: Count,
  hasGraph: v.boolean(),
  /** For its newest blocks, how many allocations came after each. */
  ages: v.optional(v.array(Count)),
  /** The error was raised inside a loop that `addedAt` is in. */
  wasLooping: Flag,
});
export type Holder = v.InferOutput<typeof Holder>;

const DeviceRecord = v.object({
  faultsceneOutOfMemory: v.literal(1),
  sender: Sender,
  message: v.string(),
  deviceType: v.string(),
  stack: v.array(Frame),
  /** When the program ended, which is after the failed line's temporaries were freed. */
  pool: v.optional(v.object({ liveBytes: Count, isExpandable: v.boolean(), privateCachedBytes: Count })),
  holders: v.array(Holder),
});
export type DeviceRecord = v.InferOutput<typeof DeviceRecord>;

const HostRecord = v.object({ faultsceneOomKill: v.literal(1), kills: Count, reachedLimit: MaybeCount });
export type HostRecord = v.InferOutput<typeof HostRecord>;

function read<Schema extends v.GenericSchema>(schema: Schema, source: ByteSource): v.InferOutput<Schema> {
  return parseOrRefuse(schema, readJson(source, MAX_BYTES), `${source.name} is not a record of exhausted memory`);
}

export const readDeviceRecord = (source: ByteSource): DeviceRecord => read(DeviceRecord, source);
export const readHostRecord = (source: ByteSource): HostRecord => read(HostRecord, source);
