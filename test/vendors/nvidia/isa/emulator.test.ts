import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { brotliDecompressSync } from "node:zlib";
import { expect, test } from "vitest";
import { RECORDED, randomKernel, randomKernels } from "../../../../scripts/sass/random-kernel.js";
import { fixture, scratch } from "../../../support/cli.js";
import { describeWith, tool } from "../../../support/needs.js";
import { compile, openCubin } from "./cubins.js";
import { interpret, parseResults } from "./generated.js";

const REBUILT = 48;

const recorded = (name: string) => brotliDecompressSync(readFileSync(fixture("sass", `${name}.br`)));
const { input, outputs } = parseResults(recorded("generated-results"));

/** Holds every result that is known against the GPU's, and gives the seeds of the kernels that have an unknown one. */
function unknownAmong(cubin, count: number): number[] {
  return outputs.slice(0, count).flatMap((output, at) => {
    const seed = RECORDED.first + at;
    const results = interpret(cubin, seed, input);
    expect(
      results.map((result, thread) => result ?? output[thread]),
      `k${seed}`,
    ).toEqual(output);
    return results.includes(undefined) ? [seed] : [];
  });
}

/** The slow path of a division of doubles rounds in ways that are not followed. */
const dividesDoubles = (seed: number) => randomKernel(seed).includes("rint(");

test("every thread of the generated kernels gets what it got on the GPU", () => {
  expect(outputs).toHaveLength(RECORDED.count);
  const unknown = unknownAmong(openCubin(recorded("generated-sm90.cubin")), RECORDED.count);
  expect(unknown.filter((seed) => !dividesDoubles(seed))).toEqual([]);
});

describeWith({ nvcc: tool("nvcc") }, "the same kernels in other machine code", ({ nvcc }) => {
  const folder = scratch();
  const source = join(folder, "generated.cu");
  writeFileSync(source, randomKernels(RECORDED.first, REBUILT));

  test.each([75, 80, 100, 120])("give those results on sm_%i", (sm) => {
    const unknown = unknownAmong(openCubin(compile(nvcc, source, sm, folder)), REBUILT);
    expect(unknown.filter((seed) => !dividesDoubles(seed))).toEqual([]);
  });
});
