/** The dumps of one job side by side: who is in each process group, and how far each rank has got with a call. */
import { type Call, describeCall, isOnHost, needsEveryRank, type Transfer } from "./calls.js";
import type { RankDump } from "./dump.js";

/**
 * - `absent`: it has not made the call.
 * - `queued`: it has, behind an earlier one that is unfinished.
 * - `in`: the call is its oldest unfinished one.
 */
export type Standing = "absent" | "queued" | "in" | "finished" | "unknown";

export interface Partner {
  rank: number;
  standing: Standing;
  /** Its side of the call. */
  call?: Call;
  /** A send or receive that was paired by its direction alone, since the dumps do not reach back to the first. */
  isUncounted?: boolean;
}

interface Group {
  members: number[];
  description?: string;
  /** Each rank's calls, oldest first. */
  calls: Map<number, Call[]>;
  /** By number, then by rank. */
  collectives: Map<number, Map<number, Call>>;
  hasTransfers: boolean;
}

const DEFAULT_GROUP = "0";

export class Job {
  readonly dumps: Map<number, RankDump>;
  /** Every rank that is known to exist. */
  readonly ranks: number[];
  readonly #groups = new Map<string, Group>();
  readonly #stuck: Set<Call>;
  readonly #unfinished: Map<number, Call[]>;
  readonly #partners = new Map<string, Partner[]>();

  /** `timedOut` is whether a log shows that a collective failed. */
  constructor(dumps: RankDump[], timedOut: boolean) {
    this.dumps = new Map(dumps.map((dump) => [dump.rank, dump]));
    const lists = new Set(dumps.flatMap(({ groups }) => [...groups.values()].map(({ members }) => members)));
    this.ranks = withGapsFilled([...new Set([...this.dumps.keys(), ...[...lists].flat()])]);
    for (const dump of dumps) this.#add(dump);
    for (const [name, group] of this.#groups) {
      // Gloo lists no group under its name, and NCCL may list the default one with no ranks.
      if (group.members.length === 0) group.members = name === DEFAULT_GROUP ? this.ranks : [...group.calls.keys()];
    }
    this.#stuck = new Set([...this.#groups.keys()].flatMap((name) => this.#unfinishedIn(name, timedOut)));
    const isStuck = (call: Call) => this.#stuck.has(call);
    this.#unfinished = new Map(dumps.map(({ rank, calls }) => [rank, calls.filter(isStuck)]));
  }

  /** Oldest first. */
  unfinished(rank: number): Call[] {
    return this.#unfinished.get(rank) ?? [];
  }

  isIdle(rank: number): boolean {
    return this.dumps.has(rank) && this.unfinished(rank).length === 0;
  }

  /** "74 (EXPERT_MODEL_PARALLEL_GROUP)". */
  describeGroup(name: string): string {
    const { description } = this.#group(name);
    return description && description !== "undefined" ? `${name} (${description})` : name;
  }

