/** Ties a worker's life to that of the process that started it, through the pipe on its stdin. */

import { constants as flags, readSync } from "node:fs";
import { constants } from "node:os";
import { orElse } from "../util/errors.js";
import { F_SETFL, F_SETOWN, F_SETSIG, loadLibc } from "./libc.js";

const STDIN = 0;
const O_ASYNC = 0x2000;

function hasClosed(): boolean {
  return orElse(false, () => readSync(STDIN, Buffer.alloc(1)) === 0); // It throws EAGAIN while the pipe is open.
}

/**
 * Has the kernel kill this process when the pipe closes, so nothing may be written to it. A worker that is stuck in a
 * driver runs no handler, and a parent-death signal would follow compute-sanitizer, which may stand between the two.
 */
export async function endWithStarter(): Promise<void> {
  const { fcntl } = await loadLibc();
  const isTied =
    fcntl(STDIN, F_SETOWN, process.pid) === 0 &&
    fcntl(STDIN, F_SETSIG, constants.signals.SIGKILL) === 0 &&
    fcntl(STDIN, F_SETFL, flags.O_NONBLOCK | O_ASYNC) === 0;
  if (isTied && hasClosed()) process.kill(process.pid, "SIGKILL");
}
