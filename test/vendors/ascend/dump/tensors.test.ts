import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { bytesOf, type DumpTensor, dumpBytes } from "../../../support/ascend/dump-writer.js";
import { INDICES, OUTPUT, TABLE, TILING, writeAscendFolder } from "../../../support/ascend/gather.js";
import { scratch } from "../../../support/cli.js";
import { writeFile } from "../../../support/files.js";
import { tensorsOf } from "../support.js";

const counting = (length: number) => Int32Array.from({ length }, (_, at) => at + 1);

/** Builds a stored tensor from its definition: `logicalAt` gives the element at each stored index, or 0 for padding. */
function stored(shape: number[], logicalAt: (index: number[]) => number): Int32Array {
  const indices = shape.reduce<number[][]>(
    (all, size) => all.flatMap((index) => Array.from({ length: size }, (_, at) => [...index, at])),
    [[]],
  );
  return Int32Array.from(indices, logicalAt);
}

async function exported(input: DumpTensor) {
  const { tensors, notes } = await tensorsOf(
    writeFile(join(scratch(), "dump"), dumpBytes({ inputs: [{ type: "int32", ...input }] })),
  );
  return { ...tensors.input0!, notes };
}

it("exports a brief dump's tensors with the kernel file's names and types", async () => {
  const { dump, json, plog } = writeAscendFolder(scratch(), "brief");
  expect((await tensorsOf(dump, json, plog)).tensors).toMatchObject({
    x: { dtype: "float32", shape: [16, 8], bytes: bytesOf(TABLE) },
    indices: { dtype: "int64", shape: [64], bytes: bytesOf(INDICES) },
    y: { dtype: "float32", shape: [64, 8], bytes: bytesOf(OUTPUT) },
    tiling: { dtype: "uint8", bytes: bytesOf(TILING) },
  });
});

describe("layouts", () => {
  const nz = [2, 3, 2, 16, 16];
  const matrix = stored(nz, ([batch, n1, m1, m0, n0]) => {
    const [row, column] = [m1! * 16 + m0!, n1! * 16 + n0!];
    return row < 20 && column < 37 ? (batch! * 20 + row) * 37 + column + 1 : 0;
  });

  it("turns FRACTAL_NZ into the matrix, from any offset", async () => {
    const tensor = await exported({ data: matrix, format: "FRACTAL_NZ", shape: nz, original: [2, 20, 37] });
    const expected = bytesOf(counting(2 * 20 * 37));
    expect(tensor).toMatchObject({ shape: [2, 20, 37], bytes: expected, notes: [] });
    expect(tensor.data.read(61, 203)).toEqual(expected.subarray(61, 264));
  });

  it("keeps the padding, and says so, when the logical shape was not recorded", async () => {
    const tensor = await exported({ data: matrix, format: "FRACTAL_NZ", shape: nz });
    expect(tensor).toMatchObject({ shape: [2, 32, 48], notes: [expect.stringContaining("padding")] });
    expect([36, 37, 48].map((at) => tensor.bytes.readInt32LE(4 * at))).toEqual([37, 0, 38]);
  });

  it.each([
    ["NCHW", [2, 19, 3, 5], (n: number, c: number, h: number, w: number) => ((n * 19 + c) * 3 + h) * 5 + w],
    ["NHWC", [2, 3, 5, 19], (n: number, c: number, h: number, w: number) => ((n * 3 + h) * 5 + w) * 19 + c],
  ])("turns NC1HWC0 into %s", async (_, original, positionOf) => {
    const shape = [2, 2, 3, 5, 16];
    const data = stored(shape, ([n, c1, h, w, c0]) =>
      c1! * 16 + c0! < 19 ? positionOf(n!, c1! * 16 + c0!, h!, w!) + 1 : 0,
    );
    expect(await exported({ data, format: "NC1HWC0", shape, original })).toMatchObject({
      shape: original,
      bytes: bytesOf(counting(570)),
    });
  });

  it.each<[string, DumpTensor, string]>([
    ["another layout", { data: matrix, format: "FRACTAL_Z", shape: nz }, "as it is stored"],
    [
      "shapes that do not fit",
      { data: matrix, format: "FRACTAL_NZ", shape: nz, original: [2, 20, 99] },
      "as it is stored",
    ],
    ["a packed type", { data: matrix, type: "int4", shape: [8] }, "is int4"],
  ])("leaves %s untouched", async (_, input, note) => {
    expect(await exported(input)).toMatchObject({ bytes: bytesOf(matrix), notes: [expect.stringContaining(note)] });
  });
});
