import { afterEach, expect, test, vi } from "vitest";
import { whileWaiting, withProgress } from "../../src/cli/progress.js";

afterEach(() => {
  vi.useRealTimers();
  vi.restoreAllMocks();
  vi.unstubAllGlobals();
});

/** What stderr gets from a job that reports at these times, in milliseconds. */
async function shown(isTTY: boolean, times: number[]): Promise<string[]> {
  const written: string[] = [];
  const now = vi.spyOn(performance, "now").mockReturnValue(0);
  vi.stubGlobal("process", { ...process, stderr: { isTTY, write: (text: string) => written.push(text) } });
  await withProgress(async (onProgress) => {
    for (const time of times) {
      now.mockReturnValue(time);
      onProgress(`at ${time}\x1b`);
    }
  });
  return written;
}

test("a terminal gets one line after a second, which is then wiped", async () => {
  expect(await shown(true, [500, 900])).toEqual([]);
  expect(await shown(true, [900, 1001, 1050, 1200])).toEqual([
    "\r\x1b[Kat 1001\\u{1b}",
    "\r\x1b[Kat 1200\\u{1b}",
    "\r\x1b[K",
  ]);
});

test("a job that only waits shows the time, and leaves no timer", async () => {
  const write = vi.fn();
  vi.useFakeTimers();
  vi.stubGlobal("process", { ...process, stderr: { isTTY: true, write } });
  const job = whileWaiting("asking", () => new Promise((resolve) => setTimeout(resolve, 1050)));
  await vi.advanceTimersByTimeAsync(1050);
  await job;
  expect([write.mock.calls.flat(), vi.getTimerCount()]).toEqual([["\r\x1b[Kasking: 1 s", "\r\x1b[K"], 0]);
});

test("a log gets a line every ten seconds", async () => {
  expect(await shown(false, [2000, 10_001, 15_000, 20_002])).toEqual(["at 10001\\u{1b}\n", "at 20002\\u{1b}\n"]);
});
