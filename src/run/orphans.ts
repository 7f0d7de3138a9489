/** PID 1 must wait for every orphan of its container, and Node.js waits only for the children that it started. */
import { loadLibc } from "../host/libc.js";

const P_ALL = 0;
const WNOHANG = 1;
const WEXITED = 4;
const WNOWAIT = 1 << 24;
const SIGINFO_WORDS = 32;
const PID_WORD = 4;

/**
 * Node.js reaps its own children at every SIGCHLD, and must be left to. So a dead child is first only looked at, and
 * is an orphan if it is still there after another SIGCHLD.
 */
export function reapOrphans(): void {
  let seen = 0;
  let isScheduled = false;
  const look = async (): Promise<void> => {
    const { waitid, waitpid } = await loadLibc();
    if (seen) waitpid(seen, null, WNOHANG);
    const info = new Int32Array(SIGINFO_WORDS);
    waitid(P_ALL, 0, info, WEXITED | WNOHANG | WNOWAIT);
    seen = info[PID_WORD] ?? 0;
    isScheduled = false;
    if (seen) process.kill(process.pid, "SIGCHLD");
  };
  const schedule = (): void => {
    if (isScheduled) return;
    isScheduled = true;
    // Where the C library cannot be called, this is not tried again.
    setImmediate(() => look().catch(() => {}));
  };
  process.on("SIGCHLD", schedule);
  schedule();
}
