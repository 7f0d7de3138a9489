/** Which ranks of a job wait in a collective, and which do not. */
import type { Frame } from "../../../model/common.js";
import { userFrame } from "../../../model/frames.js";
import { buckets, groupBy } from "../../../util/lists.js";
import type { ProcessStacks, RankGroup, RankState, Thread } from "../stacks/file.js";
import { familyOf, type LocalWait, loaderWait, type Place, secondsSinceWork } from "./local.js";
import * as is from "./threads.js";

export interface Rank extends RankState {
  rank: number;
  /** Absent if only another host's word is known. */
  place?: Place;
  family?: ProcessStacks[];
  loader?: LocalWait;
}

export interface Standstill {
  waiting: Rank[];
  /** In no collective, the oddest first. */
  absent: Rank[];
  unknown: number[];
  /** The longest that a rank is known to have waited. */
  waited: number;
  /** How long nothing has progressed. 0 for a server that waits for requests. */
  seconds: number;
}

/** Ranks wait in these for one that has the next request. */
const AWAITS_SENDER = /^(?:broadcast|i?recv|scatter)/;

export function placeOf(thread: Thread): Frame | undefined {
  const { function: name, file, line } = userFrame(is.ownFrames(thread)) ?? {};
  return file ? { function: name, file, line } : undefined;
}

function idlenessOf({ thread, process }: Place): RankState["idles"] {
  const reads = !thread.isRunning && !is.waitsForLock(thread) && thread.awaits !== "time";
  if (is.serves(thread) || (reads && process.threads.some(is.serves))) return "serving";
  return reads ? "reading" : undefined;
}

function rankOf(process: ProcessStacks, rank: number, all: ProcessStacks[]): Rank {
  const collective = is.collectiveOf(process);
  const family = familyOf(process, all);
  if (collective) {
    const { thread, call, waited } = collective;
    const still = Math.max(waited, thread.inFunction);
    return { rank, call, waited, still, frame: placeOf(thread), place: { process, thread }, family };
  }
  const lead = is.leadThread(process);
  if (!lead) return { rank, waited: 0, still: 0, family };
  const loader = is.waitsForBatch(lead) ? loaderWait(process, all) : undefined;
  if (loader) {
    return {
      rank,
      waited: 0,
      still: loader.seconds,
      frame: placeOf(loader.stuck.thread),
      place: loader.stuck,
      family,
      loader,
    };
  }
  const thread = (is.waitsForThread(lead) && process.threads.find(is.waitsForLock)) || lead;
  const place = { process, thread };
  const still = Math.min(lead.inFunction, secondsSinceWork(family));
  return { rank, waited: 0, still, frame: placeOf(thread), idles: idlenessOf(place), place, family };
}

/** A rank whose Python could not be read is left out: nothing says that it is in no collective. */
export function ranksIn(all: ProcessStacks[], job: string, host: string | undefined): Rank[] {
  return all.flatMap((process) => {
    const { member, threads } = process;
    const isRead = threads.some(({ python }) => python.length > 0);
    return member?.job === job && isRead ? { ...rankOf(process, member.rank, all), host } : [];
  });
}

export const likeness = ({ call, frame, hasExited }: RankState): string =>
  JSON.stringify([call, frame?.file, frame?.line, hasExited]);

export function intoGroups(ranks: Rank[]): RankGroup[] {
  return [...groupBy(ranks, (rank) => `${likeness(rank)} ${rank.idles}`).values()].map((alike) => {
    const [{ host, frame, call, idles, hasExited }] = alike;
    return {
      ...{ frame, call, idles, hasExited, ranks: alike.map(({ rank }) => rank) },
      host: alike.every((rank) => rank.host === host) ? host : undefined,
      waited: Math.max(...alike.map(({ waited }) => waited)),
      still: Math.min(...alike.map(({ still }) => still)),
    };
  });
}

/** Adds the ranks of `groups` that are not known yet. */
export function withOthers(known: Rank[], groups: RankGroup[]): Rank[] {
  const all = new Map(known.map((one) => [one.rank, one]));
  for (const { ranks, ...state } of groups) {
    for (const rank of ranks) if (!all.has(rank)) all.set(rank, { ...state, rank });
  }
  return [...all.values()].sort((a, b) => a.rank - b.rank);
}

const MAX_RANKS = 1 << 20;

export function standstillOf(ranks: Rank[], size: number): Standstill | undefined {
  const waiting = ranks.filter(({ call }) => call);
  if (waiting.length === 0) return undefined;
  const others = ranks.filter(({ call }) => !call).sort((a, b) => b.still - a.still);
  const absent = buckets(others, likeness)
    .sort(([, a], [, b]) => a.length - b.length)
    .flatMap(([, alike]) => alike);
  const seen = new Set(ranks.map(({ rank }) => rank));
  const unknown = Array.from({ length: Math.min(size, MAX_RANKS) }, (_, rank) => rank).filter(
    (rank) => !seen.has(rank),
  );
  const waited = waiting.reduce((most, rank) => Math.max(most, rank.waited), 0);
  const awaitsSender = waiting.every(({ call = "" }) => AWAITS_SENDER.test(call));
  const isIdle =
    absent.some(({ idles }) => idles === "serving") ||
    (awaitsSender && (unknown.length > 0 || absent.some(({ idles }) => idles)));
  // One long kernel on every rank looks the same. The CUDA probe times those.
  const onDevice = waiting.every(({ call }) => call === is.SPINNING || call === is.DEVICE_WAIT);
  const mayCompute = onDevice && absent.length === 0 && new Set(waiting.map(likeness)).size === 1;
  const still = ranks.reduce((least, rank) => (rank.hasExited ? least : Math.min(least, rank.still)), waited);
  return { waiting, absent, unknown, waited, seconds: isIdle || mayCompute ? 0 : still };
}
