/** Waits that begin and end on one host: for a dataloader's worker, for a task of Ray, for a lock. */
import { maxBy } from "es-toolkit/array";
import type { ProcessStacks, Thread } from "../stacks/file.js";
import * as is from "./threads.js";

export interface Place {
  process: ProcessStacks;
  thread: Thread;
}

export interface LocalWait {
  kind: "loader" | "task" | "lock";
  /** Where the wait ends. */
  stuck: Place;
  waiter?: Place;
  /** How long nothing in it has progressed. */
  seconds: number;
  /** Where the worker is busy and yet delivers nothing: how long that has lasted. */
  fruitless?: number;
}

/** A worker that retries for ever looks like one that is slow, so both get this many times as long. */
const PATIENCE_WITH_BUSY = 2;

function placesIn(all: ProcessStacks[], test: (thread: Thread, process: ProcessStacks) => boolean): Place[] {
  return all.flatMap((process) =>
    process.threads.flatMap((thread) => (test(thread, process) ? { process, thread } : [])),
  );
}

/** A process and all that it started. */
export function familyOf(process: ProcessStacks, all: ProcessStacks[]): ProcessStacks[] {
  const family = new Set([process]);
  for (const { pid } of family) for (const other of all) if (other.parent === pid) family.add(other);
  return [...family];
}

export function secondsSinceWork(processes: ProcessStacks[]): number {
  return Math.min(...processes.map(({ worked }) => worked ?? Number.POSITIVE_INFINITY));
}

/** Among threads that all stand still, one on a lock says most. */
export const mostStuck = (places: Place[]): Place | undefined =>
  places.find(({ thread }) => is.waitsForLock(thread)) ?? maxBy(places, ({ thread }) => thread.inFunction);

export function loaderWait(process: ProcessStacks, all: ProcessStacks[]): LocalWait | undefined {
  const thread = process.threads.find((one) => is.waitsForBatch(one));
  if (!thread) return undefined;
  const workers = familyOf(process, all).slice(1);
  const fetching = placesIn(workers, is.makesBatch);
  const stuck = mostStuck(fetching);
  if (!stuck) return undefined;
  // Slow batches look alike at every look, but each wakes the thread that sends it.
  const sent = placesIn(workers, is.sendsBatches).map((sender) => sender.thread.asleep);
  const fruitless = Math.min(thread.inFunction, ...sent);
  const helpers = fetching.flatMap((worker) => familyOf(worker.process, all));
  const still = Math.min(fruitless, ...fetching.map((worker) => worker.thread.inFunction), secondsSinceWork(helpers));
  const wait = { kind: "loader", stuck, waiter: { process, thread } } as const;
  // The first batch may rightly take minutes, to fill a buffer for shuffling.
  const isBusy = sent.length > 0 && fruitless / PATIENCE_WITH_BUSY > still;
  return isBusy ? { ...wait, seconds: fruitless / PATIENCE_WITH_BUSY, fruitless } : { ...wait, seconds: still };
}

function taskWait(all: ProcessStacks[]): LocalWait | undefined {
  const [waiter] = placesIn(all, is.waitsForTask).sort((a, b) => b.thread.inFunction - a.thread.inFunction);
  const tasks = placesIn(all, (thread, process) => is.runsTask(thread, process) && !is.waitsForTask(thread));
  const stuck = mostStuck(tasks);
  if (!waiter || !stuck || tasks.some(({ thread }) => is.serves(thread))) return undefined;
  // Many short tasks look like one long one, except that the thread runs between them.
  const asleep = tasks.map(({ thread }) => thread.asleep);
  const helpers = tasks.flatMap(({ process }) => familyOf(process, all));
  return {
    kind: "task",
    stuck,
    waiter,
    seconds: Math.min(waiter.thread.inFunction, ...asleep, secondsSinceWork(helpers)),
  };
}

function lockWait(stuck: Place, all: ProcessStacks[]): LocalWait | undefined {
  const { process, thread } = stuck;
  // A server's idle threads may wait for work on a lock that they use as a signal.
  if (!thread.python[0]?.source?.startsWith("with") && process.threads.some(is.serves)) return undefined;
  const parent = all.find(({ pid, threads }) => pid === process.parent && threads.some(({ python }) => python[0]));
  const leads = [process, ...(parent && !process.member ? [parent] : [])].flatMap((one) => is.leadThread(one) ?? []);
  const still = leads.map(({ inFunction }) => inFunction);
  return {
    kind: "lock",
    stuck,
    seconds: Math.min(thread.asleep, ...still, secondsSinceWork(familyOf(parent ?? process, all))),
  };
}

/** The threads that must move for the wait to be over. A waiter wakes now and then, so only its function counts. */
export function stillPlaces({ stuck, waiter, fruitless }: LocalWait): Place[] {
  if (!waiter) return [stuck];
  return fruitless ? [{ ...waiter, thread: { ...waiter.thread, asleep: 0 } }] : [stuck, waiter];
}

/** Those that say most first. */
export function localWaits(all: ProcessStacks[]): LocalWait[] {
  const locks = placesIn(all, is.waitsForLock).map((place) => lockWait(place, all));
  return [...all.map((process) => loaderWait(process, all)), taskWait(all), ...locks].filter(
    (wait) => wait !== undefined,
  );
}
