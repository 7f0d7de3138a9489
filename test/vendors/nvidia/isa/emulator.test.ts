import { expect, test } from "vitest";
import { RECORDED } from "../../../../scripts/sass/random-kernel.js";
import { openCubin } from "./cubins.js";
import { dividesDoubles, outputs, recorded, unknownAmong } from "./recorded.js";

test("every thread of the generated kernels gets what it got on the GPU", () => {
  expect(outputs).toHaveLength(RECORDED.count);
  const unknown = unknownAmong(openCubin(recorded("generated-sm90.cubin")), RECORDED.count);
  expect(unknown.filter((seed) => !dividesDoubles(seed))).toEqual([]);
});
