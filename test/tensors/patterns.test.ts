import { describe, expect, it } from "vitest";
import { elementCount, indexAt } from "../../src/formats/tensor/tensor.js";
import { compareTensors } from "../../src/tensors/diff/compare-tensors.js";
import { Mismatches } from "../../src/tensors/diff/mismatches.js";
import { floats, normals, tensor, uniform } from "./support.js";

/** The pattern of a result that `make` derives from a random reference. */
function patternOf(shape: number[], make: (value: number, index: number[], all: Float32Array) => number) {
  const reference = normals(elementCount(shape), 1);
  const result = reference.map((value, at) => make(value, indexAt(shape, at), reference));
  return compareTensors(floats(shape, result), floats(shape, reference)).pattern;
}

const wrongWhere = (shape: number[], where: (...index: number[]) => boolean) =>
  patternOf(shape, (value, index) => (where(...index) ? value * value + 1 : value));

describe("planted patterns", () => {
  it.each([
    [[1000], (i) => i >= 896, "elements 896..999 (tiles of 128)"],
    [[4097], (i) => i === 4096, "element 4096 (tiles of 4 to 4096)"],
    [[70, 100], (_, j) => j >= 96, "columns 96..99 (tiles of 8 to 32)"],
    [[70, 100], (i) => i >= 64, "rows 64..69"],
    [[70, 100], (i, j) => i >= 64 || j >= 96, "rows 64..69 (tiles of 8 to 64) and columns 96..99"],
    [[70, 100], (i, j) => i >= 64 && j >= 96, "rows 64..69 (tiles of 8 to 64) of columns 96..99"],
    [[3, 50, 64], (_, i) => i >= 48, "rows 48..49"],
    [[30, 100], (i, j) => i * 100 + j >= 2816, "elements 2816..2999 (tiles of 256)"],
    [[300, 333], (_, j) => j >= 256, "columns 256..332"],
  ])("names the last tile of %j", (shape, where, text) => {
    expect(wrongWhere(shape, where)).toMatchObject({ kind: "last-tile", text: expect.stringContaining(text) });
  });

  it.each([
    [[64, 48], (i) => i % 4 === 3, "one row in every 4 is wrong: 3, 7, …"],
    [[64, 48], (_, j) => j % 16 === 0, "one column in every 16 is wrong: 0, 16, …"],
    [[64, 48], (_, j) => j % 2 === 1, "one column in every 2 is wrong: 1, 3, …"],
    [[64, 48], (i) => i % 8 !== 0, "only one row in every 8 is right: 0, 8, …"],
    [[12, 5, 7], (i) => i % 3 === 1, "one axis-0 slice in every 3 is wrong: 1, 4, …"],
    [[100_000], (i) => i % 7 === 2, "one element in every 7 is wrong: 2, 9, …"],
  ])("names a stride in %j", (shape, where, text) => {
    expect(wrongWhere(shape, where)).toMatchObject({ kind: "stride", text });
  });

  it("names a transposition, whatever the shapes", () => {
    expect(patternOf([40, 40], (_, [i, j], all) => all[j * 40 + i])?.text).toBe("A is B transposed");
    expect(patternOf([4, 4, 9], (_, [i, j, k], all) => all[(j * 4 + i) * 9 + k])?.text).toContain("axes 0 and 1");
    const byColumns = patternOf(
      [6, 10],
      (_, [i, j], all) => all[((i * 10 + j) % 6) * 10 + Math.floor((i * 10 + j) / 6)],
    );
    expect(byColumns?.text).toContain("column by column");
    const turned = compareTensors(floats([3, 2], [1, 4, 2, 5, 3, 6]), floats([2, 3], [1, 2, 3, 4, 5, 6]));
    expect(turned).toMatchObject({ verdict: "shapes-differ", pattern: { kind: "transposed" } });
  });

  it.each([2, -1, 0.125, Math.LOG2E, 1.001])("names a factor of %d", (factor) => {
    expect(patternOf([33, 20], (value) => value * factor)).toMatchObject({
      kind: "constant-factor",
      factor: expect.closeTo(factor, 5),
    });
  });

  it("names an output that was never written, whole or in part", () => {
    expect(patternOf([64, 64], () => 0)?.text).toBe("A holds 0 wherever they differ, as if never written");
    expect(patternOf([64, 64], () => Number.NaN)?.kind).toBe("never-written");
    expect(patternOf([64, 64], (value, [i]) => (i < 32 ? value : -1))?.text).toContain("A holds -1");
    expect(patternOf([1000], (value, [i]) => (i < 896 ? value : 0))?.text).toMatch(/last, partial tile.*never written/);
    const relu = normals(999, 2).map((value) => Math.max(value, 0));
    expect(compareTensors(floats([999], relu), floats([999], new Float32Array(999))).pattern?.text).toContain(
      "B holds 0",
    );
  });

  it("names rounding, also where a sum in another order falls outside the tolerance", () => {
    expect(patternOf([500], (value) => value * (1 + 2 ** -23))?.kind).toBe("rounding");
    const terms = normals(400 * 2048, 3);
    const sums = (order: (at: number) => number) =>
      Float32Array.from({ length: 400 }, (_, row) => {
        let sum = 0;
        for (let at = 0; at < 2048; at++) sum = Math.fround(sum + terms[row * 2048 + order(at)]);
        return sum;
      });
    const comparison = compareTensors(
      floats(
        [400],
        sums((at) => at),
      ),
      floats(
        [400],
        sums((at) => 2047 - at),
      ),
    );
    expect(comparison).toMatchObject({ verdict: "different", pattern: { kind: "rounding" } });
  });

  it("finds patterns in integers, exactly", () => {
    const values = BigInt64Array.from({ length: 100 }, (_, at) => 2n ** 60n + BigInt(at));
    const result = values.map((value, at) => (at >= 96 ? value + 1n : value));
    expect(compareTensors(tensor("int64", [100], result), tensor("int64", [100], values))).toMatchObject({
      figures: { mismatched: 4, absolute: { error: 1, index: [96], a: "1152921504606847073" } },
      pattern: { kind: "last-tile" },
    });
  });
});

