import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { COLLECTIVE_WORDS, isCollectiveKernel } from "../../src/model/kernel.js";

test("the probe knows a collective by the same words", () => {
  const source = readFileSync(new URL("../../probe/cuda/kernels.c", import.meta.url), "utf8");
  const list = /WORDS\[\] = \{([^}]*)\}/.exec(source)![1];
  expect(list.match(/\w+/g)!.sort()).toEqual(COLLECTIVE_WORDS.toSorted());
});

test.each([
  ["ncclDevKernel_AllReduce_Sum_f32_RING_LL", true],
  ["void rccl_main_kernel<1>", true],
  ["hcom_broadcast__123_0_1", true],
  ["_ZN4vllm26cross_device_reduce_1stageI6__halfLi2EEEvv", true],
  ["triton_poi_fused_all_gather_into_tensor_0", false],
  ["at::native::reduce_kernel<512, 1>", false],
])("%s is a collective: %s", (name, expected) => expect(isCollectiveKernel(name)).toBe(expected));
