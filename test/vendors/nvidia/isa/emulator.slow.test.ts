import { expect, test } from "vitest";
import { RECORDED, randomKernels } from "../../../../scripts/sass/random-kernel.js";
import { describeWith, tool } from "../../../support/needs.js";
import { compile, openCubin } from "./cubins.js";
import { dividesDoubles, unknownAmong } from "./recorded.js";

const REBUILT = 48;

describeWith({ nvcc: tool("nvcc") }, "the same kernels in other machine code", ({ nvcc }) => {
  const source = randomKernels(RECORDED.first, REBUILT);

  test.each([75, 80, 100, 120])("give those results on sm_%i", (sm) => {
    const unknown = unknownAmong(openCubin(compile(nvcc, source, sm)), REBUILT);
    expect(unknown.filter((seed) => !dividesDoubles(seed))).toEqual([]);
  });
});
