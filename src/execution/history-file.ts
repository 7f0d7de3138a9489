/** `history.json`: what came before the launches of `probe.json`, and the copies, fills and waits among them all. */
import * as v from "valibot";
import { Address, Count } from "../model/common.js";
import { RingEntry, TransferRecord } from "./probe-file.js";
import { Time } from "./python-file.js";

export const TransferEntry = v.object({
  ...TransferRecord.entries,
  time: Time,
  stream: Address,
  context: Address,
  /** In hex: what the host's memory held when a small upload was enqueued. */
  content: v.optional(v.string()),
});
export type TransferEntry = v.InferOutput<typeof TransferEntry>;

/** From `time` on, the waiter's work runs after what the stream `on` had been given by `upTo`. */
export const Wait = v.object({
  time: Time,
  /** Absent for the host, and so for every stream. */
  waiter: v.optional(Address),
  /** Absent for every stream. */
  on: v.optional(Address),
  /** Absent where the event that it waited for is not known. */
  upTo: v.optional(Time),
});
export type Wait = v.InferOutput<typeof Wait>;

export const HistoryRecord = v.object({
  /** Each GPU's compute capability: 90 for sm_90. */
  sm: v.array(Count),
  /** No launch or transfer after this time is missing. It is 0 if the record begins with the program. */
  since: Time,
  waitsSince: Time,
  /** Each list is oldest first. */
  launches: v.optional(v.array(RingEntry), []),
  transfers: v.array(TransferEntry),
  waits: v.array(Wait),
  /** Streams that the legacy stream does not wait for, nor they for it. */
  nonBlocking: v.array(Address),
});
export type HistoryRecord = v.InferOutput<typeof HistoryRecord>;
