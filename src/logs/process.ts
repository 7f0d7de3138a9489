import type { Process } from "../model/common.js";

const NUMBERS = ["pid", "rank", "device"] as const;

/** The process that a pattern's `host`, `pid`, `rank` and `device` groups name. */
export function processFrom(groups: Record<string, string | undefined>): Process | undefined {
  const process: Process = groups.host ? { host: groups.host } : {};
  for (const name of NUMBERS) {
    const value = groups[name];
    if (value && /^\d{1,10}$/.test(value)) process[name] = Number(value);
  }
  return Object.keys(process).length > 0 ? process : undefined;
}

/** Whether these are known to be two processes. A rank settles it, since a pid differs in and out of a container. */
export function areDifferent(a: Process | undefined, b: Process | undefined): boolean {
  if (!a || !b) return false;
  if (a.rank !== undefined && b.rank !== undefined) return a.rank !== b.rank;
  const differ = (one: unknown, other: unknown) => one !== undefined && other !== undefined && one !== other;
  return differ(a.pid, b.pid) || differ(a.host, b.host);
}

export function processKey(process: Process | undefined): string {
  return process?.rank === undefined ? [process?.host, process?.pid, process?.deviceId].join() : `rank ${process.rank}`;
}
