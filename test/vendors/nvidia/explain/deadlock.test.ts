/** One real core of all the kernels of test/faults/hopper/hangs.cu, each on a stream of its own. */
import { readFileSync } from "node:fs";
import { brotliDecompressSync } from "node:zlib";
import fc from "fast-check";
import { expect, test } from "vitest";
import { renderMarkdown } from "../../../../src/render/markdown/report.js";
import { renderTerminal } from "../../../../src/render/terminal/report.js";
import { reportOf } from "../../../render/samples.js";
import { fixture } from "../../../support/cli.js";
import { explainBytes, sectionHeaders, withRows } from "../support.js";

const [SHARED_MEMORY, GRID_TABLE] = [4, 12];
const CORE = brotliDecompressSync(readFileSync(fixture("cores", "barriers.br")));
/** In the order of their launches. */
const KERNELS = `arrival-count early-exit parity few-bytes lost-copy syncthreads trip-count named turns cluster library
  slow-pipeline slow-producer slow-cluster slow-rounds`.split(/\s+/);

/** The report is of the oldest grid, so the others are made younger. */
function coreOf(name: string): Buffer {
  const id = BigInt(KERNELS.indexOf(name) + 1);
  return withRows(CORE, GRID_TABLE, (row) => row.readBigUInt64LE() !== id && row.writeBigUInt64LE(1000n));
}
const findingOf = (name: string) => explainBytes(coreOf(name)).finding;

// biome-ignore format: a table
test.each([
  ["arrival-count", 21, /^warp 4 waits on the mbarrier at 0x1410, which awaits 124 of its 128 arrivals; its count is set at `hangs.cu:15`, and its arrivals come from warps 0-3 at `hangs.cu:34`/, "Make the count"],
  ["early-exit", 21, /awaits 32 of its 128 arrivals.*from warps 0-2 .*; warp 3 has exited/, "exits early"],
  ["parity", 31, /^warps 0-3 wait on the mbarrier at 0x1400, which awaits its 1 arrival/, "parity"],
  ["few-bytes", 31, /got 1000 bytes more than it expects; it is told to expect 1048 bytes at `hangs.cu:23`.*:24.*:25/, "Make the bytes"],
  ["lost-copy", 31, /still awaits 1024 bytes; it is told to expect 2048 bytes .*:24.* brings 1024 bytes, a box of \[8, 32\] float32; no warp/, "no copy is skipped"],
  ["syncthreads", 33, /^warps 0-3 wait on barrier 0 \(__syncthreads\), which takes 160 threads, of which 128 wait/, "use a named barrier"],
  ["trip-count", 31, /its arrivals come from warp 4 .*; warp 4 has exited/, "go round as often"],
  ["named", 43, /^warps 0-3 wait on named barrier 1, which takes 256 threads, of which 128 wait/, "count of threads"],
  ["turns", 54, /^warps 0-3 wait on named barrier 2/, "each side arrives"],
  ["cluster", 69, /its arrivals come from warp 0 across the cluster/, "every block of the cluster"],
  ["library", 81, /awaits 32 of its 96 arrivals; its count is set at `hangs.cu:79`/, "Make the count"],
])("%s is a deadlock at line %i", (name, line, text, advice) => {
  const finding = findingOf(name);
  expect(finding.cause).toEqual({ kind: "barrier-deadlock", text: expect.stringMatching(text) });
  expect([finding.stack[0].line, finding.advice]).toEqual([line, [expect.stringContaining(advice)]]);
});

test.each(KERNELS.filter((name) => name.startsWith("slow")))("%s is not deadlocked", (name) => {
  const { summary, causes = [], barriers } = findingOf(name);
  expect([summary, causes, barriers]).toEqual([expect.stringMatching(/ running, \d+ at a barrier$/), [], undefined]);
});

test("warps that wait for a slow one are not said to run", () => {
  expect(findingOf("slow-producer").tables[0].rows).toEqual([
    ["1", "running", "hangs.cu:23", "(0, 0, 0)"],
    ["4", "at an mbarrier", "hangs.cu:31", "(0, 0, 0)"],
  ]);
});

test("blocks that wait alike are one group, and those that do not are two", () => {
  const groups = (name: string) =>
    findingOf(name).barriers.map(({ blocks, barriers }) => [blocks.map(([x]) => x), barriers.map(({ kind }) => kind)]);
  expect(groups("arrival-count")).toEqual([
    [
      [0, 1],
      ["mbarrier", "mbarrier"],
    ],
  ]);
  expect(groups("cluster")).toEqual([
    [[0], ["mbarrier"]],
    [[1], ["cluster"]],
  ]);
  expect(findingOf("early-exit")).toMatchObject({ block: [1, 0, 0], barriers: [{ exited: [3] }] });
});

test("the terminal and an issue list each barrier with its warps", () => {
  const report = reportOf(findingOf("early-exit"));
  for (const text of [renderTerminal(report), renderMarkdown(report)])
    expect(text).toMatch(
      /0x1410 awaits 32 .*\n\s+warp 4 waits +hangs.cu:21\n[\s\S]*0x1400 awaits[\s\S]*warp 3 has exited/,
    );
});

test("a wait whose phase has come is no deadlock", () => {
  const core = coreOf("parity");
  for (const { kind, offset, size } of sectionHeaders(core))
    if (kind === SHARED_MEMORY && size > 0x1418) core[offset + 0x1417] ^= 0x80;
  expect(explainBytes(core).finding.summary).toContain("1 warp of block (0, 0, 0) running");
});

test("damaged shared memory never throws, and gives no count that a report may not hold", () => {
  const property = fc.property(
    fc.constantFrom("parity", "lost-copy"),
    fc.uint8Array({ minLength: 32, maxLength: 32 }),
    (name, words) => {
      const core = coreOf(name);
      for (const { kind, offset, size } of sectionHeaders(core))
        if (kind === SHARED_MEMORY && size >= 0x1420) core.set(words, offset + 0x1400);
      const barriers = explainBytes(core).finding.barriers?.flatMap((group) => group.barriers) ?? [];
      return barriers.every(({ count = 0, arrived = 0 }) => arrived >= 0 && arrived <= count);
    },
  );
  fc.assert(property, { seed: 1, numRuns: 12 });
});
