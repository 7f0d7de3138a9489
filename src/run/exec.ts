/** Replaces this process with the program, so that nothing of ours is left. */
import { constants } from "node:fs";
import { F_GETFL, F_SETFD, F_SETFL, loadLibc } from "../host/libc.js";
import { cStrings, variableEntries } from "./c-strings.js";
import { ignoresSignal } from "./caller.js";
import { notStarted, type ProgramEnd } from "./ending.js";
import type { WatchedProgram } from "./program.js";

const [SIG_DFL, SIG_IGN] = [0, 1];
const RLIMIT_NOFILE = 7;
const LAST_SIGNAL = 64;

/** Returns only if the program could not be started, and `undefined` where this cannot be done at all. */
export async function becomeProgram({
  command,
  cwd,
  caller,
  standIn,
}: WatchedProgram): Promise<ProgramEnd | undefined> {
  const libc = process.platform === "linux" ? await loadLibc().catch(() => undefined) : undefined;
  if (!libc) return undefined;
  const signal = await standIn?.earlySignal();
  if (signal) return { exit: { signal } };
  if (cwd) process.chdir(cwd);
  // These undo what Node.js did as it started.
  for (const descriptor of [0, 1, 2, ...caller.descriptors]) libc.fcntl(descriptor, F_SETFD, 0);
  for (const output of [1, 2]) libc.fcntl(output, F_SETFL, libc.fcntl(output, F_GETFL, 0) & ~constants.O_NONBLOCK);
  for (let number = 1; number <= LAST_SIGNAL; number++) {
    libc.signal(number, ignoresSignal(caller, number) ? SIG_IGN : SIG_DFL);
  }
  const limits = new BigUint64Array(2);
  if (caller.openFileLimit > 0 && libc.getrlimit(RLIMIT_NOFILE, limits) === 0) {
    limits[0] = BigInt(caller.openFileLimit);
    libc.setrlimit(RLIMIT_NOFILE, limits);
  }
  const words = cStrings(command);
  libc.execvpe(words[0], [...words, null], [...cStrings(variableEntries(caller.env)), null]);
  return notStarted(command, libc.errno());
}
