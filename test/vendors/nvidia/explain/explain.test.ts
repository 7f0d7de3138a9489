import { closeSync, openSync, writeSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { fileSource, memorySource } from "../../../../src/formats/bytes.js";
import { faultedKernels } from "../../../../src/vendors/nvidia/dump/faulted.js";
import { explainJson, fixture, scratch } from "../../../support/cli.js";
import { coreBytes, explainBytes, explainInWords, sectionHeaders, withRowSizes, withRows } from "../support.js";

const findingOf = (name: string) => explainBytes(coreBytes(name)).finding;

describe("a core alone", () => {
  test("gives kernel, line, block and typed arguments, from a gzipped file too", () => {
    const { findings } = explainJson(fixture("cores/misaligned.gz"));
    expect(findings).toMatchObject([
      {
        category: "misaligned-address",
        kernel: { name: "sumRows", symbol: "_Z7sumRowsPKfPKiPf", grid: [4, 1, 1], blockDim: [128, 1, 1] },
        process: { device: 0, deviceName: "NVIDIA H100 80GB HBM3" },
        block: [2, 0, 0],
        stack: [{ function: "sumRows", file: "/tmp/app/faults.cu", line: 58 }],
        arguments: [
          { type: "const float*", value: "0x7f8bf5e00000" },
          { type: "const int*", value: "0x7f8bf5e04000" },
          { type: "float*", value: "0x7f8bf5e04800" },
        ],
      },
    ]);
    expect(findings[0].environment).toContainEqual({ label: "driver", value: "580.178", share: "minimal" });
  });

  test("of a debug build gives inlined frames, callers and the parameters' names", () => {
    const finding = findingOf("null-in-call-debug");
    expect(finding.stack.map((frame) => [frame.function, frame.line, frame.inlined])).toEqual([
      ["weightOf", 90, true],
      ["nextWeight", 91, undefined],
      ["score", 92, undefined],
      ["walk", 93, undefined],
    ]);
    expect(finding.arguments.map(({ name }) => name)).toEqual(["nodes", "out"]);
  });

  test("names the thread that failed an assert or ran a trap", () => {
    expect(findingOf("assert")).toMatchObject({
      category: "device-assert",
      block: [3, 0, 0],
      thread: [9, 0, 0],
      stack: [{ line: 116 }],
    });
    expect(findingOf("trap")).toMatchObject({
      category: "trap",
      block: [6, 0, 0],
      thread: [35, 0, 0],
      stack: [{ line: 126 }],
    });
  });

  test("whose warp has exited gives kernel and line, and no block or values", () => {
    const { finding, notes } = explainBytes(coreBytes("int32-overflow"));
    expect(finding).toMatchObject({ kernel: { name: "kv::append<12>" }, stack: [{ line: 41 }] });
    expect(finding.block).toBeUndefined();
    expect(finding.arguments).toEqual([{ type: "kv::Cache" }, { type: "const int*" }, { type: "short" }]);
    expect(notes.join()).toContain("had exited");
  });

  test("that was asked for says which warps wait where", () => {
    const finding = findingOf("hang");
    expect(finding).toMatchObject({ category: "hang", block: [2, 0, 0], stack: [{ line: 135 }] });
    expect(finding.tables[0].rows).toEqual([
      ["1", "running", "faults.cu:135", "(2, 0, 0)"],
      ["3", "at a barrier", "faults.cu:136", "(2, 0, 0)"],
    ]);
  });

  test("without line information says how to get it", () => {
    const core = coreBytes("trap");
    for (let at = core.indexOf(".debug_line"); at >= 0; at = core.indexOf(".debug_line")) core.write(".other", at);
    const { finding } = explainBytes(core);
    expect(finding.stack).toEqual([{ function: "stopAt", pc: expect.any(String) }]);
    expect(finding.advice.join()).toContain("-lineinfo");
  });

  test("with no valid error PC claims no line and no block", () => {
    const imprecise = withRows(
      withRows(coreBytes("misaligned"), 14, (warp) => warp.writeUInt32LE(0, 24)),
      11,
      (sm) => sm.writeUInt32LE(0, 12),
    );
    const { finding } = explainBytes(imprecise);
    expect(finding.kernel.name).toBe("sumRows");
    expect([finding.stack, finding.block, finding.thread, finding.access]).toEqual([
      undefined,
      undefined,
      undefined,
      undefined,
    ]);
    expect(finding.suspects.join()).toContain("did not record the faulting instruction");
  });

  test("with an exception of a later driver gives a note, not a guess", () => {
    const { finding, notes } = explainBytes(withRows(coreBytes("assert"), 15, (lane) => lane.writeUInt32LE(99, 32)));
    expect(finding).toBeUndefined();
    expect(notes.join()).toContain("`checkLabels` raised exception 99");
  });

  test("tells the capture which kernel faulted", () => {
    expect(faultedKernels(memorySource(coreBytes("trap"), "core"))).toMatchObject([
      { symbol: "_Z6stopAti", running: { size: [8, 1, 1], blockDim: [64, 1, 1], parameters: Buffer.of(6, 0, 0, 0) } },
    ]);
  });
});

describe("rows of other drivers", () => {
  const ROW_SIZES = {
    "before 525": { 9: 80, 11: 8, 12: 104, 13: 24, 14: 32, 15: 48 },
    "555": { 9: 80, 11: 24, 12: 120, 13: 40, 14: 40, 15: 48 },
    "after 580": { 9: 128, 10: 64, 11: 72, 12: 200, 13: 80, 14: 96, 15: 64, 16: 16, 8: 32 },
  };
  test.each(Object.entries(ROW_SIZES))("%s give the same finding", (_, sizes) => {
    for (const name of ["misaligned", "assert", "trap", "hang", "null-in-call-debug"]) {
      expect(explainBytes(withRowSizes(coreBytes(name), sizes)).finding).toEqual(findingOf(name));
    }
  });
});

test("a core of 10 GiB costs no more reading than a small one", () => {
  const core = coreBytes("misaligned");
  const gap = 10 * 2 ** 30;
  const moved = Buffer.from(core);
  for (const { at, offset } of sectionHeaders(core).slice(1)) moved.writeBigUInt64LE(BigInt(offset + gap), at + 24);
  moved.writeBigUInt64LE(core.readBigUInt64LE(40) + BigInt(gap), 40);
  const path = join(scratch(), "core");
  const descriptor = openSync(path, "w");
  writeSync(descriptor, moved, 0, 64, 0);
  writeSync(descriptor, moved, 0, moved.length, gap);
  closeSync(descriptor);

  const file = fileSource(path);
  let read = 0;
  const counting = {
    ...file,
    read(offset, length) {
      read += length;
      return file.read(offset, length);
    },
  };
  expect(explainInWords(counting, undefined, []).finding).toEqual(findingOf("misaligned"));
  expect(read).toBeLessThan(core.length);
});
