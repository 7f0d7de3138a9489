import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { explain } from "../../../../src/explain/explain.js";
import { openScene } from "../../../../src/scene/open.js";
import { prepareReplay } from "../../../../src/vendors/nvidia/replay/prepare.js";
import { fixture, scratch } from "../../../support/cli.js";
import { explainBytes, withRows } from "../support.js";

const BLOCK_TABLE = 13;

const folder = scratch();

function unpacked(name: string): string {
  execFileSync("tar", ["-xzf", fixture("scenes", `${name}.tar.gz`), "-C", folder]);
  return join(folder, name);
}

async function findingAt(path: string) {
  const { findings } = await explain([path], { localSources: false });
  expect(findings).toHaveLength(1);
  return findings[0];
}
const findingOf = (name: string) => findingAt(unpacked(name));

describe("a real scene", () => {
  test("names the thread, the element and the arguments, and sums up their buffers", async () => {
    const finding = await findingOf("csr-row");
    expect(finding).toMatchObject({
      block: [13, 0, 0],
      thread: [58, 0, 0],
      access: { kind: "read", bytes: 8, argument: 4 },
      cause: { kind: "bad-index", element: { argument: 2, index: [24091], value: "2139062143" } },
    });
    expect(finding.arguments.map(({ name }) => name)).toEqual(["rows", "rowStarts", "columns", "values", "x", "y"]);
    expect(finding.arguments[2].buffer).toMatchObject({
      dtype: "int32",
      summary: { outliers: [{ index: [24091], value: "2139062143" }] },
    });
  });

  test("blames an element that no stride would fit, though the stride is longer than the buffer too", async () => {
    expect((await findingOf("long-stride")).cause).toMatchObject({ element: { index: [7], value: "900000000" } });
  });

  test("whose warp has exited in a toolkit's header gives the thread, and the caller's line", async () => {
    expect(await findingOf("padding-expert")).toMatchObject({
      block: [3, 0, 0],
      thread: [231, 0, 0],
      stack: [
        { function: "atomicAdd", inlined: true },
        { function: "countTokens", source: expect.stringContaining("FAULT padding-expert") },
      ],
    });
  });

  test("picks the one queued launch that meets the fault", async () => {
    const finding = await findingOf("last-layer");
    expect(finding.launches.at(-1).faulted).toBe(true);
    expect(finding.arguments[1].buffer.summary.max).toBe("9000000000");
    expect(finding.suspects).toEqual([]);
  });

  test("makes the cause a suspect when an earlier queued launch cannot be followed", async () => {
    // The earlier launches had finished, so their slots were not saved.
    const scene = unpacked("last-layer");
    const probe = join(scene, "probe.json");
    writeFileSync(probe, readFileSync(probe, "utf8").replaceAll('"finished":true', '"finished":false'));
    const { cause, block, suspects } = await findingAt(scene);
    expect([cause, block]).toEqual([undefined, undefined]);
    expect(suspects.join()).toMatch(/is 9000000000.*may have faulted first/);
  });

  test("gives only what they share of queued launches that all meet the fault, and replays the first", async () => {
    const scene = unpacked("every-layer");
    const finding = await findingAt(scene);
    expect(finding).toMatchObject({ block: [5, 0, 0], cause: { element: { index: [5], value: "9000000000" } } });
    expect([finding.access.address, ...finding.arguments.map(({ value }) => value)]).toEqual([
      undefined,
      undefined,
      expect.stringMatching(/^0x/),
      "1",
    ]);
    expect(finding.suspects.join()).toContain("24 launches");
    const { plan, notes } = await prepareReplay(openScene(scene), { set: ["slots[5]=0"] });
    expect([plan.grid, plan.edits.length, notes[0]]).toEqual([
      [8, 1, 1],
      1,
      expect.stringContaining("the first of them"),
    ]);
  });

  test("of a cooperative launch has its true grid, which the core alone lacks", async () => {
    const scene = unpacked("cooperative");
    expect(await findingAt(scene)).toMatchObject({ kernel: { grid: [4, 1, 1] }, block: [3, 0, 0], thread: [8, 0, 0] });
    execFileSync("cp", [join(scene, "core.nvcudmp"), join(folder, "lone-core")]);
    expect((await findingAt(join(folder, "lone-core"))).kernel.grid).toBeUndefined();
    const inFirstBlock = withRows(readFileSync(join(scene, "core.nvcudmp")), BLOCK_TABLE, (row) => row.fill(0, 8, 20));
    expect(explainBytes(inFirstBlock).finding.kernel).not.toHaveProperty("grid");
  });

  test("tells a stack overflow from other bad local addresses", async () => {
    expect(await findingOf("endless-recursion")).toMatchObject({
      summary: "`depths` overflowed its stack",
      thread: [1, 0, 0],
      cause: { kind: "stack-overflow" },
    });
  });

  test("of a hang gives the line that warps at different instructions share", async () => {
    const { stack, tables } = await findingOf("mbarrier-hang");
    expect(stack).toMatchObject([{ function: "pipelineStage", line: 161 }]);
    expect(tables[0].rows).toEqual([["8", "at an mbarrier", "awkward.cu:161", "(2, 0, 0)"]]);
  });

  test("names a variable of the module", async () => {
    expect((await findingOf("module-variable")).summary).toContain("past the end of `gains`");
  });
});

describe("PyTorch's asserts name the element, the valid range and the Python line", () => {
  beforeAll(() => {
    unpacked("pytorch-asserts");
  });

  test.each([
    ["small-embedding", "`tokens[1, 3]` is 100; with 100 entries, the valid range is 0 to 99"],
    ["index", "`columns[23]` is -71; with 70 entries, the valid range is -70 to 69"],
    ["index-put", "`slots[9]` is 4000; with 128 entries, the valid range is -128 to 127"],
    ["gather", "`picks[2, 7, 1]` is 500; with 500 entries, the valid range is 0 to 499"],
    ["scatter", "`labels[30, 0]` is 255; with 10 entries, the valid range is 0 to 9"],
    ["cross-entropy", "`labels[131]` is 10; with 10 classes, the valid range is 0 to 9, or the ignore_index -100"],
    [
      "segmentation-loss",
      "`mask[1, 4, 9]` is 255; with 21 classes, the valid range is 0 to 20, or the ignore_index -100",
    ],
    ["multinomial", "`probabilities[3, 412]` is -0.5; a probability must be finite and not negative"],
  ])("%s", async (name, text) => {
    const { cause, process } = await findingAt(join(folder, `torch-${name}`));
    expect(cause.text).toBe(text);
    expect(process.stack.find(({ file }) => file.endsWith("asserts.py")).source).toContain(`LAUNCH torch-${name}`);
  });
});
