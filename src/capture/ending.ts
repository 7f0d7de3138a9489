/** How a program ended, in the statuses that a shell gives. */
import { constants } from "node:os";
import { getSystemErrorMap } from "node:util";
import type { Exit } from "../model/manifest.js";

export interface ProgramEnd {
  exit: Exit;
  /** Why it could not be started, or its status is unknown. */
  failure?: string;
}

export function describeErrno(errno: number): string {
  return getSystemErrorMap().get(-errno)?.[1] ?? `error ${errno}`;
}

export function notStarted([program]: string[], errno: number): ProgramEnd {
  return errno === constants.errno.ENOENT
    ? { exit: { code: 127 }, failure: `${program}: command not found` }
    : { exit: { code: 126 }, failure: `${program}: ${describeErrno(errno)}` };
}

/** Node.js has no names for the real-time signals. */
export function killedBy(number: number): ProgramEnd {
  const signal = Object.entries(constants.signals).find(([, value]) => value === number)?.[0];
  return { exit: signal ? { signal } : { code: 128 + number } };
}
