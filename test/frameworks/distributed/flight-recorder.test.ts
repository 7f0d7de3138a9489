import { describe, expect, it } from "vitest";
import { explain } from "../../../src/explain/explain.js";
import { ILLEGAL, timeoutLine } from "../../logs/support.js";
import { folderOf } from "../../support/cli.js";

/** Each call is "group:operation:state". */
function dump(...calls: string[]): string {
  const counts: Record<string, number> = {};
  const entries = calls.map((call, record_id) => {
    const [group = "", name, state] = call.split(":");
    counts[group] = (counts[group] ?? 0) + 1;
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
    ["all ranks present", [dump(STUCK), dump(STUCK), dump(STUCK)], /^every rank entered/],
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

  it("gives way to the fault that kept the rank away", async () => {
    const log = [timeoutLine(0), `[rank1]: ${ILLEGAL}`].join("\n");
    const { findings } = await explainDumps([dump(STUCK), dump(), dump(STUCK)], { log });
    expect(findings).toMatchObject([{ category: "memory-fault", process: { rank: 1 } }]);
    expect(findings[0]!.consequences.map(({ summary }) => summary).join()).toContain("rank 1 never arrived");
  });
});
