/** One rank's dump of PyTorch's collective flight recorder, as a pickle (never run) or as JSON. */

import * as v from "valibot";
import { readAll } from "../../../formats/bytes.js";
import { isPickle, readPickle } from "../../../formats/pickle.js";
import { headText, readText } from "../../../formats/text/lines.js";
import { MaybeText } from "../../../model/common.js";
import type { InputFile } from "../../../platform/reader.js";
import { InputError, orRefuse } from "../../../util/errors.js";
import { parseOrRefuse } from "../../../util/parse.js";
import { formatBytes } from "../../../util/units.js";
import { type Call, callsOf, type GroupStatus, TraceEntry } from "./calls.js";

const MAX_DUMP_BYTES = 256 << 20;
const MAX_DEPTH = 6;
export const RANK_IN_NAME = /(\d{1,7})(?:\.[a-z]+)*$/;

export interface RankDump {
  file: string;
  rank: number;
  /** The process groups that this rank has used. */
  groups: Map<string, { description?: string; members: number[] }>;
  /** Oldest first. */
  calls: Call[];
  status: Map<string, GroupStatus>;
  /** It lists every call since the job began: the ring has dropped none, and finished ones are not left out. */
  isWhole: boolean;
}

const Trace = v.object({
  entries: v.optional(v.array(TraceEntry), []),
  pg_config: v.optional(v.record(v.string(), v.object({ ranks: v.string(), desc: MaybeText })), {}),
  // JSON has these numbers as strings.
  pg_status: v.optional(
    v.record(v.string(), v.object({ last_enqueued_collective: v.unknown(), last_completed_collective: v.unknown() })),
    {},
  ),
});
type Trace = v.InferOutput<typeof Trace>;

export function isDump({ head }: InputFile): boolean {
  if (isPickle(head)) return head.includes("pg_config") || head.includes("collective_seq_id");
  return /^\s*\{\s*"(?:comm_lib_version|nccl_version|version|entries|nccl_comm_state|pg_config)"[\s\S]*"(?:collective_seq_id|pg_config)"/.test(
    headText(head),
  );
}

/** `lists` keeps the lists of ranks that have been parsed, since every rank repeats those of its groups. */
export function readDump(file: InputFile, lists = new Map<string, number[]>()): RankDump {
  // A dump does not hold its own rank. PyTorch puts it at the end of the file's name.
  const [, rank] = RANK_IN_NAME.exec(file.name) ?? [];
  if (!rank) throw new InputError(`${file.name} is a flight-recorder dump, but its name does not end in its rank`);
  const trace = parseOrRefuse(Trace, decode(file), `${file.name} is a damaged or older flight-recorder dump`);
  const { entries, pg_config } = trace;
  const groups: RankDump["groups"] = new Map();
  for (const [name, { ranks, desc }] of Object.entries(pg_config)) {
    const members = lists.get(ranks) ?? (ranks.match(/\d{1,7}/g) ?? []).map(Number);
    lists.set(ranks, members);
    groups.set(name, { members, description: desc });
  }
  const status = statusOf(trace);
  const calledAny = Object.values(trace.pg_status).some((one) => Number(one.last_enqueued_collective) > 0);
  const isWhole = entries.length > 0 ? entries.every(({ record_id = -1 }, at) => record_id === at) : !calledAny;
  return { file: file.name, rank: Number(rank), groups, calls: callsOf(entries, status), status, isWhole };
}

/**
 * The status is listed by an id that is the process's own, and only an entry gives both id and name. But ids and
 * numbered names both count up as groups are made, so where the two lists are equally long, they pair off in order.
 */
function statusOf({ entries, pg_config, pg_status }: Trace): RankDump["status"] {
  const known = new Map(entries.map(({ pg_id, process_group }) => [String(pg_id), process_group[0]]));
  const ascending = (table: object) => Object.keys(table).sort((a, b) => Number(a) - Number(b));
  const [ids, names] = [ascending(pg_status), ascending(pg_config)];
  const pairOff =
    ids.length === names.length &&
    names.every((name) => /^\d{1,7}$/.test(name)) &&
    ids.every((id, at) => !known.has(id) || known.get(id) === names[at]);
  const status: RankDump["status"] = new Map();
  for (const [at, id] of ids.entries()) {
    const name = pairOff ? names[at] : known.get(id);
    const { last_enqueued_collective: called, last_completed_collective: finished } = pg_status[id] ?? {};
    if (name !== undefined && Number(called) >= 0)
      status.set(name, { called: Number(called), finished: Number(finished) });
  }
  return status;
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
