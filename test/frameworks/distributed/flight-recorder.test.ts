import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { explain } from "../../../src/explain/explain.js";
import { ILLEGAL, timeoutLine } from "../../logs/support.js";
import { folderOf } from "../../support/cli.js";
import { describeWith, shared } from "../../support/needs.js";

/** Each call is "group:operation:state". */
function dump(...calls: string[]): string {
  const counts: Record<string, number> = {};
  const entries = calls.map((call, record_id) => {
    const [group = "", name, state] = call.split(":");
    counts[group] = (counts[group] ?? 0) + Number(!name?.includes(" "));
    return {
      record_id,
      process_group: [group, ""],
      collective_seq_id: counts[group],
      profiling_name: `nccl:${name}`,
      state,
    };
  });
  return JSON.stringify({ version: "2.10", pg_config: { 0: { ranks: "[0, 1, 2]" }, 1: { ranks: "[1, 2]" } }, entries });
}

const DONE = "0:broadcast:completed";
const STUCK = "0:all_reduce:scheduled";
const explainDumps = (dumps: string[], more = {}) =>
  explain([folderOf({ ...Object.fromEntries(dumps.map((text, rank) => [`trace_${rank}.json`, text])), ...more })]);

describe("NCCL's flight recorder", () => {
  it.each([
    [
      "a rank that is behind",
      [dump(DONE, STUCK), dump(DONE), dump(DONE, STUCK)],
      /^rank 1 never arrived at nccl:all_reduce number 2/,
    ],
    [
      "a GPU that never started",
      [dump("0:barrier:started"), dump("0:barrier:started"), dump("0:barrier:scheduled")],
      /^rank 2 never/,
    ],
    [
      "a wait behind a wait",
      [dump(STUCK), dump("1:barrier:scheduled"), dump()],
      /^rank 2 never arrived at nccl:barrier/,
    ],
    ["a rank with no dump", [dump(STUCK), dump(STUCK)], /rank 2 left no dump/],
    ["different calls", [dump(STUCK), dump("0:barrier:scheduled"), dump(STUCK)], /different calls/],
    ["all ranks present", [dump(STUCK), dump(STUCK), dump(STUCK)], /^every rank called/],
    [
      "two groups called in different orders",
      [dump(STUCK), dump(STUCK, "1:barrier:scheduled"), dump("1:barrier:scheduled", STUCK)],
      /^ranks 1-2 wait for each other/,
    ],
    [
      "two ranks that both receive first",
      [dump(), dump("1:recv 0<-1:scheduled"), dump("1:recv 1<-0:scheduled")],
      /^ranks 1-2 wait for each other, in nccl:recv$/,
    ],
    [
      "a stopped rank behind a receive that was posted early",
      [dump(), dump("1:recv 0<-1:scheduled", STUCK), dump(STUCK)],
      /^rank 0 never arrived at nccl:all_reduce number 1$/,
    ],
    [
      "a broadcast whose source has gone on",
      [dump(DONE), dump("1:barrier:scheduled", "0:broadcast:scheduled"), dump()],
      /^rank 2 never arrived at nccl:barrier number 1$/,
    ],
  ])("shows %s", async (_, dumps, summary) => {
    expect((await explainDumps(dumps)).findings).toMatchObject([
      { category: "hang", summary: expect.stringMatching(summary) },
    ]);
  });

  it("finds nothing when all has finished", async () => {
    expect(await explainDumps([dump(DONE), dump(DONE), dump(DONE)])).toMatchObject({
      findings: [],
      notes: [expect.stringMatching(/ranks 0-2/)],
    });
  });

  it("suspects a link only when every device had started the call", async () => {
    const kinds = async (call: string) =>
      (await explainDumps([dump(call), dump(call), dump(call)])).findings[0]!.causes;
    expect(await kinds(STUCK)).toMatchObject([{ kind: "unfinished-call", certainty: "doubtful" }]);
    expect(await kinds("0:all_reduce:started")).toMatchObject([{ kind: "failed-link", certainty: "doubtful" }]);
  });

  const PASSED = "0:all_reduce:completed";
  const unevenly = [dump(PASSED, PASSED), dump(PASSED), dump(PASSED, PASSED)];

  it("blames nobody when the job went on between the dumps", async () => {
    expect(await explainDumps(unevenly)).toMatchObject({
      findings: [],
      notes: [expect.stringMatching(/^The dumps of rank 1 end before/)],
    });
  });

  it("reads a call that was aborted after a timeout as unfinished", async () => {
    const { findings } = await explainDumps(unevenly, { log: timeoutLine(0) });
    expect(findings).toMatchObject([{ summary: "rank 1 never arrived at nccl:all_reduce number 2" }]);
  });

  it("knows that Gloo marks a call only after it has returned", async () => {
    const gloo = (retired: boolean) =>
      dump("0:barrier:scheduled").replace('"nccl:barrier"', `"gloo:barrier","retired":${retired}`);
    expect((await explainDumps([gloo(true), gloo(false), gloo(true)])).findings).toEqual([]);
  });

  it("does not mix the dumps of two jobs", async () => {
    const done = Object.fromEntries([0, 1, 2].map((rank) => [`old_${rank}`, dump(DONE)]));
    const { findings, notes } = await explainDumps([dump(STUCK), dump(STUCK), dump()], done);
    expect(findings).toMatchObject([{ process: { rank: 2 } }]);
    expect(notes.join()).toContain("read as 2 jobs");
  });

  it("gives way to the fault that kept the rank away", async () => {
    const log = [timeoutLine(0), `[rank1]: ${ILLEGAL}`].join("\n");
    const { findings } = await explainDumps([dump(STUCK), dump(), dump(STUCK)], { log });
    expect(findings).toMatchObject([{ category: "memory-fault", process: { rank: 1 } }]);
    expect(findings[0]!.consequences.map(({ summary }) => summary).join()).toContain("rank 1 never arrived");
    expect(findings[0]!.waits?.nodes[0]).toMatchObject({ rank: 1, state: "absent" });
  });
});

describeWith({ data: shared("data/nvidia/flight-recorder") }, "real jobs of 16 ranks", ({ data }) => {
  it.each(["gpu_error_1st", "lock_gil_2nd"])("names the ranks that were stopped in %s, and no others", async (name) => {
    const stopped = JSON.parse(/\[.*\]/.exec(readFileSync(join(data, name, "fault_injection.log"), "utf8"))![0]);
    const dumps = Array.from({ length: 16 }, (_, rank) => join(data, name, `_dump_${rank}`));
    for (const paths of [dumps, [join(data, name)]]) {
      const [finding, ...others] = (await explain(paths)).findings;
      const { ranks, waits, process, suspects } = finding!;
      expect(ranks!.filter(({ state }) => state === "absent").map(({ rank }) => rank)).toEqual(stopped);
      expect(waits!.roots.map((at) => waits!.nodes[at]!.rank)).toEqual(stopped);
      expect(waits).toMatchObject({ read: 16, size: 16, cycles: [], nodes: { length: 16 } });
      expect([process?.rank, suspects, others]).toEqual([stopped[0], [], []]);
    }
  });
});
