import { expect, test } from "vitest";
import { takeTurn } from "../../../../src/vendors/nvidia/capture/gpu-turn.js";

test.runIf(process.platform === "linux")("a GPU has one turn at a time, and another GPU has its own", async () => {
  const [one, other] = [`test-${process.pid}-0`, `test-${process.pid}-1`];
  const end = await takeTurn(one);
  expect(await takeTurn(one, 50)).toBeUndefined();
  (await takeTurn(other, 0))!();
  const next = takeTurn(one);
  end!();
  const endNext = await next;
  expect(endNext).toBeDefined();
  endNext!();
});
