import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { beforeAll, describe, expect, it } from "vitest";
import { explain } from "../../../src/explain/explain.js";
import { memorySource } from "../../../src/formats/bytes.js";
import { flightRecorderReader } from "../../../src/frameworks/distributed/flight-recorder/reader.js";
import { inputFile } from "../../../src/inputs/unpack.js";
import { InputError } from "../../../src/util/errors.js";
import { ILLEGAL, timeoutLine } from "../../logs/support.js";
import { fixture, folderOf, scratch } from "../../support/cli.js";
import { condaTool, describeWith } from "../../support/needs.js";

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

describeWith({ python: condaTool("python", "python") }, "a real torchrun job on Gloo", ({ python }) => {
  const folder = scratch();

  beforeAll(() => {
    const launch = ["-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1", "--nproc-per-node=3"];
    const env = { ...process.env, TORCH_FR_BUFFER_SIZE: "100", GLOO_SOCKET_IFNAME: "lo" };
    spawnSync(python, [...launch, fixture("jobs/absent_rank.py"), folder], { env, timeout: 170_000 });
  });

  it("names the rank that never arrived, and the line where the others wait", async () => {
    const { findings } = await explain([folder]);
    expect(findings).toMatchObject([
      { summary: "rank 1 never arrived at gloo:all_reduce number 3", process: { rank: 1 } },
    ]);
    expect(findings[0]!.facts).toContainEqual(
      expect.objectContaining({ value: expect.stringMatching(/absent_rank.py:19$/) }),
    );
  });

  it("reads a cut or corrupted dump in part, or refuses it", async () => {
    const whole = readFileSync(join(folder, "trace_0"));
    await fc.assert(
      fc.asyncProperty(fc.nat(whole.length - 1), fc.nat(255), fc.boolean(), async (offset, byte, cut) => {
        const bytes = cut ? whole.subarray(0, offset) : Buffer.from(whole).fill(byte, offset, offset + 1);
        const files = [inputFile(memorySource(bytes, "trace_0"))];
        const outcome = await flightRecorderReader
          .explain({ files, logs: [], logFindings: [] })
          .catch((error) => error);
        expect(outcome instanceof InputError || Array.isArray(outcome.findings)).toBe(true);
      }),
    );
  });
});
