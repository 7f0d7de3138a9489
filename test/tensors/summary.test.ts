import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { addSummaries } from "../../src/execution/saved-buffers.js";
import { decodeValues, dtypeOf } from "../../src/formats/tensor/dtype.js";
import { readElements, savedElements } from "../../src/formats/tensor/elements.js";
import { elementCount, indexAt } from "../../src/formats/tensor/tensor.js";
import { newFinding } from "../../src/model/finding.js";
import { openScene } from "../../src/scene/open.js";
import { claimFolder, SceneWriter } from "../../src/scene/writer.js";
import { summarise } from "../../src/tensors/summary.js";
import { scratch } from "../support/cli.js";
import { floats, tensor } from "./support.js";

const pageTable = () => BigInt64Array.from({ length: 64 }, (_, at) => (at === 37 ? 900_000_000n : BigInt(at % 16)));

describe("summaries", () => {
  it("sets a stray index apart from the rest", () => {
    expect(summarise(tensor("int64", [64], pageTable()))).toMatchObject({
      count: 64,
      min: "0",
      max: "900000000",
      outliers: [{ index: [37], value: "900000000" }],
      histogram: { from: 0, to: 16, counts: [4, 4, 4, 4, 4, 3, ...Array(10).fill(4)] },
      text: "63 values in 0..15, one of 900000000",
    });
  });

  it("finds strays at both ends, by their index in a transposed tensor, with every digit", () => {
    const values = pageTable().fill(-(2n ** 63n) + 1n, 2, 3);
    const { outliers } = summarise({ ...tensor("int64", [16, 4], values), strides: [1, 16] });
    expect(outliers).toEqual([
      { index: [2, 0], value: "-9223372036854775807" },
      { index: [5, 2], value: "900000000" },
    ]);
  });

  it("calls nothing an outlier in spread-out indices, or for an ignore_index", () => {
    expect(
      summarise(
        tensor(
          "int32",
          [99],
          Int32Array.from({ length: 99 }, (_, at) => at ** 3),
        ),
      ).outliers,
    ).toBeUndefined();
    expect(summarise(tensor("int32", [8], Int32Array.of(0, 1, 2, 3, 2, 1, 0, -100))).text).toBe("8 values in -100..3");
  });

  it("gives the mean and deviation of the finite values, also far from 0 and over many chunks", () => {
    const values = Float64Array.from({ length: 200_001 }, (_, at) => 1e9 + (at < 100_000 ? -2 : 2));
    values[200_000] = Number.NaN;
    const { mean, deviation } = summarise(tensor("float64", [values.length], values));
    expect(mean).toBeCloseTo(1e9, 5);
    expect(deviation).toBeCloseTo(2, 5);
  });

  it("counts NaN and Inf apart from the range", () => {
    const summary = summarise(floats([5], [0.1, Number.NaN, -2.5, -1 / 0, 1 / 0]));
    expect(summary).toMatchObject({
      min: "-2.5",
      max: "0.1",
      nan: 1,
      inf: 2,
      text: "2 values in -2.5..0.1, 1 NaN, 2 Inf",
    });
  });

  it.each([
    ["bfloat16", Uint16Array.of(0x3f80, 0xc040, 0x7fc0, 0x7f80), "2 values in -3..1, 1 NaN, 1 Inf"],
    ["float16", Uint16Array.of(0x7bff, 0x3800, 0xfc00, 0xfc00), "2 values in 0.5..65504, 2 Inf"],
    ["float8_e4m3fn", Uint8Array.of(0x7e, 0xb8, 0x7f, 0xff), "2 values in -1..448, 2 NaN"],
    ["float8_e5m2", Uint8Array.of(0x7b, 0x3c, 0x7c, 0x7d), "2 values in 1..57344, 1 NaN, 1 Inf"],
    ["bool", Uint8Array.of(0, 0, 0, 0), "all 0"],
  ])("reads %s", (dtype, values, text) => {
    expect(summarise(tensor(dtype, [4], values)).text).toBe(text);
  });

  it("says when only a part was saved, or looked at", () => {
    expect(summarise(floats([2, 4], [1, 2, 3])).text).toBe("3 values in 1..3 (only 3 of 8 elements saved)");
    expect(summarise(floats([2 ** 21], new Float32Array(2 ** 21)), 0).text).toBe("1048576 values of 0 (the first 50%)");
    expect(summarise(floats([2 ** 21], new Float32Array(2 ** 21)), 3 * 2 ** 19).text).toContain("(the first 75%)");
    expect(summarise(floats([2 ** 30], new Float32Array(2 ** 21)), 0).text).toContain("(the start, under 1% of");
  });

  it("finds each buffer in a scene by its address", () => {
    const writer = new SceneWriter(claimFolder(join(scratch(), "out"), "s"), {
      vendor: "nvidia",
      level: "norm",
      command: [],
      process: {},
    });
    const bytes = Buffer.concat([Buffer.alloc(512), new Uint8Array(pageTable().buffer)]);
    writer.write({ path: "buffers/0.bin", role: "buffer", share: "data", address: "0x7f0000001000" }, bytes);
    const table = { address: "0x7f0000001200", dtype: "int64", shape: [64] };
    const column = { ...table, shape: [4], strides: [16] };
    const [untyped, unsaved] = [{ address: table.address }, { ...table, address: "0x7f0000001400" }];
    const all = [
      { buffer: table },
      { pointers: [{ offset: 8, value: "0x1", buffer: column }] },
      { buffer: untyped },
      { buffer: unsaved },
    ];
    addSummaries(
      newFinding({ category: "trap", vendor: "nvidia", summary: "", signature: "", arguments: all }),
      openScene(writer.folder),
    );
    expect([table, column, untyped, unsaved].map((buffer) => buffer.summary?.text)).toEqual([
      "63 values in 0..15, one of 900000000",
      "all 0",
      undefined,
      undefined,
    ]);
  });
});

describe("strided reading", () => {
  it("agrees with reading one element at a time, for any strides and any cut", () => {
    const axes = fc.array(fc.tuple(fc.integer({ min: 1, max: 6 }), fc.oneof(fc.nat(7), fc.nat(4000))), {
      minLength: 1,
      maxLength: 4,
    });
    const memory = Int32Array.from({ length: 80_001 }, (_, at) => at);
    fc.assert(
      fc.property(axes, fc.nat(memory.length), fc.nat(), (sizes, kept, skip) => {
        const shape = sizes.map(([size]) => size);
        const view = {
          ...tensor("int32", shape, memory.subarray(0, kept)),
          strides: sizes.map(([, stride]) => stride),
        };
        const offsetOf = (index: number[]) => index.reduce((sum, at, axis) => sum + at * view.strides[axis]!, 0);
        const each = Array.from({ length: elementCount(shape) }, (_, at) =>
          memory.subarray(0, kept).at(offsetOf(indexAt(shape, at))),
        );
        const saved = savedElements(view);
        expect(saved).toBe(each.includes(undefined) ? each.indexOf(undefined) : each.length);
        const start = skip % (saved + 1);
        expect([...decodeValues(readElements(view, start, saved - start), dtypeOf(view))]).toEqual(
          each.slice(start, saved),
        );
      }),
    );
  });
});
