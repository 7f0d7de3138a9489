import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { redactReport } from "../../../src/bundle/bundle.js";
import { explain } from "../../../src/explain/explain.js";
import { OomKills } from "../../../src/host/cgroup.js";
import { fixture, folderOf } from "../../support/cli.js";
import { writeTree } from "../../support/files.js";

const GIB = 2 ** 30;

/** The records are of PyTorch's real allocator: see record.py beside them. */
async function reportOn(name: string, change: (record: Record<string, any>) => void = () => {}) {
  const record = JSON.parse(readFileSync(fixture("memory", `${name}.json`), "utf8"));
  change(record);
  return explain([folderOf({ "record.json": JSON.stringify(record) })]);
}
const findingOf = async (...given: Parameters<typeof reportOn>) => (await reportOn(...given)).findings[0];

describe("a device's memory", () => {
  test.each([
    ["leak", { kind: "leak", buffer: { name: "history" }, count: 53 }, "`.detach().cpu()`"],
    ["validation", { kind: "leak", buffer: { name: "total" }, keepsGraphs: true }, "no_grad"],
    ["fragment", { kind: "fragmentation", buffer: { name: "caches" }, needed: GIB }, "expandable_segments"],
    ["optimizer", { kind: "too-large", held: "model", available: 3 * GIB }, "Shard"],
    ["activations", { kind: "too-large", held: "activations" }, "Lower the batch size"],
    ["broadcast", { kind: "large-request", available: 16 * GIB }, "broadcast"],
    ["neighbour", { kind: "outside-pool", bytes: 13 * GIB, mayBeOthers: true }, "End the other processes"],
  ])("%s", async (name, cause, advice) => {
    const finding = await findingOf(name);
    expect(finding).toMatchObject({ category: "out-of-memory", causes: [{ ...cause, certainty: "proven" }] });
    expect(finding.advice).toEqual([expect.stringContaining(advice)]);
    const { total = 0, free = 0, elsewhere = 0, live = 0, cached = 0 } = finding.memory ?? {};
    expect((free + elsewhere + live + cached) / total).toBeCloseTo(1, 2);
  });

  test("a neighbour is named where the driver knows this process", async () => {
    const { causes, memory } = await findingOf("neighbour", (record) => {
      const own = "Process 7 has 12.50 GiB memory in use. Including non-PyTorch memory, this process has 3.50 GiB";
      record.message = record.message.replace("Of the", `${own} memory in use. Of the`);
    });
    expect(causes).toMatchObject([{ kind: "crowded-device", bytes: 12.5 * GIB }]);
    expect(memory).toMatchObject({ otherProcesses: 12.5 * GIB, outsidePool: GIB / 2 });
  });

  test("a neighbour is not blamed for what a cap refused", async () => {
    const { causes } = await findingOf("leak", (record) => {
      record.message = record.message.replace("12.03 GiB is free", "1.00 GiB is free");
    });
    expect(causes).toMatchObject([{ kind: "leak" }]);
  });

  test("a list that had stopped growing is no leak, and one with no line is a suspect", async () => {
    const stopped = await findingOf("leak", ({ holders: [history] }) => {
      Object.assign(history, { wasLooping: false, ages: [5000, 5001, 5002, 5003] });
    });
    expect(stopped.causes).toBeUndefined();
    expect(stopped.memory?.holders?.[0].name).toBe("history");
    const unplaced = await findingOf("leak", ({ holders: [history] }) => {
      Object.assign(history, { wasLooping: undefined, addedAt: undefined });
    });
    expect(unplaced.causes).toMatchObject([{ kind: "leak", certainty: "doubtful" }]);
  });

  test("a graph's pool is no fragmentation, and expandable segments are not advised twice", async () => {
    const ofGraph = await findingOf("fragment", ({ pool }) => Object.assign(pool, { privateCachedBytes: 3 * GIB }));
    expect(ofGraph.causes).toBeUndefined();
    const expandable = await findingOf("fragment", ({ pool }) => Object.assign(pool, { isExpandable: true }));
    expect(expandable.advice.join()).not.toContain("expandable_segments");
  });

  test("holders' names need level symbols", async () => {
    const report = await reportOn("leak");
    expect(JSON.stringify(await redactReport(report, "minimal"))).not.toMatch(/history|oom_leak/);
    const [{ memory }] = (await redactReport(report, "symbols")).findings;
    expect(memory?.holders?.[0]).toMatchObject({ name: "history", madeAt: { line: 9 }, addedAt: { line: 10 } });
  });
});

describe("a cgroup's kills", () => {
  const version2 = (kills: number, hits: number) => ({
    "proc/self/cgroup": "0::/job/step\n",
    "sys/fs/cgroup/job/step/memory.events": `oom ${hits}\noom_kill ${kills}\noom_group_kill 0\n`,
    "sys/fs/cgroup/job/step/memory.events.local": "oom 0\n",
    "sys/fs/cgroup/job/step/memory.max": "max\n",
    "sys/fs/cgroup/job/memory.events.local": `oom ${hits}\n`,
    "sys/fs/cgroup/job/memory.max": `${GIB}\n`,
  });
  const inContainer = (kills: number, hits: number) => ({
    "proc/self/cgroup": "4:cpu,memory:/docker/1f\n0::/\n",
    "sys/fs/cgroup/memory/memory.oom_control": `oom_kill_disable 0\nunder_oom 0\noom_kill ${kills}\n`,
    "sys/fs/cgroup/memory/memory.failcnt": `${hits}\n`,
    "sys/fs/cgroup/memory/memory.limit_in_bytes": `${GIB}\n`,
  });

  test.each([
    ["version 2, under a parent's limit", version2],
    ["version 1, in a container", inContainer],
  ])("are counted from the start of the run: %s", (_, files) => {
    const root = folderOf(files(3, 5));
    const kills = new OomKills(root);
    expect(kills.since()).toBeUndefined();
    writeTree(root, files(4, 5));
    expect(kills.since()).toEqual({ kills: 1 });
    writeTree(root, files(5, 6));
    expect(kills.since()).toEqual({ kills: 2, reachedLimit: GIB });
  });

  test("are none where there is no cgroup", () => expect(new OomKills(folderOf({})).since()).toBeUndefined());
});
