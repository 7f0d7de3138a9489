/**
 * Who waits for whom. A rank's later calls may only be queued behind its oldest unfinished one, so that one alone
 * says what the rank waits for.
 */
import { memoize } from "es-toolkit/function";
import { type Followed, followWaits, type WaitAmong } from "../../../correlate/waits.js";
import { type Call, isOnHost, nameOf, needsEveryRank } from "./calls.js";
import { differ, type Job, type Partner } from "./job.js";

export interface StuckCall extends WaitAmong<number> {
  /** As the first of `from` made it. */
  made: Call;
  partners: Partner[];
  isMismatch: boolean;
}

/** A rank that holds up others and waits for nobody. */
export interface Stopped {
  /** What it never did with the call. */
  never: "arrived at" | "started" | "finished";
  call: Call;
}

export interface Standstill extends Followed<number, StuckCall> {
  stopped: Map<number, Stopped>;
}

export function findStandstill(job: Job): Standstill {
  const busy = job.ranks.filter((rank) => job.unfinished(rank).length > 0);
  const stopped = new Map<number, Stopped>();
  const tally = tallier();
  for (const rank of busy) {
    const stall = stallOf(job, rank, tally);
    if (stall) stopped.set(rank, stall);
  }
  const waiting = busy.filter((rank) => !stopped.has(rank));
  const waitsIn = (ranks: number[], pick: (calls: Call[]) => Call[]) => {
    const waits = new Map<unknown, StuckCall>();
    for (const rank of ranks) {
      for (const call of pick(job.unfinished(rank))) {
        const partners = job.partners(rank, call);
        waits.get(partners)?.from.push(rank) ?? waits.set(partners, waitOf(job, rank, call, partners, stopped));
      }
    }
    return [...waits.values()];
  };
  const waits = waitsIn(waiting, (calls) => calls.slice(0, 1));
  joinBatches(waits);
  // A rank with nothing unfinished is held up by nobody, so it has stopped even if only a later call needs it.
  const later = waitsIn(waiting, (calls) => calls.slice(1).filter(({ transfers }) => !transfers));
  const newlyIdle = ({ to }: StuckCall) => to.filter((rank) => job.isIdle(rank) && !stopped.has(rank));
  const lackOnlyIdle = waits.filter(({ to }) => to.every((rank) => job.isIdle(rank)));
  for (const wait of [...lackOnlyIdle, ...waits, ...later].filter(isSurelyAbsent)) {
    for (const rank of newlyIdle(wait)) stopped.set(rank, { never: "arrived at", call: wait.made });
  }
  for (const wait of waits) if (newlyIdle(wait).length > 0) wait.doubtful = true;
  const follow = () => followWaits(waits, [...stopped.keys()].sort(ascending));
  let followed = follow();
  // A receive that is posted early is the oldest call, and yet not what its rank waits for. That may look like a cycle.
  for (const widened = new Set<number>(); stopped.size > 0; followed = follow()) {
    const ranks = followed.cycles.flat().filter((rank) => !widened.has(rank));
    if (ranks.length === 0) break;
    for (const rank of ranks) widened.add(rank);
    waits.push(...waitsIn(ranks, (calls) => calls.slice(1)).filter(({ to, doubtful }) => to.length > 0 && !doubtful));
  }
  return { ...followed, stopped };
}

/** The other end may have done its part of a transfer that cannot be counted, and this end's device have stopped. */
function isSurelyAbsent({ doubtful, made, partners }: StuckCall): boolean {
  return !doubtful && (!made.transfers || made.started || !partners.some(({ isUncounted }) => isUncounted));
}

export const ascending = (a: number, b: number): number => a - b;

interface Tally {
  finished: number;
  started: number;
}

/** Counts once for each collective, however many ranks ask. */
function tallier(): (partners: Partner[]) => Tally {
  return memoize((partners: Partner[]) => ({
    finished: partners.filter(({ standing }) => standing === "finished").length,
    started: partners.filter(({ call }) => call?.started).length,
  }));
}

/** Whether the rank's device has stopped, as it does after an error or in a kernel that never ends. */
function stallOf(job: Job, rank: number, tally: (partners: Partner[]) => Tally): Stopped | undefined {
  const calls = job.unfinished(rank);
  const oldest = new Map<string, Call>();
  for (const call of calls) {
    const isOldest = call === calls[0];
    if (isOnHost(call) || (call.transfers && !isOldest)) continue;
    const partners = job.partners(rank, call);
    const { finished, started } = tally(partners);
    const others = call.transfers ? partners.length : partners.length - 1;
    const isAlike = () => !!call.transfers || !differ(partners.flatMap((partner) => partner.call ?? []));
    const earlier = oldest.get(call.group);
    if (!call.transfers && !earlier) oldest.set(call.group, call);
    // The others could not have finished a later call of the group if this rank's device had still been in this one.
    if (earlier && finished > 0 && needsEveryRank(call)) return { never: "finished", call: earlier };
    const isLeft = finished > 0 && finished === others && (isOldest || needsEveryRank(call));
    if (isLeft && isAlike()) return { never: "finished", call };
    if (isOldest && started > 0 && !call.started && isAlike()) return { never: "started", call };
  }
  return undefined;
}

function waitOf(job: Job, rank: number, made: Call, partners: Partner[], stopped: Map<number, Stopped>): StuckCall {
  const ranksThat = (test: (partner: Partner) => boolean) => [
    ...new Set(partners.filter(test).map(({ rank }) => rank)),
  ];
  const reached = partners.flatMap(({ call, standing }) => (call && standing !== "queued" ? call : []));
  const isMismatch = !made.transfers && differ(reached);
  const late = ranksThat(
    ({ rank, standing }) => standing === "absent" || standing === "queued" || (standing === "in" && stopped.has(rank)),
  );
  const allCame = needsEveryRank(made) && !isOnHost(made) && partners.some(({ standing }) => standing === "finished");
  const unknown = allCame ? [] : ranksThat(({ standing }) => standing === "unknown");
  const idle = unknown.filter((other) => job.isIdle(other));
  const to = isMismatch ? [] : late.length > 0 ? late : idle.length > 0 ? idle : unknown;
  // Of a batch whose parts cannot be counted, any but one may have got through.
  const mayHavePassed =
    partners.length > 1 && late.length + unknown.length > 1 && partners.some((one) => one.isUncounted);
  const doubtful = to.length > 0 && (late.length === 0 || mayHavePassed);
  const group = job.describeGroup(made.group);
  return { from: [rank], to, call: nameOf(made), group, ...(doubtful && { doubtful }), made, partners, isMismatch };
}

/** Both ends may be in a transfer that still cannot end, because it is part of a batch that waits for a third rank. */
function joinBatches(waits: StuckCall[]): void {
  const transfers = waits.filter(({ made }) => made.transfers);
  const byRank = new Map(transfers.map((wait) => [wait.from[0], wait]));
  const held = new Set(transfers.filter(({ to }) => to.length > 0));
  for (const { from, partners } of held) {
    for (const { rank, standing } of partners) {
      const other = byRank.get(rank);
      if (standing === "in" && other?.to.length === 0) held.add(Object.assign(other, { to: from }));
    }
  }
}
