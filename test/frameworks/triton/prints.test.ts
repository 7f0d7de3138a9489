import { readFileSync } from "node:fs";
import { gunzipSync } from "node:zlib";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { memorySource } from "../../../src/formats/bytes.js";
import { decodeExact, dtypeOf } from "../../../src/formats/tensor/dtype.js";
import { printsIn } from "../../../src/frameworks/triton/prints/prints.js";
import { fixture } from "../../support/cli.js";

function gathered(lines: string[]) {
  const source = memorySource(Buffer.from(`${lines.join("\n")}\n`), "train.log");
  const { printed, notes } = printsIn([{ source }]);
  const entries = printed.map(({ tensor }) => {
    const [bytes, dtype] = [tensor.data.read(0, tensor.data.size), dtypeOf(tensor)];
    const values = Array.from({ length: bytes.length / dtype.bytes }, (_, at) => decodeExact(bytes, dtype, at));
    return [tensor.name, { shape: tensor.shape, values }];
  });
  return { tensors: Object.fromEntries(entries), notes: notes.join("\n") };
}

const linesOf = (file: string) => `${gunzipSync(readFileSync(fixture("triton", file)))}`.trim().split("\n");
const range = <Value>(count: number, value: (at: number) => Value) =>
  Array.from({ length: count }, (_, at) => value(at));

describe("a GPU's real prints", () => {
  // What `printer` of kernels.py printed on an H200.
  const lines = linesOf("prints.log.gz");

  it("are put back together exactly", () => {
    const { tensors } = gathered(lines);
    expect(Object.keys(tensors)).toHaveLength(6);
    for (const program of [0, 1]) {
      const x = (lane: number) => (128 * program + lane) / 8 - 5;
      expect(tensors).toMatchObject({
        [`values.program-${program}-0-0`]: { shape: [128], values: range(128, x) },
        [`step.program-${program}-0-0`]: { shape: [3, 128], values: range(384, (at) => x(at % 128) + (at >> 7)) },
        [`tile.program-${program}-0-0`]: {
          shape: [2, 16],
          values: range(32, (at) => BigInt(100 * (at >> 4) + (at % 16) - program)),
        },
      });
    }
  });

  it("keep operands, scalars, three axes, infinities and every digit of an int64", () => {
    const { tensors, notes } = gathered(linesOf("print-forms.log.gz"));
    const of = (label: string) => tensors[`${label}.program-1-1-0`];
    expect(of("wide").values).toEqual(range(512, (at) => (1536 + at) / 4 - 3));
    expect(of("two.operand0").values).toEqual([0.5, -1, Infinity, Number.NaN, -Infinity, 0, 3, 1024]);
    expect(of("two.operand1").values).toEqual([-1n, 2n ** 40n, 0n, 1n, 2n, 3n, -(2n ** 63n), 2n ** 63n - 1n]);
    expect(of("scalar")).toEqual({ shape: [], values: [3n] });
    expect(of("cube")).toEqual({ shape: [2, 4, 8], values: range(64, BigInt) });
    expect([...notes.matchAll(/Equal lines of `(\w+)`/g)].map(([, label]) => label).sort()).toEqual([
      "k",
      "loop",
      "same",
    ]);
  });

  it("say when lines were dropped", () => {
    const { tensors, notes } = gathered(lines.filter((line) => !line.includes("(127) values")));
    expect(tensors["values.program-0-0-0"].values.slice(126)).toEqual([10.75, Number.NaN]);
    expect(notes).toContain("Some lines of `values` are missing");
  });

  it("give the same in any order, and never throw when damaged", () => {
    const once = lines.filter((line) => line.startsWith("pid (0") && !line.includes("step"));
    fc.assert(
      fc.property(fc.shuffledSubarray(once, { minLength: once.length }), fc.string(), fc.nat(40), (mixed, junk, at) => {
        expect(gathered(mixed)).toEqual(gathered(once));
        gathered(mixed.map((line, row) => (row % 7 ? line : line.slice(0, at) + junk + line.slice(at))));
      }),
      { numRuns: 25 },
    );
  });
});

it("reads the interpreter's and Ascend's prints, and leaves out a shortened one", () => {
  const interpreter = ["(1, 0, 0)  x:  [[0.5 1. ]", " [2.  nan]]", "(1, 0, 0)  long:  [0 1 2 ... 8 9]"];
  const ascend = ["==> Logical Block 3", "=> Physical Block", " y:", "[[0,1],", "[2,3]]"];
  const { tensors, notes } = gathered([...interpreter, ...ascend]);
  expect(tensors).toEqual({
    "x.program-1-0-0": { shape: [2, 2], values: [0.5, 1, 2, Number.NaN] },
    "y.program-3-0-0": { shape: [2, 2], values: [0n, 1n, 2n, 3n] },
  });
  expect(notes).toContain("`long` is shortened");
});

it.each([
  ["0.95472044 1.2345679e+08 nan", "float32"],
  ["1024.007812 -0.000001", "float32"],
  ["0.9547204412 1.", "float64"],
  ["12345.678901 1e300", "float64"],
])("takes the printed floats %s for %s", (values, dtype) => {
  const source = memorySource(Buffer.from(`(0, 0, 0)  x:  [${values}]\n`), "train.log");
  expect(printsIn([{ source }]).printed[0].tensor.dtype).toBe(dtype);
});
