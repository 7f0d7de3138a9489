/** What a watched process tells `run`: probe/python/faultscene_probe/processes.py and probe/startup/crash.c write these. */
import { constants } from "node:os";
import * as v from "valibot";
import { Count } from "../../model/common.js";
import { orElse } from "../../util/errors.js";

/** A process group is being made. The first has `member`. */
const GroupMessage = v.object({
  pid: Count,
  backend: v.string(),
  timeout: v.optional(v.number()),
  member: v.optional(v.object({ rank: Count, size: Count, place: v.string(), thread: Count })),
});
export type GroupMessage = v.InferOutput<typeof GroupMessage>;

export interface CrashMessage {
  pid: number;
  thread: number;
  signal: string;
  /** The processor raised it. Otherwise the process sent it to itself. */
  isFault: boolean;
  address?: bigint;
  /** Where the signal saved the thread's registers. */
  context: number;
  /** The program has a handler of its own, which may recover. */
  hasHandler: boolean;
}

const CRASH_BYTES = 64;
/** As for an address that no pointer can hold, which the kernel then does not give. */
const SI_KERNEL = 128;

export function parseMessage(bytes: Buffer): GroupMessage | CrashMessage | undefined {
  if (bytes[0] !== 0) return orElse(undefined, () => v.parse(GroupMessage, JSON.parse(bytes.toString())));
  if (bytes.length !== CRASH_BYTES) return undefined;
  const word = (at: number) => Number(bytes.readBigInt64LE(8 * at));
  const [signal = ""] = Object.entries(constants.signals).find(([, number]) => number === word(3)) ?? [];
  const isFault = word(4) > 0;
  const address = isFault && word(4) !== SI_KERNEL ? bytes.readBigUInt64LE(40) : undefined;
  return { pid: word(1), thread: word(2), signal, isFault, address, context: word(6), hasHandler: word(7) !== 0 };
}
