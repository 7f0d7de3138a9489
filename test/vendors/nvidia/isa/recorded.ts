/** What the generated kernels gave on a GPU. */
import { readFileSync } from "node:fs";
import { brotliDecompressSync } from "node:zlib";
import { expect } from "vitest";
import { RECORDED, randomKernel } from "../../../../scripts/sass/random-kernel.js";
import { fixture } from "../../../support/cli.js";
import { interpret, parseResults } from "./generated.js";

export const recorded = (name: string) => brotliDecompressSync(readFileSync(fixture("sass", `${name}.br`)));
export const { input, outputs } = parseResults(recorded("generated-results"));

/** Holds every result that is known against the GPU's, and gives the seeds of the kernels that have an unknown one. */
export function unknownAmong(cubin, count: number): number[] {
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
export const dividesDoubles = (seed: number) => randomKernel(seed).includes("rint(");
