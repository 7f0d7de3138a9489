/** Real scenes whose core is a replay's, and what becomes of them when the program's own fault was another. */
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { bundle } from "../../../../src/bundle/bundle.js";
import { explain } from "../../../../src/explain/explain.js";
import { memorySource } from "../../../../src/formats/bytes.js";
import { assertsIn, likenessOf, withAssertsOf } from "../../../../src/vendors/nvidia/dump/fault-record.js";
import { fixture, scratch } from "../../../support/cli.js";
import { unpacked } from "../../../support/scenes.js";

const STORE = { block: [5, 0, 0], stack: [{ line: 27 }], cause: { element: { index: [5], value: "9000000000" } } };
const sceneOf = (name: string) => join(unpacked(fixture("scenes", `replayed-${name}.tar.gz`)), `replayed-${name}`);
const reportOf = (scene: string) => explain([scene], { localSources: false });

function edit(scene: string, file: string, change: (json: any) => unknown): string {
  const json = JSON.parse(readFileSync(join(scene, file), "utf8"));
  change(json);
  writeFileSync(join(scene, file), JSON.stringify(json));
  return scene;
}

test.each([
  ["store", STORE],
  ["window", { block: [2, 0, 0], thread: [117, 0, 0], cause: { element: { index: [266], value: "2000000000" } } }],
  ["hang", { category: "hang", block: [2, 0, 0], stack: [{ line: 161 }] }],
])("a replay that met the program's fault gives the whole answer: %s", async (name, finding) => {
  expect(await reportOf(sceneOf(name))).toMatchObject({ findings: [finding], notes: [] });
});

test.each([
  ["on another page", { address: "0x80aa986d2000", access: "write" }],
  ["by another kind of access", { address: "0x80aa986d0000", access: "read" }],
])("nothing of the replay is stated when the program faulted %s", async (_, page) => {
  const scene = edit(sceneOf("store"), "probe.json", ({ faultRecord }) => (faultRecord.pages = [page]));
  const [finding] = (await reportOf(scene)).findings;
  expect(finding).toMatchObject({ category: "memory-fault", basis: "launches", access: { kind: page.access } });
  expect([finding.cause, finding.block, finding.stack]).toEqual([undefined, undefined, undefined]);
  expect(finding.causes).toContainEqual(expect.objectContaining({ kind: "bad-index", doubt: "other-fault" }));
});

test("after an error of the hardware no kernel is blamed", async () => {
  const scene = edit(sceneOf("store"), "probe.json", (probe) => Object.assign(probe, { errorCode: 214 }));
  edit(scene, "scene.json", (json) => (json.files = json.files.filter(({ role }) => role === "probe")));
  const [finding] = (await reportOf(scene)).findings;
  expect([finding.category, finding.kernel]).toEqual(["hardware", undefined]);
});

test("a rank that was killed before its replay is counted with one that has the same kernel's core", async () => {
  const scenes = [0, 1].map((rank) => edit(sceneOf("store"), "scene.json", ({ process }) => (process.rank = rank)));
  edit(scenes[0], "scene.json", (json) => (json.files = json.files.filter(({ role }) => role === "probe")));
  edit(scenes[0], "probe.json", (probe) => (probe.launches = probe.launches.slice(-1)));
  const { findings } = await explain(scenes, { localSources: false });
  expect(findings).toMatchObject([STORE]);
  expect(findings[0].ranks.map(({ rank }) => rank).sort()).toEqual([0, 1]);
});

test("a packed core gives the same answer, and so does its bundle", async () => {
  const scene = sceneOf("store");
  writeFileSync(join(scene, "core.nvcudmp.gz"), gzipSync(readFileSync(join(scene, "core.nvcudmp"))));
  edit(scene, "scene.json", ({ files }) => (files.find(({ role }) => role === "core").path += ".gz"));
  const out = join(scratch(), "report.zip");
  await bundle(scene, { share: "data", out });
  for (const path of [scene, out]) expect((await reportOf(path)).findings).toMatchObject([STORE]);
});

