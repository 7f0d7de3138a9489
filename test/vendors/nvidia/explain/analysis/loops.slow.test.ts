import { expect, test } from "vitest";
import { describeWith, tool } from "../../../../support/needs.js";
import { compile, openCubin, sourceOf } from "../../isa/cubins.js";
import { interpret } from "../../isa/generated.js";

const [EVEN_KERNELS, KERNELS] = [6, 17];
const input = Buffer.from(Int32Array.from({ length: 256 }, (_, at) => at + 1).buffer);

describeWith({ nvcc: tool("nvcc") }, "leaping over the rounds of a loop", ({ nvcc }) => {
  test.each([90, 120])("changes no result that stays known, on sm_%i", (sm) => {
    const cubin = openCubin(compile(nvcc, sourceOf("sass", "loops.cu"), sm));
    for (let kernel = 0; kernel < KERNELS; kernel++) {
      let skips = 0;
      const skipLimit = () => ++skips * Number.POSITIVE_INFINITY;
      const [exact, skipping] = [interpret(cubin, kernel, input), interpret(cubin, kernel, input, { skipLimit })];
      expect(exact, `k${kernel}`).not.toContain(undefined);
      if (kernel < EVEN_KERNELS) expect(skips, `k${kernel}`).toBeGreaterThan(0);
      const filled = kernel < EVEN_KERNELS ? skipping : skipping.map((result, thread) => result ?? exact[thread]);
      expect(filled, `k${kernel}`).toEqual(exact);
    }
  });
});
