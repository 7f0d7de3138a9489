/**
 * Lets one capture at a time replay on a GPU, whichever `run` it belongs to. A dump suspends work on the whole GPU,
 * and several at once slow each other past their deadlines.
 */
import { once } from "node:events";
import { createServer } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";

const RETRY_MS = 20;

/** Gives the function that ends the turn, or undefined if none came in time. */
export async function takeTurn(gpu: string, patienceMs = 60_000): Promise<(() => void) | undefined> {
  const deadline = performance.now() + patienceMs;
  do {
    // An abstract socket needs no folder that all users share, and the kernel frees it when its holder dies.
    const lock = createServer((socket) => socket.destroy()).unref();
    const error = await once(lock.listen(`\0faultscene-replay-${gpu}`), "listening").then(
      () => undefined,
      (refusal: NodeJS.ErrnoException) => refusal,
    );
    if (!error) return () => void lock.close();
    if (error.code !== "EADDRINUSE") throw error;
    await sleep(RETRY_MS);
  } while (performance.now() < deadline);
  return undefined;
}
