import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { memorySource, readAll } from "../../../../src/formats/bytes.js";
import { cubinsIn, imageFor } from "../../../../src/vendors/nvidia/isa/fat-binary.js";
import { scratch } from "../../../support/cli.js";
import { survivesDamage } from "../../../support/damage.js";
import { describeWith, tool } from "../../../support/needs.js";
import { compile, sourceOf } from "./cubins.js";

describeWith({ nvcc: tool("nvcc") }, "a fat binary", ({ nvcc }) => {
  const cubinFor = (sm: number) => compile(nvcc, sourceOf("sass", "writers.cu"), sm);
  function built(...flags: string[]): Buffer {
    const path = join(scratch(), "k.fatbin");
    const images = [80, 86, 90].map((sm) => `--image3=kind=elf,sm=${sm},file=${cubinFor(sm)}`);
    execFileSync(join(dirname(nvcc), "fatbinary"), [`--create=${path}`, "-64", ...flags, ...images]);
    return readFileSync(path);
  }

  test.each([
    ["as it is", ["--compress=false"]],
    ["in LZ4", ["--compress-all", "--compress-mode=speed"]],
    ["in Zstandard", ["--compress-all", "--compress-mode=size"]],
  ])("gives each GPU the newest code that it can run, %s", async (_, flags) => {
    const whole = built(...flags);
    for (const [gpu, code] of [
      [80, 80],
      [89, 86],
      [90, 90],
    ]) {
      const image = memorySource(imageFor(memorySource(whole, "whole"), gpu)!, "image");
      expect([...cubinsIn(image, gpu)].map((cubin) => readAll(cubin).equals(readFileSync(cubinFor(code))))).toEqual([
        true,
      ]);
    }
    expect(imageFor(memorySource(whole, "whole"), 100)).toBeUndefined();
    await survivesDamage(whole, (damaged) => [imageFor(damaged, 80), ...cubinsIn(damaged, 80)]);
  });
});