const NOTHING = { pages: [], warps: [] };
const onPage = (address: string, access = "read") => ({ pages: [{ address, access }], warps: [] });
const atPc = (pc: string, error = 15) => ({ pages: [], warps: [{ error, pc, address: "0x1002" }] });

test.each([
  ["one page", 700, onPage("0x5000"), { faultRecord: onPage("0x5000") }, "same"],
  ["a page that moved", 700, onPage("0x5000"), { faultRecord: onPage("0x3000"), shifts: ["-8192"] }, "same"],
  ["the next page", 700, onPage("0x5000"), { faultRecord: onPage("0x6000") }, "alike"],
  ["a write for a read", 700, onPage("0x5000"), { faultRecord: onPage("0x5000", "write") }, "other"],
  ["one instruction, loaded elsewhere", 716, atPc("0x7000190"), { faultRecord: atPc("0x9000290") }, "same"],
  ["another instruction", 716, atPc("0x7000190"), { faultRecord: atPc("0x70001a0") }, "other"],
  ["a page for a trap", 719, NOTHING, { faultRecord: onPage("0x5000") }, "other"],
  ["one assert, then a stray read", 710, NOTHING, { faultRecord: onPage("0x5000"), isSameAssert: true }, "same"],
  ["another assert", 710, NOTHING, { faultRecord: NOTHING, isSameAssert: false }, "other"],
  ["one error, from a driver that tells no more", 700, undefined, {}, "alike"],
  ["a clean run", 700, undefined, { status: 0 }, "other"],
])("a replay's fault against the program's: %s", (_, errorCode, faultRecord, replayed, likeness) => {
  const fault = { status: errorCode, shifts: [], moved: false, ...replayed };
  expect(likenessOf({ trigger: "error", errorCode, faultRecord }, fault)).toBe(likeness);
});

test("an assert is the same by its place and text, whichever thread or rank printed it", () => {
  const line = (at: number, thread: number) =>
    `/src/Gather.cu:${at}: gather: block: [3,0,0], thread: [${thread},0,0] Assertion \`i < size\` failed.`;
  const logOf = (text: string) => memorySource(Buffer.from(text), "log");
  const replayed = { shifts: [], moved: false, asserts: assertsIn(logOf(`${line(16, 0)}\n${line(16, 1)}\n`)) };
  const outputs = [`[rank1]: ${line(16, 9)}`, line(17, 0), "RuntimeError"];
  expect(outputs.map((output) => withAssertsOf([logOf(output)], replayed).isSameAssert)).toEqual([
    true,
    false,
    undefined,
  ]);
});

/** The hung kernel's scene, and beside it the one that its trap leaves 15 s later. */
function hangThenTrap(changeHang: (scene: string) => void, pid = 0): string[] {
  const [hang, trap] = [sceneOf("hang"), sceneOf("hang")];
  changeHang(hang);
  edit(trap, "probe.json", (probe) => Object.assign(probe, { trigger: "error", errorCode: 719 }));
  edit(trap, "scene.json", (manifest) => {
    manifest.files = manifest.files.filter(({ role }: { role: string }) => role !== "core" && role !== "replay");
    manifest.created = new Date(Date.parse(manifest.created) + 15_000).toISOString();
    manifest.process.pid += pid;
  });
  return [hang, trap];
}

test("a deadlocked kernel that gives up with a trap is one finding", async () => {
  const { findings, notes } = await explain(
    hangThenTrap(() => {}),
    { localSources: false },
  );
  expect(findings).toMatchObject([{ category: "hang", consequences: [{ category: "unknown" }] }]);
  expect(notes.join()).not.toContain("probe.json");
});

test("but not if it may only have been slow, or in another process", async () => {
  const withoutCore = (scene: string) =>
    edit(scene, "scene.json", (manifest) => {
      manifest.files = manifest.files.filter(({ role }: { role: string }) => role !== "core");
    });
  for (const scenes of [hangThenTrap(withoutCore), hangThenTrap(() => {}, 1)]) {
    const { findings } = await explain(scenes, { localSources: false });
    expect(findings.map(({ category }) => category)).toEqual(["hang", "unknown"]);
  }
});
