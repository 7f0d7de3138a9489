import { mkdirSync, symlinkSync, utimesSync, writeFileSync } from "node:fs";
import { hostname } from "node:os";
import { join } from "node:path";
import { expect, test } from "vitest";
import { addSources, type SourceOptions, sourceFilesOf } from "../../src/explain/sources.js";
import type { Frame } from "../../src/model/common.js";
import { newFinding } from "../../src/model/finding.js";
import { openScene } from "../../src/scene/open.js";
import { SceneWriter } from "../../src/scene/writer.js";
import { scratch } from "../support/cli.js";

const TEXT = "\ufeff__global__ void gather(int* p) {\r\n  p[9] = 1;\r\n}\r\n";
const LONG_AGO = new Date("2020-01-01");

const findingAt = (...stack: Frame[]) =>
  newFinding({ category: "trap", vendor: "nvidia", summary: "", signature: "", stack });

function onDisk(name: string, text = TEXT) {
  const path = join(scratch(), name);
  writeFileSync(path, text);
  utimesSync(path, LONG_AGO, LONG_AGO);
  return path;
}

function sceneOn(host: string, copy?: { origin: string; text: string }) {
  const header = { vendor: "nvidia", level: "norm", command: [], cwd: "/job", process: { host } } as const;
  const writer = new SceneWriter(scratch(), { ...header, command: [] });
  if (copy) writer.write({ path: "sources/k.cu", role: "source", share: "code", origin: copy.origin }, copy.text);
  return openScene(writer.folder);
}

function resolved(frame: Frame, options: Partial<SourceOptions> = {}) {
  const full = { function: "ns::gather<4>", line: 2, ...frame };
  const notes = addSources([findingAt(full)], { localSources: true, ...options });
  return { ...full, notes };
}

test("the scene's copy gives the line and those around it, for a relative path too", () => {
  const scene = sceneOn("elsewhere", { origin: "/job/src/k.cu", text: TEXT });
  expect(resolved({ file: "./src/k.cu" }, { scene, localSources: false })).toMatchObject({
    source: "p[9] = 1;",
    excerpt: { firstLine: 1, lines: ["__global__ void gather(int* p) {", "  p[9] = 1;", "}"] },
    notes: [],
  });
  expect(resolved({ file: "/other/k.cu" }, { scene }).source).toBeUndefined();
});

test("the disk is read only when that is allowed, and the report says so", () => {
  const file = onDisk("k.cu");
  expect(resolved({ file })).toMatchObject({ source: "p[9] = 1;", notes: [expect.stringContaining("this machine")] });
  expect(resolved({ file }, { scene: sceneOn(hostname()) }).source).toBe("p[9] = 1;");
  expect(resolved({ file }, { localSources: false }).source).toBeUndefined();
  expect(resolved({ file }, { scene: sceneOn("elsewhere") }).source).toBeUndefined();
});

test("a file that has changed, or is another program, gives no line", () => {
  const file = onDisk("k.cu");
  const late = resolved({ file }, { recorded: new Date("2019-01-01") });
  expect([late.source, late.notes]).toEqual([undefined, [expect.stringContaining("has changed")]]);
  expect(resolved({ file, function: "scatter" }).source).toBeUndefined();
  expect(resolved({ file, line: 99 }).source).toBeUndefined();
  expect(resolved({ file, source: "p[8] = 1;" })).not.toHaveProperty("excerpt");
});

test("evidence cannot name a file that is not source", () => {
  const notes = onDisk("notes.txt");
  const link = join(scratch(), "link.cu");
  symlinkSync(notes, link);
  const folder = join(scratch(), "folder.cu");
  mkdirSync(folder);
  for (const file of [notes, link, folder, onDisk("binary.cu", `${TEXT}\0`), onDisk("huge.cu", TEXT.repeat(1 << 16))]) {
    expect(resolved({ file }).source).toBeUndefined();
  }
});

test("a run keeps the sources that were not edited while it ran", () => {
  const [kept, edited] = [onDisk("a.py"), onDisk("b.py")];
  writeFileSync(edited, "new");
  const finding = findingAt({ file: kept }, { file: kept }, { file: edited }, { file: "<string>" });
  expect(sourceFilesOf(finding, { cwd: "/", started: new Date("2021-01-01") })).toEqual([kept]);
});
