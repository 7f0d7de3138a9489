import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { compare } from "../../src/compare/compare.js";
import { encodeSafetensors } from "../../src/formats/tensor/safetensors.js";
import { renderComparisonPage } from "../../src/render/html/comparison.js";
import { faultscene, scratch } from "../support/cli.js";
import { floats, normals, saveNpy, tensor } from "../tensors/support.js";

type Change = (value: number, at: number) => number;

/** Folders of 24 layers whose noise creeps up. `faults` change some layers, by their numbers. */
function runs(noise: number, faults: Record<number, Change> = {}, sizes: Record<number, number> = {}) {
  const [a, b] = [scratch(), scratch()];
  for (let layer = 0; layer < 24; layer++) {
    const size = sizes[layer] ?? 4096;
    const [values, jitter] = [normals(size, layer), normals(size, 100 + layer)];
    const noisy = values.map((value, at) => value + noise * Math.sqrt(layer) * jitter[at]);
    saveNpy(join(a, `layer${layer}.npy`), floats([size], noisy.map(faults[layer] ?? Number)));
    saveNpy(join(b, `layer${layer}.npy`), floats([size], values));
  }
  return [a, b] as const;
}

const jumpsOf = async (...sides: readonly [string, string]) => (await compare(...sides)).divergence?.jumps;

describe("the first divergence", () => {
  it("is not hidden by quantised values before it that are the same on both sides", async () => {
    const sides = runs(1e-3, { 13: (value) => value * 1.1 });
    const scales = { ...tensor("float8_e8m0fnu", [64], new Uint8Array(64).fill(127)), name: "scales" };
    for (const side of sides)
      writeFileSync(join(side, "layer0a.safetensors"), Buffer.concat([...encodeSafetensors([scales])]));
    expect(await jumpsOf(...sides)).toMatchObject([{ name: "layer13" }]);
  });

  it.each<[string, number, Change]>([
    ["norm", 1e-3, (value, at) => (at % 64 === 63 ? 0 : value)],
    ["norm", 0, (value) => value * 1.001],
    ["gain", 3e-3, (value) => value * 1.025],
    ["peak", 3e-3, (value, at) => (at === 7 ? value + 2 : value)],
    ["non-finite", 1e-3, (value, at) => (at === 7 ? Number.NaN : value)],
  ])("is found by the %s, in noise of %d", async (measure, noise, fault) => {
    expect(await jumpsOf(...runs(noise, { 13: fault }))).toMatchObject([
      { name: "layer13", previous: "layer12", measure },
    ]);
  });

  it("is the first of several, with names in the order of their numbers", async () => {
    const sides = runs(1e-4, { 9: (value) => value * 1.1, 11: (value) => value * 9 });
    expect(await jumpsOf(...sides)).toMatchObject([{ name: "layer9" }, { name: "layer11" }]);
    expect(faultscene(["compare", ...sides]).stdout).toMatch(/jumps at `layer9`.*later jumps +`layer11`.*by name/s);
    expect(renderComparisonPage(await compare(...sides, { maps: true }))).toMatch(
      /id="tensor-0".*?Where layer9 differs/s,
    );
  });

  it("is not the onset of noise, nor a lone value that is small by chance", async () => {
    const sides = runs(1e-3, { 20: (value) => value * 1.1 }, { 20: 1 });
    expect((await compare(...sides)).divergence).toMatchObject({ jumps: [], first: { name: "layer1" } });
    expect(faultscene(["compare", ...sides]).stdout).toMatch(/^differ: 23 of 24 tensors, with no jump in the error/);
  });

  it("follows a recording's order, finds it under --out, and lets an input be on one side only", async () => {
    const sides = [1.5, 1].map((factor, side) => {
      const out = scratch();
      const folder = join(out, `outputs-20260101-000${side}`);
      mkdirSync(folder);
      const names = ["c", "b", "a", ...(side ? ["cast"] : [])];
      for (const name of names) {
        const values = normals(64, 1).map((value) => (name === "c" ? value : value * factor));
        saveNpy(join(folder, `${name}.npy`), floats([64], values));
      }
      const lines = names.map((name) => JSON.stringify({ name, input: name === "cast" }));
      writeFileSync(join(folder, "order.jsonl"), `${lines.join("\r\n")}\r\n{"name": "cut sh`);
      return out;
    });
    expect(await compare(sides[0], sides[1])).toMatchObject({
      onlyInB: [],
      divergence: { order: "recorded", jumps: [{ name: "b", previous: "c" }] },
    });
  });
});
