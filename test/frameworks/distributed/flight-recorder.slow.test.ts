import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { beforeAll, expect, it } from "vitest";
import { explain } from "../../../src/explain/explain.js";
import { memorySource } from "../../../src/formats/bytes.js";
import { flightRecorderReader } from "../../../src/frameworks/distributed/flight-recorder/reader.js";
import { inputFile } from "../../../src/inputs/unpack.js";
import { InputError } from "../../../src/util/errors.js";
import { fixture, scratch } from "../../support/cli.js";
import { condaTool, describeWith } from "../../support/needs.js";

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
