/** From the entries of a dump to the calls that the program made. */
import * as v from "valibot";
import { Count, Flag, type Frame, MaybeCount } from "../../../model/common.js";
import { userFrame } from "../../../model/frames.js";

export const TraceEntry = v.object({
  record_id: MaybeCount,
  pg_id: MaybeCount,
  process_group: v.looseTuple([v.string(), v.string()]),
  collective_seq_id: Count,
  p2p_seq_id: v.optional(Count, 0),
  profiling_name: v.string(),
  state: v.optional(v.string()),
  retired: Flag,
  is_p2p: Flag,
  time_created_ns: v.optional(v.number()),
  input_sizes: v.optional(v.array(v.array(v.number())), []),
  input_dtypes: v.optional(v.array(v.string()), []),
  frames: v.optional(v.array(v.object({ name: v.string(), filename: v.string(), line: Count })), []),
});
type TraceEntry = v.InferOutput<typeof TraceEntry>;

/** A send or a receive. */
export interface Transfer {
  sends: boolean;
  /** The other end's place in the process group. */
  peer: number;
}

export interface Call {
  group: string;
  /** How many collectives the rank had called in the group, with this one. It is alike on every rank. */
  sequence: number;
  /** How many sends, receives and batches of them. Each rank counts its own. */
  transferSequence: number;
  /** "nccl:all_reduce". */
  name: string;
  /** "[[4,8]] Float", for a collective to which every rank must give the same. */
  inputs?: string;
  /** Absent for a collective. */
  transfers?: Transfer[];
  /** Known only under TORCH_NCCL_ENABLE_TIMING. */
  started: boolean;
  finished: boolean;
  /** Milliseconds since 1970. */
  created?: number;
  /** The user's line, for a call that may have to be shown. */
  place?: Frame;
}

/** The numbers of the last call that was made in a process group, and of the last that was seen to finish. */
export interface GroupStatus {
  called: number;
  finished: number;
}

const SAME_INPUTS = /all_?reduce|broadcast|_base$|into_tensor/;
const TRANSFER = /:(?:send \d+->(\d{1,7})|recv \d+<-(\d{1,7}))$/;

/** Gloo has no device events, so its state never changes. It retires an entry when the call ends, well or badly. */
export const isOnHost = ({ name }: Pick<Call, "name">): boolean => name.startsWith("gloo:");

/** Whether no rank can finish it until every rank has begun it. A broadcast's source can, and so can a sender. */
export const needsEveryRank = ({ name }: Call): boolean => /all_?(?:reduce|gather)|reduce_scatter|barrier/.test(name);

const closesBatch = ({ profiling_name }: TraceEntry): boolean => profiling_name.endsWith(":coalesced");

/**
 * A batch, such as `batch_isend_irecv` makes, has an entry for each part and then one named `coalesced`, all with the
 * same numbers. Only that last one is ever marked as finished, and then a dump may leave it out.
 */
export function callsOf(entries: TraceEntry[], status: Map<string, GroupStatus>): Call[] {
  const batches: [TraceEntry, ...TraceEntry[]][] = [];
  for (const entry of entries) {
    const open = batches.at(-1);
    if (open && continues(open.at(-1) ?? open[0], entry)) open.push(entry);
    else batches.push([entry]);
  }
  // A batch of one shows by the status, which counts it as finished while its entry does not.
  const isLastFinished = ({ process_group: [group], p2p_seq_id, collective_seq_id, is_p2p, state }: TraceEntry) =>
    is_p2p && state === "scheduled" && p2p_seq_id === status.get(group)?.finished && p2p_seq_id !== collective_seq_id;
  const batched = new Set(
    batches.flatMap(([first, second]) => (second || isLastFinished(first) ? first.process_group[0] : [])),
  );
  return batches.map((batch, at) => {
    const [first] = batch;
    const last = batch.at(-1) ?? first;
    const [name, [group]] = [first.profiling_name, first.process_group];
    const isTransfer = batch.some(({ is_p2p, profiling_name }) => is_p2p || TRANSFER.test(profiling_name));
    const { called, finished: upTo = -1 } = status.get(group) ?? {};
    const isPast = called === upTo || (isTransfer ? first.p2p_seq_id : first.collective_seq_id) <= upTo;
    const lostItsEnd = !closesBatch(last) && (batch.length > 1 || (batched.has(group) && isPast));
    const finished = isOnHost({ name }) ? last.retired === true : last.state === "completed" || lostItsEnd;
    const isCompared = batch.length === 1 && SAME_INPUTS.test(name);
    const mayBeShown = !finished || isOnHost({ name }) || at === batches.length - 1;
    return {
      group,
      sequence: first.collective_seq_id,
      transferSequence: first.p2p_seq_id,
      name,
      inputs: isCompared ? [JSON.stringify(first.input_sizes), ...new Set(first.input_dtypes)].join(" ") : undefined,
      transfers: isTransfer ? batch.flatMap(transferOf) : undefined,
      started: last.state === "started",
      finished,
      created: first.time_created_ns && first.time_created_ns / 1e6,
      place: mayBeShown ? placeOf(first) : undefined,
    };
  });
}

function continues(last: TraceEntry, entry: TraceEntry): boolean {
  if (closesBatch(last) || last.state === "completed" || last.process_group[0] !== entry.process_group[0]) return false;
  return last.collective_seq_id === entry.collective_seq_id && last.p2p_seq_id === entry.p2p_seq_id;
}

function transferOf({ profiling_name }: TraceEntry): Transfer[] {
  const [, to, from] = TRANSFER.exec(profiling_name) ?? [];
  return (to ?? from) ? [{ sends: to !== undefined, peer: Number(to ?? from) }] : [];
}

function placeOf({ frames }: TraceEntry): Frame | undefined {
  return userFrame(frames.map(({ name, filename, line }) => ({ function: name, file: filename, line })));
}

/** "nccl:all_reduce number 20", "nccl:recv". PyTorch's own name for the latter counts ranks within the group. */
export function nameOf({ name, sequence, transfers }: Call): string {
  if (!transfers) return `${name} number ${sequence}`;
  return transfers.length > 1 ? "a batch of sends and receives" : name.replace(/ .*/, "");
}

/** What must be alike on every rank. */
export function describeCall(call: Call): string {
  return call.transfers ? nameOf(call) : call.inputs ? `${call.name} of ${call.inputs}` : call.name;
}
