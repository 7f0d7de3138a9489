import { execFileSync, spawnSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { gzipSync } from "node:zlib";
import { describe, expect, it } from "vitest";
import { ZipFile } from "yazl";
import { bundle } from "../../src/bundle/bundle.js";
import { explain } from "../../src/explain/explain.js";
import { group } from "../../src/group/group.js";
import { findScene } from "../../src/scene/find.js";
import { sceneOf } from "../explain/support.js";
import { assertLine, ILLEGAL, timeoutLine } from "../logs/support.js";
import { BIN, faultscene, folderOf, scratch } from "../support/cli.js";

const JOB = {
  "rank0.log": timeoutLine(0),
  "deep/rank1.log.gz": gzipSync(`[rank1]: ${ILLEGAL}`),
  "rank2.log": timeoutLine(2),
};
const ONE_FAULT = [{ category: "memory-fault", process: { rank: 1 }, consequences: [{ ranks: [0, 2] }] }];
const explainOne = (content: string | Buffer) => explain([join(folderOf({ input: content }), "input")]);
const tarOf = (folder: string) => execFileSync("tar", ["-czC", folder, "."]);

function zipOf(files: Record<string, string | Buffer>): Promise<Buffer> {
  const zip = new ZipFile();
  for (const [path, content] of Object.entries(files)) zip.addBuffer(Buffer.from(content), path);
  zip.end();
  return buffer(zip.outputStream);
}

describe("what explain opens", () => {
  it("a folder, a tar in a zip, whatever their names", async () => {
    expect((await explain([folderOf(JOB)])).findings).toMatchObject(ONE_FAULT);
    expect((await explainOne(await zipOf({ inner: tarOf(folderOf(JOB)) }))).findings).toMatchObject(ONE_FAULT);
  });

  it.each([
    ["in the middle", "starting\n", 100_000],
    ["at the start", "", 3_000_000],
  ])("a log that was cut back while open, and has a run of zeros %s", async (_, before, zeros) => {
    const { findings } = await explainOne(`${before}${"\0".repeat(zeros)}[rank1]: ${ILLEGAL}\n`);
    expect(findings).toMatchObject([{ process: { rank: 1 }, evidence: [{ text: ILLEGAL }] }]);
  });

  it.each([
    [["1/rank.0/stderr", "1/rank.1/stderr"], 1],
    [["none_x/attempt_0/0/stderr.log", "none_x/attempt_0/1/stderr.log"], 1],
    [["lora_rank8.log", "lora_rank16.log"], undefined],
  ])("the logs of single ranks, named %s", async ([healthy, failed], rank) => {
    const { findings } = await explain([folderOf({ [healthy!]: "step 1", [failed!]: assertLine(1) })]);
    expect(findings.map(({ process }) => process?.rank)).toEqual([rank]);
  });

  it("a scene in an archive", async () => {
    const folder = scratch();
    sceneOf(folder, ILLEGAL, { process: { host: "node7" } });
    expect((await explainOne(tarOf(folder))).findings).toMatchObject([{ process: { host: "node7" } }]);
  });

  it("standard input, long or packed, and a process substitution", () => {
    const paste = `\`\`\`\n${assertLine(1)}\n\`\`\`\n`;
    for (const input of [paste, gzipSync(paste), "step\n".repeat(4e6) + paste]) {
      expect(faultscene(["explain", "-"], { input }).stdout).toMatch(/^fault: assertion/);
    }
    const done = spawnSync("bash", ["-c", '"$0" explain <(echo "$1")', BIN, ILLEGAL], { encoding: "utf8" });
    expect(done.stdout).toMatch(/^fault: .*illegal memory access/);
  });

  it("a line of many megabytes", async () => {
    const { findings, notes } = await explainOne(`${"x ".repeat(4e6)}${ILLEGAL}`);
    expect(findings).toMatchObject([{ category: "memory-fault", evidence: [{ line: 1 }] }]);
    expect(findings[0]!.evidence[0]!.text.length).toBeLessThan(1100);
    expect(notes).toEqual([expect.stringContaining("Line 1 of")]);
  });

  it("a folder with bad files and a loop of links, which become notes", async () => {
    const folder = folderOf({ ...JOB, weights: randomBytes(9000), "broken/scene.json": "{" });
    symlinkSync(folder, join(folder, "loop"));
    symlinkSync("nowhere", join(folder, "dangling"));
    const { findings, notes } = await explain([folder]);
    expect(findings).toMatchObject(ONE_FAULT);
    expect(notes.join("\n")).toMatch(/scene.json is not JSON.*dangling: no such.*weights is binary/s);
  });
});

describe("somebody else's scene.json", () => {
  it.each([['{"objects": []}'], ["[1]"], ["null"], ["// a comment\n{}"], [""]])("hides nothing: %j", async (text) => {
    const files = { ...JOB, "scene.json": text, "deep/scene.json": text };
    const folder = folderOf(files);
    for (const report of [
      await explain([folder]),
      await explainOne(tarOf(folder)),
      await explainOne(await zipOf(files)),
    ]) {
      expect(report.findings).toMatchObject(ONE_FAULT);
      expect(report.notes).toEqual(Array(2).fill(expect.stringMatching(/^Skipped: .*scene.json is not/)));
    }
  });

  it("does not stop group, bundle, or the search for the one scene below it", async () => {
    const folder = folderOf({ "scene.json": "{}", "job.log": ILLEGAL });
    expect((await group([folder])).groups).toMatchObject([{ category: "memory-fault" }]);
    expect((await bundle(folder)).notes).toEqual([expect.stringContaining("only the report")]);
    const scene = sceneOf(folder, ILLEGAL);
    expect(findScene(folder).folder).toBe(scene.folder);
  });
});

describe("a member that cannot be read", () => {
  /** Spoils the first bytes of a member's deflate stream. */
  const spoilt = (zip: Buffer, name: string) => {
    const start = zip.indexOf(name) + name.length + zip.readUInt16LE(zip.indexOf(name) - 2);
    return zip.fill(0xff, start, start + 4);
  };

  it.each(["a.log", "bundle.json", "x/scene.json"])("costs a zip only that member: %s", async (name) => {
    const { findings, notes } = await explainOne(spoilt(await zipOf({ [name]: "step 1\n".repeat(99), ...JOB }), name));
    expect(findings).toMatchObject(ONE_FAULT);
    expect(notes).toEqual([expect.stringContaining(name)]);
  });

  it("costs a tar only that member", async () => {
    const cut = { "a.gz": gzipSync("step 1").subarray(0, 10), "b.zip": (await zipOf(JOB)).subarray(0, 90) };
    const { findings, notes } = await explainOne(tarOf(folderOf({ ...cut, ...JOB })));
    expect(findings).toMatchObject(ONE_FAULT);
    expect(notes.toSorted()).toEqual([expect.stringContaining("a.gz"), expect.stringContaining("b.zip")]);
  });

  it("costs a zipped scene only that file", async () => {
    const scene = sceneOf(scratch(), ILLEGAL, { process: { host: "node7" } });
    scene.write({ path: "extra.log", role: "log", share: "data" }, "step 1\n".repeat(99));
    const names = ["extra.log", "scene.json", "output.log"];
    const zip = await zipOf(Object.fromEntries(names.map((name) => [name, readFileSync(join(scene.folder, name))])));
    expect(await explainOne(spoilt(zip, "extra.log"))).toMatchObject({
      findings: [{ process: { host: "node7" } }],
      notes: [expect.stringMatching(/^extra.log was not read: /)],
    });
  });

  it("is an error when there is no other", async () => {
    await expect(explainOne(spoilt(await zipOf({ "a.log": ILLEGAL }), "a.log"))).rejects.toThrow(/a\.log/);
  });
});

describe("a scene in an archive", () => {
  it("has the notes that it has in a folder", async () => {
    const folder = scratch();
    const scene = sceneOf(folder, ILLEGAL, { complete: false, notes: ["No core."] });
    scene.reserveRoom();
    const listed = ["gone.log", "../outside.log"].map((path) => ({ path, role: "log", share: "data" as const }));
    scene.update({ files: [...scene.manifest.files, ...listed] });
    writeFileSync(join(folder, "outside.log"), "step 1");
    const { notes } = await explain([folder]);
    expect(notes.join(" ")).toMatch(/No core.*is partial.*gone.log is listed.*outside.log leads outside/);
    expect((await explainOne(tarOf(folder))).notes).toEqual(notes);
  });

  it("is refused if its format is newer, as in a folder", async () => {
    const folder = folderOf({ "k/scene.json": '{"faultsceneFormat": 9}', "k/output.log": ILLEGAL });
    await expect(explain([folder])).rejects.toThrow(/upgrade/);
    await expect(explainOne(tarOf(folder))).rejects.toThrow(/upgrade/);
  });
});

describe("what explain says of", () => {
  it("an empty file or folder", async () => {
    expect(await explainOne("")).toMatchObject({ findings: [], notes: [expect.stringMatching(/input is empty/)] });
    expect(await explain([scratch()])).toMatchObject({ findings: [], notes: [expect.stringMatching(/empty folder/)] });
  });

  it("an ordinary error", async () => {
    const { findings, notes } = await explainOne("start\n[rank3]: KeyError: 'labels'");
    expect([findings, notes]).toEqual([[], [expect.stringMatching(/input:2, rank 3: .*KeyError/)]]);
  });

  it("what it cannot read", async () => {
    await expect(explainOne(randomBytes(9000))).rejects.toThrow(/input is binary data/);
    const packed = Buffer.concat([Buffer.from("fd377a585a00", "hex"), randomBytes(900)]);
    await expect(explainOne(packed)).rejects.toThrow(/cut short or damaged/);
    await expect(explainOne([...Array(9)].reduce((packed) => gzipSync(packed), ILLEGAL))).rejects.toThrow(
      /nested more/,
    );
    await expect(explainOne(Buffer.concat(Array(60).fill(gzipSync(Buffer.alloc(1e7)))))).rejects.toThrow(/bomb/);
    const done = faultscene(["explain", "no/such/file"]);
    expect([done.status, done.stderr]).toEqual([2, "faultscene: no/such/file: no such file or folder\n"]);
  });
});
