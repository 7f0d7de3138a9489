import { expect, test } from "vitest";
import { faultedDevice } from "../../../../src/vendors/nvidia/capture/faulted-device.js";

/** `fill` finished on GPU 0, and `sum` was then launched on GPU 1. */
function greeting(fields) {
  const entry = (device: number, finished: boolean) => ({
    ...{ grid: [1, 1, 1], block: [32, 1, 1], shared: 0, stack: [], time: "1", stream: "0x1" },
    ...{ kernel: device, context: `0x${device + 1}`, device, finished },
  });
  return {
    launches: [entry(0, true), entry(1, false)],
    kernels: [{ symbol: "fill" }, { symbol: "sum" }],
    devices: ["a".repeat(32), "b".repeat(32)],
    ...fields,
  };
}

test.each([
  [
    "the core shows the unfinished kernel running",
    { trigger: "core" },
    [{ symbol: "sum", running: { size: [1, 1, 1] } }],
    1,
  ],
  ["the core shows a last store of the finished kernel", { trigger: "core" }, [{ symbol: "fill" }], 0],
  ["the core cannot be read", { trigger: "core" }, [], undefined],
  ["the dump stalled", { trigger: "error", dumpBegan: true }, [], undefined],
  ["no dump began, so a wait that succeeded clears its kernel", { trigger: "error" }, [], 1],
])("the faulted GPU when %s", (_, fields, kernels, device) => {
  expect(faultedDevice(greeting(fields), kernels).device).toBe(device);
});

test("the GPU is named by its UUID, as nvidia-smi spells it", () => {
  expect(faultedDevice(greeting({ trigger: "error" }), []).deviceId).toBe("GPU-bbbbbbbb-bbbb-bbbb-bbbb-bbbbbbbbbbbb");
});
