import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { brotliDecompressSync } from "node:zlib";
import { expect, test } from "vitest";
import { randomKernels } from "../../scripts/sass/random-kernel.js";
import { fixture, scratch } from "../support/cli.js";
import { describeWith, tool } from "../support/needs.js";
import { compile, openCubin } from "./cubins.js";
import { interpret, parseResults } from "./generated.js";

const recorded = (name: string) => brotliDecompressSync(readFileSync(fixture("sass", `${name}.br`)));
const { input, outputs } = parseResults(recorded("generated-results"));

test("every thread of the generated kernels gets what it got on the GPU", () => {
  const cubin = openCubin(recorded("generated-sm90.cubin"));
  expect(outputs).toHaveLength(128);
  for (const [seed, output] of outputs.entries()) expect(interpret(cubin, seed, input), `k${seed}`).toEqual(output);
});

describeWith({ nvcc: tool("nvcc") }, "the same kernels in other machine code", ({ nvcc }) => {
  const folder = scratch();
  const source = join(folder, "generated.cu");
  writeFileSync(source, randomKernels(0, 48));

  test.each([75, 80, 100, 120])("give those results on sm_%i", (sm) => {
    const cubin = openCubin(compile(nvcc, source, sm, folder));
    const results = outputs.slice(0, 48).map((_, seed) => interpret(cubin, seed, input));
    for (const [seed, known] of results.entries()) {
      const filled = known.map((result, thread) => result ?? outputs[seed][thread]);
      expect(filled, `k${seed}`).toEqual(outputs[seed]);
    }
    expect(results.filter((known) => !known.includes(undefined)).length).toBeGreaterThanOrEqual(40);
  });
});
