/** A bug in one reader or rule costs only what that part would have found. */

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { afterEach, describe, expect, it, vi } from "vitest";
import * as tar from "../../src/formats/archive/tar.js";
import { explain, group } from "../../src/index.js";
import { loadReaders, loadScanner } from "../../src/inputs/loaded.js";
import { ILLEGAL, xidLine } from "../logs/support.js";
import { fixture, folderOf } from "../support/cli.js";

const bug = () => {
  throw new TypeError("x is undefined");
};
const reader = (await loadReaders())[0]!;
const rule = (await loadScanner()).rules.find(({ id }) => id === "nvidia/xid")!;
const XID = xidLine(79, "gone");

afterEach(() => vi.restoreAllMocks());

describe.each([
  ["a reader's explain", () => vi.spyOn(reader, "explain").mockImplementation(bug), "the nvidia reader"],
  ["a reader's recognises", () => vi.spyOn(reader, "recognises").mockImplementation(bug), "the nvidia reader"],
  ["a rule", () => vi.spyOn(rule, "describe").mockImplementation(bug), "the log rule nvidia/xid"],
])("a bug in %s", (name, plant, part) => {
  const lost = name === "a rule" ? XID : "step 1";

  it("leaves the other findings, and one note", async () => {
    plant();
    expect(await explain([folderOf({ log: [lost, lost, ILLEGAL].join("\n") })])).toMatchObject({
      findings: [{ category: "memory-fault" }],
      notes: [expect.stringMatching(`may be incomplete: ${part}.* failed: x is undefined`)],
    });
  });

  it("is never reported as no fault", async () => {
    plant();
    await expect(explain([folderOf({ log: lost })])).rejects.toThrow(part);
  });

  it("costs group only that input", async () => {
    plant();
    const folder = folderOf({ a: lost, b: ILLEGAL });
    expect(await group([join(folder, "a"), join(folder, "b")])).toMatchObject({
      groups: [{ count: 1 }],
      notes: [expect.stringContaining(part)],
    });
  });
});

it("a bug in opening an archive costs only that file", async () => {
  vi.spyOn(tar, "openTar").mockImplementation(bug);
  const archive = Buffer.from(gunzipSync(readFileSync(fixture("format-1/scene.tar.gz"))));
  expect(await explain([folderOf({ "a.tar": archive, log: ILLEGAL })])).toMatchObject({
    findings: [{ category: "memory-fault" }],
    notes: [expect.stringMatching(/opening .*a.tar failed: x is undefined/)],
  });
});

it("a binary file that a reader fails to recognise is not called unknown", async () => {
  vi.spyOn(reader, "recognises").mockImplementation(bug);
  await expect(explain([folderOf({ core: Buffer.from([0, 1, 2, 3, 0, 0, 0, 9]) })])).rejects.toThrow(
    /reader, on .*core/,
  );
});