  /** For a collective, every member of its group, in a list that they all share. Otherwise the other ends. */
  partners(rank: number, call: Call): Partner[] {
    const { members, collectives } = this.#group(call.group);
    if (call.transfers) return call.transfers.flatMap((transfer) => this.#otherEnd(rank, call, transfer) ?? []);
    const key = `${call.sequence} ${call.group}`;
    const partners =
      this.#partners.get(key) ??
      members.map((member) => {
        const own = collectives.get(call.sequence)?.get(member);
        return { rank: member, call: own, standing: own ? this.#standing(member, own) : this.#unlisted(member, call) };
      });
    this.#partners.set(key, partners);
    return partners;
  }

  /** Ranks whose dumps end before a collective that has since finished, which it could not have without them. */
  outdated(): number[] {
    const outdated = [...this.#groups].flatMap(([name, { members, calls }]) => {
      const isProof = (rank: number, call: Call) => needsEveryRank(call) && this.#standing(rank, call) === "finished";
      const passed = [...calls].map(([rank, own]) => own.findLast((call) => isProof(rank, call))?.sequence ?? 0);
      const furthest = passed.reduce((a, b) => Math.max(a, b), 0);
      return members.filter((rank) => (this.#lastCalled(rank, name) ?? furthest) < furthest);
    });
    return [...new Set(outdated)];
  }

  #group(name: string): Group {
    const group = this.#groups.get(name) ?? {
      members: [],
      calls: new Map(),
      collectives: new Map(),
      hasTransfers: false,
    };
    this.#groups.set(name, group);
    return group;
  }

  #add({ rank, groups, calls }: RankDump): void {
    for (const [name, { members, description }] of groups) {
      if (members.includes(rank)) Object.assign(this.#group(name), { members, description });
    }
    for (const call of calls) {
      const group = this.#group(call.group);
      group.calls.get(rank)?.push(call) ?? group.calls.set(rank, [call]);
      group.hasTransfers ||= call.transferSequence > 0;
      if (call.transfers) continue;
      group.collectives.get(call.sequence)?.set(rank, call) ??
        group.collectives.set(call.sequence, new Map([[rank, call]]));
    }
  }

  /**
   * A call that timed out looks finished in Gloo's dumps, and in NCCL's once it has been aborted. And Gloo marks a call
   * only after it has returned, so one that has just ended may look unfinished.
   */
  #unfinishedIn(name: string, timedOut: boolean): Call[] {
    const { members, collectives, calls } = this.#group(name);
    const slowest = members.reduce((least, rank) => Math.min(least, this.#lastCalled(rank, name) ?? least), Infinity);
    const lacksDumps = members.some((rank) => !this.dumps.has(rank));
    const stuck = [...collectives].flatMap(([sequence, byRank]) => {
      const all = [...byRank.values()];
      const isMismatch = all.some(isOnHost) && differ(all);
      const hasEnded = !timedOut && sequence <= slowest && all.some(({ finished }) => finished);
      return [...byRank].flatMap(([rank, call]) => {
        const isLast = call === this.dumps.get(rank)?.calls.at(-1);
        const wasLeft = sequence > slowest && (needsEveryRank(call) || (isLast && isOnHost(call)));
        const isStuck = isOnHost(call)
          ? isMismatch || wasLeft || (timedOut && lacksDumps && isLast) || !(call.finished || hasEnded)
          : !call.finished || (timedOut && wasLeft);
        return isStuck ? call : [];
      });
    });
    return [...stuck, ...[...calls.values()].flat().filter(({ transfers, finished }) => transfers && !finished)];
  }

  /** The number of the rank's last collective in a group. */
  #lastCalled(rank: number, name: string): number | undefined {
    const [dump, { calls, hasTransfers }] = [this.dumps.get(rank), this.#group(name)];
    const listed = calls.get(rank)?.at(-1)?.sequence;
    // The status has one number for both kinds of call.
    const counted = hasTransfers ? undefined : dump?.status.get(name)?.called;
    if (listed !== undefined || counted !== undefined) return Math.max(listed ?? 0, counted ?? 0);
    const neverUsed = dump && dump.groups.size > 0 && !dump.groups.has(name) && !dump.groups.has("");
    return dump?.isWhole || neverUsed ? 0 : undefined;
  }

  #standing(rank: number, call: Call): Standing {
    return this.unfinished(rank)[0] === call ? "in" : this.#stuck.has(call) ? "queued" : "finished";
  }

  /** For a collective that the rank's dump does not list. */
  #unlisted(rank: number, { group, sequence }: Call): Standing {
    const last = this.#lastCalled(rank, group);
    if (last === undefined) return "unknown";
    if (last < sequence) return "absent";
    // A small ring drops even unfinished calls.
    const status = this.#group(group).hasTransfers ? undefined : this.dumps.get(rank)?.status.get(group);
    return status && status.finished < sequence ? "unknown" : "finished";
  }

  #otherEnd(rank: number, call: Call, transfer: Transfer): Partner | undefined {
    const { members, calls } = this.#group(call.group);
    const peer = members[transfer.peer];
    if (peer === undefined || peer === rank) return undefined;
    if (!this.dumps.has(peer)) return { rank: peer, standing: "unknown" };
    const between = (from: number, to: number, sends: boolean) =>
      (calls.get(from) ?? []).flatMap((own) =>
        (own.transfers ?? [])
          .filter((one) => one.sends === sends && members[one.peer] === to)
          .map((one) => ({ own, one })),
      );
    const theirs = between(peer, rank, !transfer.sends);
    const isUncounted = !this.dumps.get(rank)?.isWhole || !this.dumps.get(peer)?.isWhole;
    const match = isUncounted
      ? theirs.find(({ own }) => !own.finished)
      : theirs[between(rank, peer, transfer.sends).findIndex(({ one }) => one === transfer)];
    return { rank: peer, standing: match ? this.#standing(peer, match.own) : "absent", call: match?.own, isUncounted };
  }
}

export function differ(calls: Call[]): boolean {
  return new Set(calls.map(describeCall)).size > 1;
}

/** Ranks count from 0. With most of them missing, though, the numbers in the files' names may be no ranks at all. */
function withGapsFilled(ranks: number[]): number[] {
  const size = ranks.reduce((most, rank) => Math.max(most, rank + 1), 0);
  return size <= 2 * ranks.length ? Array.from({ length: size }, (_, rank) => rank) : ranks.sort((a, b) => a - b);
}
