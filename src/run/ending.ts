/** How a program ended, in the statuses that a shell gives. */
import { existsSync } from "node:fs";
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

/** The system answers ENOENT for a missing interpreter too. Words that only a shell understands end here as well. */
function whyNotFound(program: string): string {
  if (program.includes("/") && existsSync(program)) {
    return "its interpreter was not found: check its #! line, and that it has no Windows line ends";
  }
  if (/^[A-Za-z_]\w*=/.test(program)) {
    return "command not found; put variables before `faultscene`, or `env` before them";
  }
  if (/\s/.test(program)) return "command not found; give each word as its own argument, or use `sh -c`";
  return "command not found";
}

export function notStarted([program = ""]: string[], errno: number): ProgramEnd {
  return errno === constants.errno.ENOENT
    ? { exit: { code: 127 }, failure: `${program}: ${whyNotFound(program)}` }
    : { exit: { code: 126 }, failure: `${program}: ${describeErrno(errno)}` };
}

/** Node.js has no names for the real-time signals. */
export function killedBy(number: number): ProgramEnd {
  const signal = Object.entries(constants.signals).find(([, value]) => value === number)?.[0];
  return { exit: signal ? { signal } : { code: 128 + number } };
}
