/** The output of our own programs on a real GPU. The jobs are fixtures/jobs/training.py under torchrun. */
import { readFileSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { explain } from "../../src/explain/explain.js";
import { fixture } from "../support/cli.js";
import { findingsIn } from "./support.js";

const findingsOf = async (path: string) => (await explain([fixture(path)], { localSources: false })).findings;

describe("a recorded log", () => {
  it.each([
    ["cupy-bad-address", { category: "memory-fault", vendor: "nvidia" }],
    ["cupy-large-block", { category: "launch-config" }],
    ["jax-out-of-memory", { category: "out-of-memory", facts: [{ value: "256.00GiB" }] }],
    ["torch-out-of-memory", { category: "out-of-memory", summary: expect.stringContaining("200.00 GiB") }],
    [
      "sanitizer-bad-index",
      { kernel: { name: "gather" }, block: [3038, 0, 0], thread: [49, 0, 0], stack: [{ line: 20 }] },
    ],
    ["sanitizer-misaligned", { category: "misaligned-address", access: { kind: "read", bytes: 16 } }],
  ])("%s", async (name, expected) => {
    expect(await findingsOf(`logs/${name}.log`)).toMatchObject([expected]);
  });
});

describe("a recorded job", () => {
  it("names the rank that faulted, and not the one whose NCCL call then failed", async () => {
    expect(await findingsOf("jobs/recorded/bad-column-nccl.log")).toMatchObject([
      {
        category: "memory-fault",
        process: { rank: 1 },
        ranks: [
          { rank: 1, state: "faulted" },
          { rank: 0, state: "failed" },
        ],
      },
    ]);
  });

  it("gives back the report that `run` printed, when the scene has gone", async () => {
    expect(await findingsOf("jobs/recorded/bad-column-gloo-watched.log")).toMatchObject([
      {
        category: "memory-fault",
        summary: expect.stringContaining("357.6 GiB past the end of `embedding.weight`"),
        kernel: { name: expect.stringContaining("csrmm_alg2_kernel") },
        process: { rank: 1 },
      },
    ]);
  });

  it("says that a kernel faulted, when it was killed before the report", async () => {
    const log = readFileSync(fixture("jobs/recorded/bad-column-gloo-watched.log"), "utf8");
    const findings = await findingsIn(log.slice(0, log.indexOf("fault: ")));
    expect(findings).toMatchObject([{ summary: expect.stringContaining("core dump") }]);
  });

  it("names the absent rank from NCCL's flight recorder", async () => {
    expect(await findingsOf("jobs/recorded/absent")).toMatchObject([
      { summary: "rank 1 never arrived at nccl:all_reduce number 20", process: { rank: 1 } },
    ]);
  });

  it("only suspects that rank, from the log alone", async () => {
    expect(await findingsOf("jobs/recorded/absent/job.log")).toMatchObject([
      {
        category: "hang",
        ranks: [
          { rank: 0, state: "waiting" },
          { rank: 1, state: "killed" },
        ],
        suspects: [expect.stringContaining("waiting for rank 1")],
      },
    ]);
  });
});
