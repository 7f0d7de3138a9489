import { printable } from "../wording/safe-text.js";

const QUIET_START_MS = 1000;
const TERMINAL_INTERVAL_MS = 100;
const LOG_INTERVAL_MS = 10_000;

/**
 * Runs a job that reports its progress, and shows that on stderr once it has taken a second: one rewritten line on a
 * terminal, a line now and then otherwise. It needs no timer, so a job that never yields can report too.
 */
export async function withProgress<T>(job: (onProgress: (text: string) => void) => Promise<T>): Promise<T> {
  const { stderr } = process;
  let due = performance.now() + (stderr.isTTY ? QUIET_START_MS : LOG_INTERVAL_MS);
  let shown = false;
  try {
    return await job((text) => {
      if (performance.now() < due) return;
      due = performance.now() + (stderr.isTTY ? TERMINAL_INTERVAL_MS : LOG_INTERVAL_MS);
      const line = printable(text).replaceAll("\n", " ");
      stderr.write(stderr.isTTY ? `\r\x1b[K${line.slice(0, (stderr.columns || 80) - 1)}` : `${line}\n`);
      shown = true;
    });
  } finally {
    if (shown && stderr.isTTY) stderr.write("\r\x1b[K");
  }
}

/** For a job that only waits on other programs, and so has nothing to report but the time. */
export function whileWaiting<T>(what: string, job: () => Promise<T>): Promise<T> {
  const started = performance.now();
  return withProgress((onProgress) => {
    const tick = (): void => onProgress(`${what}: ${Math.floor((performance.now() - started) / 1000)} s`);
    const timer = setInterval(tick, TERMINAL_INTERVAL_MS);
    return job().finally(() => clearInterval(timer));
  });
}
