import { readFileSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { snapshotSource } from "../../src/formats/bytes.js";
import { readJson } from "../../src/formats/json.js";
import { openScene } from "../../src/scene/open.js";
import { claimFolder, SceneWriter } from "../../src/scene/writer.js";
import { scratch } from "../support/cli.js";

const start = (parent = scratch()) =>
  new SceneWriter(claimFolder(parent, "k"), { vendor: "nvidia", level: "norm", command: ["train"], process: {} });

test("a scene opens before it is complete, and says so", () => {
  const writer = start();
  writer.write({ path: "logs/out.log", role: "log", share: "data" }, "hello");
  const scene = openScene(writer.folder);
  expect(scene.files.map((file) => file.source.read(0, 5).toString())).toEqual(["hello"]);
  expect(scene.notes).toEqual([expect.stringContaining("partial")]);
});

test("a scene that was recorded with a misspelt level opens", () => {
  const writer = start();
  writer.update({ level: "normal" });
  expect(openScene(writer.folder).manifest.level).toBe("norm");
});

test("a scene is private to its owner", () => {
  const writer = start();
  writer.write({ path: "a", role: "log", share: "data" }, "");
  const modes = ["", "a", "scene.json"].map((name) => statSync(join(writer.folder, name)).mode & 0o777);
  expect(modes).toEqual([0o700, 0o600, 0o600]);
});

test("scenes of one name get folders of their own", () => {
  const parent = scratch();
  expect([start(parent).folder, start(parent).folder]).toEqual([join(parent, "k"), join(parent, "k-2")]);
});

test("a file that cannot be saved becomes a note", () => {
  const writer = start();
  expect(writer.copy({ path: "core", role: "core", share: "data" }, "/no/such/file")).toBe(false);
  expect(openScene(writer.folder).notes[0]).toMatch(/^core could not be saved: ENOENT/);
});

test("neither a path nor a link leads outside the scene", () => {
  const parent = scratch();
  writeFileSync(join(parent, "secret"), "x");
  const writer = start(parent);
  symlinkSync(join(parent, "secret"), join(writer.folder, "link"));
  writer.update({ complete: true, files: ["../secret", "link"].map((path) => ({ path, role: "log", share: "data" })) });
  const scene = openScene(writer.folder);
  expect(scene.files).toEqual([]);
  expect(scene.notes).toEqual(
    ["../secret", "link"].map((path) => `${path} leads outside the scene, and was not read.`),
  );
});

test("a manifest that is a link is refused", () => {
  const folder = scratch();
  symlinkSync(join(start().folder, "scene.json"), join(folder, "scene.json"));
  expect(() => openScene(folder)).toThrow("is a link");
});

test("a newer format is refused with both numbers", () => {
  const path = join(start().folder, "scene.json");
  writeFileSync(path, JSON.stringify({ ...JSON.parse(readFileSync(path, "utf8")), faultsceneFormat: 9 }));
  expect(() => openScene(join(path, ".."))).toThrow(/format 9.*up to 1/);
});

test("a manifest that is rewritten while it is being read is read as it was", () => {
  const writer = start();
  const manifest = snapshotSource(join(writer.folder, "scene.json"), 1 << 20);
  writer.note("a later step");
  expect(readJson(manifest)).toMatchObject({ notes: [] });
});
