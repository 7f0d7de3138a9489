/** A job with tensor, pipeline and data parallelism, run until it stands still. It shares nothing with the reader. */

export interface Layout {
  tp: number;
  pp: number;
  dp: number;
  /** Pipeline stages exchange through `batch_isend_irecv`. */
  batched: boolean;
  /** How many calls a host may be ahead of its device. */
  ahead: number;
  /** Which entries a dump holds: all, the last 60, or the unfinished. */
  keeps: "all" | "ring" | "active";
  /** TORCH_NCCL_ENABLE_TIMING. */
  timing: boolean;
}

/**
 * At this share of its calls the rank's `host` stops calling, its `kernel` never ends, or after an `error` none of its
 * events can be read, though the device gets through a few more calls.
 */
export interface Fault {
  rank: number;
  at: number;
  kind: "host" | "kernel" | "error";
}

interface Op {
  group: number;
  name: string;
  /** Shared by the ranks that make this call together. */
  meeting: [rank: number, at: number][];
  sequence: number;
  transfer: number;
}

const STEPS = 4;

export function programOf({ tp, pp, dp }: Layout) {
  const all = Array.from({ length: tp * pp * dp }, (_, rank) => rank);
  const groups = [all];
  const split = (keyOf: (rank: number) => number) => {
    const keys = [...new Set(all.map(keyOf))];
    return keys.map((key) => groups.push(all.filter((rank) => keyOf(rank) === key)) - 1);
  };
  const data = split((rank) => (rank % tp) + tp * Math.floor(rank / (tp * dp)));
  const tensor = split((rank) => Math.floor(rank / tp));
  const pipeline = split((rank) => rank % (tp * dp));
  const ops: Op[][] = all.map(() => []);
  const meet = (group: number, names: [rank: number, name: string][], isTransfer = false) => {
    const meeting = names.map(([rank]): [number, number] => [rank, ops[rank]!.length]);
    for (const [rank, name] of names) {
      const { sequence = 0, transfer = 0 } = ops[rank]!.findLast((op) => op.group === group) ?? {};
      ops[rank]!.push({ group, name, meeting, sequence: sequence + +!isTransfer, transfer: transfer + +isTransfer });
    }
  };
  const collective = (group: number, name: string) =>
    groups[group]!.length > 1 &&
    meet(
      group,
      groups[group]!.map((rank) => [rank, name]),
    );
  const pass = (stages: number[]) => {
    for (const [at, stage] of stages.entries()) {
      for (const group of tensor.slice(stage * dp, (stage + 1) * dp)) {
        collective(group, "_all_gather_base");
        collective(group, "_reduce_scatter_base");
      }
      const next = stages[at + 1];
      if (next === undefined) continue;
      for (const group of pipeline) {
        const [from, to] = [groups[group]![stage]!, groups[group]![next]!];
        meet(
          group,
          [
            [from, `send ${stage}->${next}`],
            [to, `recv ${next}<-${stage}`],
          ],
          true,
        );
      }
    }
  };
  const stages = all.slice(0, pp);
  collective(0, "barrier");
  for (let step = 0; step < STEPS; step++) {
    pass(stages);
    pass(stages.toReversed());
    for (const group of data) collective(group, "all_reduce");
    collective(0, "all_reduce");
  }
  return { groups, ops };
}

/** Each rank's dump, and the faults that struck with nothing else in the way. */
export function simulate(layout: Layout, faults: Fault[], program = programOf(layout)) {
  const { groups, ops } = program;
  const limits = new Map(faults.map((fault) => [fault.rank, Math.floor(fault.at * ops[fault.rank]!.length)]));
  const kinds = new Map(faults.map(({ rank, kind }) => [rank, kind]));
  const done = ops.map(() => 0);
  const isReady = (rank: number, at: number) =>
    done[rank] === at && at < (limits.get(rank) ?? Infinity) + (kinds.get(rank) === "error" ? 6 : 0);
  for (let moved = true; moved; ) {
    moved = false;
    for (const [rank, own] of ops.entries()) {
      const meeting = own[done[rank]!]?.meeting;
      if (!meeting?.every(([other, at]) => isReady(other, at))) continue;
      for (const [other] of meeting) done[other]!++;
      moved = true;
    }
  }
  const dumps = ops.map((own, rank) => {
    const [kind, limit = Infinity] = [kinds.get(rank), limits.get(rank)];
    const called = own.slice(0, Math.min(done[rank]! + layout.ahead, kind === "host" ? limit : Infinity));
    const finished = Math.min(done[rank]!, limit);
    const stateOf = (at: number) =>
      at < finished ? "completed" : layout.timing && at === finished && at < limit ? "started" : "scheduled";
    return dumpOf(layout, groups, rank, called, stateOf);
  });
  return { dumps, done, struck: faults.filter(({ rank }) => done[rank]! >= limits.get(rank)!) };
}

function dumpOf(layout: Layout, groups: number[][], rank: number, called: Op[], stateOf: (at: number) => string) {
  // A process numbers the groups that it is in, and lists those that it has used.
  const ids = groups.flatMap((members, group) => (members.includes(rank) ? group : []));
  const [pg_config, pg_status]: Record<number, Record<string, unknown>>[] = [{}, {}];
  const entries = called.flatMap(({ group, name, sequence, transfer }, at) => {
    const [pg_id, is_p2p, state] = [ids.indexOf(group), name.includes(" "), stateOf(at)];
    const number = String(is_p2p ? transfer : sequence);
    pg_config![group] ??= { name: String(group), desc: "undefined", ranks: `[${groups[group]!.join(", ")}]` };
    pg_status![pg_id] = {
      last_enqueued_collective: number,
      last_completed_collective:
        state === "completed" ? number : (pg_status![pg_id]?.last_completed_collective ?? "-1"),
    };
    const entry = {
      pg_id,
      process_group: [String(group), ""],
      collective_seq_id: sequence,
      p2p_seq_id: transfer,
      is_p2p,
    };
    const part = { ...entry, profiling_name: `nccl:${name}`, state };
    return is_p2p && layout.batched
      ? [
          { ...part, state: "scheduled" },
          { ...part, profiling_name: "nccl:coalesced" },
        ]
      : part;
  });
  const numbered = entries.map((entry, record_id) => ({ record_id, ...entry }));
  const kept = {
    all: numbered,
    ring: numbered.slice(-60),
    active: numbered.filter(({ state }) => state !== "completed"),
  };
  return JSON.stringify({ version: "2.10", pg_config, pg_status, entries: kept[layout.keeps] });
}