describe("noise", () => {
  it("gets no pattern, at any size, density and strength", () => {
    const named = [];
    let seed = 0;
    for (const shape of [[7], [100], [1000], [9, 9], [70, 100], [5, 6, 33]]) {
      for (const share of [0.001, 0.02, 0.3, 0.9, 1]) {
        for (const strength of [1e-3, 0.1, 100, 1e-3, 0.1, 100]) {
          const [next, noise] = [uniform(++seed), normals(elementCount(shape), -seed)];
          const reference = normals(noise.length, 1000 + seed);
          const result = reference.map((value, at) =>
            next() < share ? value + strength * (1 + Math.abs(noise[at])) * Math.sign(noise[at]) : value,
          );
          const { pattern } = compareTensors(floats(shape, result), floats(shape, reference));
          if (pattern) named.push({ shape, share, strength, pattern });
        }
      }
    }
    expect(named).toEqual([]);
  });

  it("is not taken for rounding beside huge masked values, nor are stray NaNs taken for unwritten memory", () => {
    const scores = normals(4096, 4).map((value, at) => (at % 64 > at / 64 - 8 ? -1e9 : value));
    const next = uniform(5);
    const noisy = scores.map((value) => value + next() / 100);
    expect(compareTensors(floats([64, 64], noisy), floats([64, 64], scores)).pattern).toBeUndefined();
    expect(patternOf([64, 64], (value) => (next() < 0.05 ? Number.NaN : value))).toBeUndefined();
  });
});

describe("beside the pattern", () => {
  const values = normals(64 * 64, 9);

  it("gives the box around the mismatches", () => {
    const inBox = (at: number) => at >> 6 >= 16 && at >> 6 < 32 && at % 64 === 5;
    const wrong = values.map((value, at) => value + Number(inBox(at)));
    const { figures } = compareTensors(floats([64, 64], wrong), floats([64, 64], values));
    expect(figures?.region).toEqual({ from: [16, 5], to: [31, 5] });
  });

  it("allows bfloat16's rounding to a float32 tensor only if it holds bfloat16 values", () => {
    const cut = new Float32Array(new Uint32Array(values.buffer).map((bits) => bits & 0xffff0000).buffer);
    const patternOf = (result: Float32Array) => compareTensors(floats([4096], result), floats([4096], values)).pattern;
    expect(patternOf(cut)?.text).toContain("bfloat16 rounding");
    expect(patternOf(values.map((value, at) => value * (1 + (at % 7) * 1e-3 * Math.sin(at))))).toBeUndefined();
  });
});

it("counts mismatches and their runs alike in the first chunk and in later ones", () => {
  const states = Uint8Array.from(normals(3 * 4096, 4), (value) => (value > 0.3 ? 2 : Number(value > 0)));
  const places = new Mismatches([states.length], states.length);
  for (let start = 0; start < states.length; start += 4096) places.add(start, states.subarray(start, start + 4096));
  expect(places.flat.wrong.count).toBe(states.filter((state) => state === 2).length);
  expect(places.runs).toBe(states.filter((state, at) => state === 2 && states[at - 1] !== 2).length);
});
