/** Lines up the ranks' collectives, and finds the first one in each process group at which they diverge. */
import type { CollectiveCall, RankDump } from "./dump.js";

/** The collectives to which every rank must give the same shape. */
const SAME_INPUTS = /all_?reduce|broadcast|_base$|into_tensor/;

export interface StuckCollective {
  group: string;
  /** What each rank that got this far called. */
  calls: Map<number, CollectiveCall>;
  /** Ranks whose dumps end before it, or whose GPU never started it though the others' did. */
  absent: number[];
  /** Members of the group that left no dump. */
  silent: number[];
  mismatched: boolean;
}

type Histories = Map<number, Map<number, CollectiveCall>>;

/** `timedOut` is whether a log shows that a collective failed, which Gloo's dumps do not record. */
export function findStuck(dumps: RankDump[], timedOut: boolean): StuckCollective[] {
  const groups = new Set(dumps.flatMap(({ collectives }) => collectives.map(({ group }) => group)));
  return [...groups].flatMap((group) => stuckIn(group, dumps, timedOut) ?? []);
}

function stuckIn(group: string, dumps: RankDump[], timedOut: boolean): StuckCollective | undefined {
  // Gloo lists its first group under no name.
  const listed = dumps.flatMap(
    ({ members }) => members.get(group) ?? (group === "0" ? members.get("") : undefined) ?? [],
  );
  const members = new Set(listed);
  const histories: Histories = new Map();
  for (const { rank, collectives, wrapped } of dumps) {
    const own = collectives.filter((collective) => collective.group === group);
    if (own.length > 0 || (members.has(rank) && !wrapped)) {
      histories.set(rank, new Map(own.map((collective) => [collective.sequence, collective])));
    }
  }
  const silent = [...members].filter((rank) => !dumps.some((dump) => dump.rank === rank));
  const sequence = firstStuckSequence(histories, timedOut && silent.length > 0);
  if (sequence === undefined) return undefined;
  const calls = callsAt(histories, sequence);
  const mismatched = differ(calls);
  const someStarted = [...calls.values()].some(({ started }) => started);
  const absent = [...histories].flatMap(([rank, history]) => {
    const call = calls.get(rank);
    const never = call ? !mismatched && someStarted && !call.started && !call.finished : lastOf(history) < sequence;
    return never ? rank : [];
  });
  for (const rank of absent) calls.delete(rank);
  return { group, calls, absent, silent, mismatched };
}

function firstStuckSequence(histories: Histories, lastFailed: boolean): number | undefined {
  const all = [...histories.values()];
  const slowest = all.map(lastOf).reduce((a, b) => Math.min(a, b));
  const sequences = [...new Set(all.flatMap((history) => [...history.keys()]))].sort((a, b) => a - b);
  const trouble = sequences.find((sequence) => {
    const calls = callsAt(histories, sequence);
    const unsure = [...calls.values()].some(({ name }) => name.startsWith("gloo:"));
    return [...calls.values()].some(({ finished }) => !finished) || (unsure && (sequence > slowest || differ(calls)));
  });
  return trouble ?? (lastFailed ? sequences.at(-1) : undefined);
}

function callsAt(histories: Histories, sequence: number): Map<number, CollectiveCall> {
  const calls = new Map<number, CollectiveCall>();
  for (const [rank, history] of histories) {
    const call = history.get(sequence);
    if (call) calls.set(rank, call);
  }
  return calls;
}

function lastOf(history: Map<number, CollectiveCall>): number {
  return [...history.keys()].at(-1) ?? 0;
}

export function describeCall({ name, inputs }: CollectiveCall): string {
  return SAME_INPUTS.test(name) ? `${name} of ${inputs}` : name;
}

function differ(calls: Map<number, CollectiveCall>): boolean {
  return new Set([...calls.values()].map(describeCall)).size > 1;
}
