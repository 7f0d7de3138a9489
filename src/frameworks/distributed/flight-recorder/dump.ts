/** One rank's dump of PyTorch's collective flight recorder, as a pickle (never run) or as JSON. */

import * as v from "valibot";
import { readAll } from "../../../formats/bytes.js";
import { isPickle, readPickle } from "../../../formats/pickle.js";
import { headText, readText } from "../../../formats/text/lines.js";
import { Count, type Frame } from "../../../model/common.js";
import type { InputFile } from "../../../platform/reader.js";
import { InputError, orRefuse } from "../../../util/errors.js";
import { parseOrRefuse } from "../../../util/parse.js";
import { formatBytes } from "../../../util/units.js";

const MAX_DUMP_BYTES = 256 << 20;
const MAX_DEPTH = 6;

export interface CollectiveCall {
  group: string;
  /** Counts from 1 in its group, alike on every rank. */
  sequence: number;
  /** "nccl:all_reduce". */
  name: string;
  /** "[[4, 8]] Float". */
  inputs: string;
  started: boolean;
  finished: boolean;
  time?: string;
  stack: Frame[];
}

export interface RankDump {
  file: string;
  rank: number;
  /** The ranks of each process group. */
  members: Map<string, number[]>;
  /** Oldest first, without sends and receives. */
  collectives: CollectiveCall[];
  /** The ring has dropped older entries. */
  wrapped: boolean;
}

const TraceEntry = v.object({
  record_id: v.optional(Count),
  process_group: v.looseTuple([v.string(), v.string()]),
  collective_seq_id: Count,
  profiling_name: v.string(),
  state: v.optional(v.string()),
  retired: v.optional(v.boolean()),
  is_p2p: v.optional(v.boolean()),
  time_created_ns: v.optional(v.number()),
  input_sizes: v.optional(v.array(v.array(v.number())), []),
  input_dtypes: v.optional(v.array(v.string()), []),
  frames: v.optional(v.array(v.object({ name: v.string(), filename: v.string(), line: Count })), []),
});
const Trace = v.object({
  entries: v.optional(v.array(TraceEntry), []),
  pg_config: v.optional(v.record(v.string(), v.object({ ranks: v.string() })), {}),
});

export function isDump({ head }: InputFile): boolean {
  if (isPickle(head)) return head.includes("pg_config") || head.includes("collective_seq_id");
  return /^\s*\{\s*"(?:comm_lib_version|nccl_version|version|entries|nccl_comm_state|pg_config)"[\s\S]*"(?:collective_seq_id|pg_config)"/.test(
    headText(head),
  );
}

export function readDump(file: InputFile): RankDump {
  // A dump does not hold its own rank. PyTorch puts it at the end of the file's name.
  const [, rank] = /(\d{1,7})(?:\.[a-z]+)*$/.exec(file.name) ?? [];
  if (!rank) throw new InputError(`${file.name} is a flight-recorder dump, but its name does not end in its rank`);
  const refusal = `${file.name} is a damaged or older flight-recorder dump`;
  const { entries, pg_config } = parseOrRefuse(Trace, decode(file), refusal);
  const members = new Map(
    Object.entries(pg_config).map(([name, { ranks }]) => [name, (ranks.match(/\d{1,7}/g) ?? []).map(Number)]),
  );
  const collectives = entries.filter((entry) => !entry.is_p2p).map(collectiveOf);
  return { file: file.name, rank: Number(rank), members, collectives, wrapped: (entries[0]?.record_id ?? 0) > 0 };
}

function decode({ source, head, name }: InputFile): unknown {
  if (source.size > MAX_DUMP_BYTES) {
    throw new InputError(`${name} is over the ${formatBytes(MAX_DUMP_BYTES)} that a dump may have`);
  }
  if (isPickle(head)) return plain(readPickle(readAll(source), name).value, 0, new Map());
  const refusal = (why: string) => `${name} is cut short or damaged: ${why}`;
  return orRefuse(() => JSON.parse(readText(source, MAX_DUMP_BYTES)), refusal);
}

/** A pickle's value as JSON would have it. A pickle shares parts, and may loop, so each is converted once. */
function plain(value: unknown, depth: number, done: Map<unknown, unknown>): unknown {
  if (typeof value === "bigint") return Number(value);
  if (!(value instanceof Map || Array.isArray(value))) return value ?? undefined;
  if (depth < MAX_DEPTH && !done.has(value)) {
    const inner = (item: unknown) => plain(item, depth + 1, done);
    done.set(
      value,
      Array.isArray(value)
        ? value.map(inner)
        : Object.fromEntries([...value].map(([key, item]) => [typeof key === "string" ? key : "", inner(item)])),
    );
  }
  return done.get(value);
}

function collectiveOf(entry: v.InferOutput<typeof TraceEntry>): CollectiveCall {
  const { profiling_name: name, state, retired } = entry;
  const created = new Date((entry.time_created_ns ?? Number.NaN) / 1e6);
  return {
    group: entry.process_group[0],
    sequence: entry.collective_seq_id,
    name,
    inputs: [JSON.stringify(entry.input_sizes), ...new Set(entry.input_dtypes)].join(" "),
    started: state === "started",
    // Gloo has no device events, so its state never changes. It retires an entry when the call ends, well or badly.
    finished: name.startsWith("gloo:") ? retired === true : state === "completed",
    time: Number.isNaN(created.getTime()) ? undefined : created.toISOString(),
    stack: entry.frames.map((frame) => ({ function: frame.name, file: frame.filename, line: frame.line })),
  };
}
