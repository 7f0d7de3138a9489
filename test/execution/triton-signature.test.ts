import { expect, test } from "vitest";
import { declaredParameters } from "../../src/execution/triton-signature.js";
import { launch, packed } from "../support/execution.js";

test("a descriptor that the host made stands for a tensor map, its sizes and its strides", () => {
  const parameters = [
    { name: "tiles", type: "tensordesc<bf16[64, 32]>" },
    { name: "out", type: "*fp32" },
  ];
  const made = launch("sum_tiles", packed(Buffer.alloc(128), 1088, 8192, 8192n, 1n, 0n, 0n, 0n));
  const declared = declaredParameters(made, { tritonKernels: [{ symbol: "sum_tiles", handle: "0x0", parameters }] });
  expect(declared?.map(({ name }) => name).join(" ")).toBe(
    "tiles tiles.shape[0] tiles.shape[1] tiles.strides[0] tiles.strides[1] out",
  );
});
