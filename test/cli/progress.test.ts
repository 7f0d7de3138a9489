import { afterEach, expect, test, vi } from "vitest";
import { withProgress } from "../../src/cli/progress.js";

afterEach(() => {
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

test("a log gets a line every ten seconds", async () => {
  expect(await shown(false, [2000, 10_001, 15_000, 20_002])).toEqual(["at 10001\\u{1b}\n", "at 20002\\u{1b}\n"]);
});
