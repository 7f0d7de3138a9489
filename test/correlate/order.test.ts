import { expect, it } from "vitest";
import { explain } from "../../src/explain/explain.js";
import { sceneOf } from "../explain/support.js";
import { findingsIn, ILLEGAL } from "../logs/support.js";
import { folderOf, scratch } from "../support/cli.js";

it.each([
  ["a year", "2026-12-31 23:59:58 ", "2027-01-01 00:00:02 "],
  ["no year", "[E1231 23:59:58.1 a.cpp:1] ", "[E0101 00:00:02.1 a.cpp:1] "],
  ["a year on one line only", "2026-12-31 23:59:58 ", "[E0101 00:00:02.1 a.cpp:1] "],
  ["years that are far apart", "2025-03-02 10:00:00 ", "2026-03-01 10:00:00 "],
  ["zones that differ", "2027-01-01T07:00:00+08:00 ", "2026-12-31T23:30:00Z "],
  ["microseconds", "2026-12-31 23:59:58.000100 ", "2026-12-31 23:59:58.0002 "],
])("the first rank to fault is found, with %s", async (_, early, late) => {
  const [first, second] = [`[rank1]: ${early}${ILLEGAL}`, `[rank0]: ${late}${ILLEGAL}`];
  for (const files of [{ a: first, b: second }, { a: second, b: first }, { joined: `${second}\n${first}` }]) {
    const { findings } = await explain([folderOf(files as Record<string, string>)]);
    expect(findings.map(({ process }) => process?.rank)).toEqual([1]);
  }
});

const kernelLine = (stamp: string, xid: number) => `${stamp} n1 kernel: NVRM: Xid (PCI:0000:3b:00): ${xid}, pid=77, x`;
const xidsIn = async (...lines: string[]) =>
  (await findingsIn(...lines)).map(({ summary }) => Number(/Xid (\d+)/.exec(summary)![1]));

it("a fault just after New Year follows from a failure just before it, but not from one a year earlier", async () => {
  expect(await xidsIn(kernelLine("Dec 31 23:59:58", 48), kernelLine("Jan  1 00:00:02", 31))).toEqual([48]);
  expect(await xidsIn(kernelLine("2025-05-01T10:00:00Z", 48), kernelLine("2026-05-01T10:00:02Z", 31))).toEqual([
    48, 31,
  ]);
});

it.each([
  ["Jan  5", "Aug 10", "Dec 20"],
  ["Jun  5", "Dec 20", "Jan  5"],
])("a kernel log of many months with no year keeps its order: %s, %s, %s", async (...days) => {
  const xids = [79, 48, 74];
  expect(await xidsIn(...days.map((day, at) => kernelLine(`${day} 10:00:00`, xids[at]!)))).toEqual(xids);
});

it("the earlier of two scenes leads, over New Year", async () => {
  const folder = scratch();
  const rank = (number: number, created: string) =>
    sceneOf(folder, `${created} ${ILLEGAL}`, { process: { job: "7", rank: number }, created });
  rank(0, "2027-01-01T00:00:02.000Z");
  const first = rank(1, "2026-12-31T23:59:58.000Z");
  expect((await explain([folder])).findings[0]).toMatchObject({ scene: first.folder });
});
