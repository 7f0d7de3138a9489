import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { explain } from "../../../../src/explain/explain.js";
import { memorySource } from "../../../../src/formats/bytes.js";
import { inputFile } from "../../../../src/inputs/unpack.js";
import type { Finding } from "../../../../src/model/report.js";
import { explainWaits } from "../../../../src/vendors/ascend/hccl/explain.js";
import { folderOf } from "../../../support/cli.js";
import { describeWith, shared } from "../../../support/needs.js";
import { plogs, WAITS } from "./support.js";

const job = (size: number, errors: Record<number, string[]>, when = {}) =>
  plogs(size, new Map(Object.entries(errors).map(([rank, lines]) => [Number(rank), lines])), when);
const followed = (files: Record<string, string>) =>
  explainWaits(Object.entries(files).map(([name, text]) => inputFile(memorySource(Buffer.from(text), name))));

function edgesOf({ waits }: Finding): string[] {
  const name = (at: number) => `${waits!.nodes[at]!.host}/${waits!.nodes[at]!.device}`;
  return waits!.waits.flatMap(({ from, to }) => from.flatMap((a) => to.map((b) => `${name(a)} ${name(b)}`)));
}

describe("HCCL's waits", () => {
  it.each([
    [
      "a chain across hosts",
      { 0: WAITS.notify(0, 9), 9: WAITS.link(9, 10), 10: [] },
      "HCCL's waits end at rank 10 (device 2 of worker-1), which logged no timeout",
    ],
    [
      "a root that logged an error",
      { 0: WAITS.notify(0, 1), 1: ["memcpy failed"] },
      "HCCL's waits end at rank 1 (device 1 of worker-0), which logged an error",
    ],
    ["a root with no log", { 0: WAITS.notify(0, 12) }, "HCCL's waits end at rank 12, of which there is no log here"],
    [
      "a cycle",
      { 0: WAITS.notify(0, 1), 1: WAITS.notify(1, 2), 2: WAITS.notify(2, 1) },
      "ranks 1-2 (devices 1-2 of worker-0) waited for each other, in AllReduce number 3",
    ],
    [
      "a heartbeat, which proves less",
      { 0: [...WAITS.notify(0, "local"), ...WAITS.heartbeat(0, 9)], 9: [] },
      "HCCL's waits may end at rank 9 (device 1 of worker-1), which logged no timeout",
    ],
    [
      "timeouts that name no peer",
      { 0: WAITS.notify(0, 4294967295), 1: [], 2: WAITS.notify(2, "local") },
      "HCCL's waits may end at rank 1 (device 1 of worker-0), which logged no timeout",
    ],
    [
      "a rank that missed the first meeting",
      {
        0: [0, 8].map(
          (from) =>
            `connected rankinfo[LINE 0]: ${[0, 1, 2, 3, 4, 5, 6, 7].flatMap((at) => (from + at === 13 ? [] : `[${String(from + at).padStart(16, "0")}]`))};`,
        ),
      },
      "HCCL's waits end at rank 13, of which there is no log here",
    ],
    [
      "a send that got no answer",
      { 0: WAITS.notify(0, 1), 1: WAITS.roce(1, 9), 9: [] },
      "rank 1 (device 1 of worker-0) got no answer over RoCE from 29.1.1.1",
    ],
  ])("follows %s", async (_, errors, summary) => {
    expect((await explain([folderOf(job(16, errors))])).findings).toMatchObject([{ summary, vendor: "ascend" }]);
  });

  it("does not give the root the id of a process that waited", async () => {
    const { findings } = await explain([folderOf(job(16, { 0: WAITS.notify(0, 12) }))]);
    expect(findings[0]!.process).toEqual({ rank: 12 });
  });

  it("finds nothing in a healthy job", async () => {
    expect((await explain([folderOf(job(2, { 0: [], 1: [] }))])).findings).toEqual([]);
  });

  it("follows only the latest of the jobs in a folder", () => {
    const earlier = job(2, { 0: [], 1: WAITS.notify(1, 0) });
    const { findings, notes } = followed({
      ...earlier,
      ...job(2, { 0: WAITS.notify(0, 1), 1: [] }, { hour: 11, firstPid: 200 }),
    });
    expect(findings).toMatchObject([{ process: { rank: 1, pid: 201 }, waits: { read: 2, cycles: [] } }]);
    expect(notes).toEqual([expect.stringContaining("1 process of earlier jobs")]);
  });

  it("finds the roots of any forest of waits, with or without their logs", () => {
    const step = fc.record({ pick: fc.nat(), form: fc.constantFrom(WAITS.link, WAITS.notify, WAITS.transport) });
    const jobs = fc.record({
      order: fc.shuffledSubarray([...Array(32).keys()], { minLength: 4, maxLength: 16 }),
      steps: fc.array(step, { minLength: 16, maxLength: 16 }),
      roots: fc.integer({ min: 1, max: 2 }),
      hasLogs: fc.boolean(),
    });
    const property = fc.property(jobs, ({ order, steps, roots, hasLogs }) => {
      const peerOf = (at: number) => order[at < 2 * roots ? at - roots : steps[at]!.pick % at]!;
      const errors = order.map((rank, at): [number, string[]] => [
        rank,
        at < roots ? [] : steps[at]!.form(rank, peerOf(at)),
      ]);
      const { waits } = followed(plogs(32, new Map(errors.slice(hasLogs ? 0 : roots)))).findings[0]!;
      expect(waits!.roots.map((at) => waits!.nodes[at]!.rank).sort()).toEqual(order.slice(0, roots).sort());
      expect(waits).toMatchObject({ cycles: [], size: 32, nodes: { length: order.length } });
    });
    fc.assert(property, { numRuns: Number(process.env.FUZZ_RUNS ?? 30) });
  });
});

describeWith({ data: shared("data/ascend/hccl") }, "the plogs of real jobs", ({ data }) => {
  it("follows a timeout through two hosts to its device", async () => {
    const { findings } = await explain([join(data, "transport-timeout")]);
    expect(findings).toMatchObject([{ process: { host: "worker-1", device: 1, rank: 9 }, waits: { roots: [0] } }]);
    expect(edgesOf(findings[0]!)).toEqual(
      expect.arrayContaining(["worker-0/2 worker-1/2", "worker-1/2 worker-1/0", "worker-1/0 worker-1/1"]),
    );
  });

  it("names the host whose sends got no answer, and does not call the link's failure proven", async () => {
    const { findings } = await explain([join(data, "cqe-error")]);
    expect(findings).toMatchObject([
      { category: "communication", process: { host: "worker-9" }, causes: [{ certainty: "doubtful" }] },
    ]);
    expect(findings[0]!.waits!.nodes).toMatchObject([4, 5].map((device) => ({ host: "worker-9", device })));
  });
});
