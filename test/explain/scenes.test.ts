import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { explain } from "../../src/explain/explain.js";
import { assertLine, ILLEGAL, timeoutLine } from "../logs/support.js";
import { folderOf, scratch } from "../support/cli.js";
import { describeWith, shared, tool } from "../support/needs.js";
import { sceneOf } from "./support.js";

const at = (second: number) => `2026-12-25T06:00:${String(second).padStart(2, "0")}.000Z`;

describe("a folder of scenes", () => {
  it("gives a finding the scene's folder, process, versions and notes", async () => {
    const environment = [{ label: "driver", value: "580.178", share: "minimal" as const }];
    const scene = sceneOf(scratch(), ILLEGAL, { process: { host: "n1", rank: 4 }, environment, notes: ["No core."] });
    scene.write({ path: "check.py", role: "source", share: "code" }, assertLine(0));
    expect(await explain([scene.folder])).toMatchObject({
      findings: [{ category: "memory-fault", scene: scene.folder, process: { host: "n1", rank: 4 }, environment }],
      notes: ["No core."],
    });
  });

  it("names a job's first rank and lists the rest", async () => {
    const folder = scratch();
    const rank = (number: number, second: number, log: string) =>
      sceneOf(folder, log, { process: { job: "77", rank: number }, created: at(second) });
    rank(0, 40, timeoutLine(0));
    rank(1, 9, assertLine(1));
    const first = rank(2, 3, assertLine(2));
    const { findings } = await explain([folder]);
    expect(findings).toMatchObject([{ scene: first.folder, process: { rank: 2, job: "77" }, thread: [2, 0, 0] }]);
    expect(findings[0]!.ranks!.map(({ rank, state }) => `${rank} ${state}`)).toEqual([
      "2 faulted",
      "1 faulted",
      "0 waiting",
    ]);
  });

  it("keeps another job's timeout apart", async () => {
    const folder = scratch();
    sceneOf(folder, timeoutLine(0), { process: { job: "76", rank: 0 }, created: at(1) });
    sceneOf(folder, assertLine(1), { process: { job: "77", rank: 1 }, created: at(2) });
    expect((await explain([folder])).findings.map(({ category }) => category)).toEqual(["hang", "device-assert"]);
  });
});

describeWith({ cores: shared("cores"), xz: tool("xz") }, "a core and a log of one fault", ({ cores, xz }) => {
  const coreOf = (name: string) => execFileSync(xz, ["-dc", join(cores, name, "core.xz")], { maxBuffer: 1 << 28 });

  it("make one finding, with the core's kernel and the log's text", async () => {
    const log = `${readFileSync(join(cores, "assert/stderr.txt"))}CUDA error: device-side assert triggered\n`;
    const { findings } = await explain([folderOf({ core: coreOf("assert"), log })]);
    expect(findings).toMatchObject([
      { category: "device-assert", basis: "dump", kernel: { name: "checkLabels" }, thread: [9, 0, 0] },
    ]);
    expect(JSON.stringify(findings)).toContain("label < classes");
  });

  it("leave a sticky error and the peers' timeouts as consequences", async () => {
    const log = [`[rank1]: ${ILLEGAL}`, timeoutLine(0)].join("\n");
    const { findings } = await explain([folderOf({ core: coreOf("bad-index"), log })]);
    expect(findings).toMatchObject([
      { basis: "dump", process: { rank: 1 }, consequences: [{ ranks: [1] }, { ranks: [0] }] },
    ]);
  });
});
