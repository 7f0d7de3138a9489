import { expect, it } from "vitest";
import { savedBuffers } from "../../src/execution/saved-buffers.js";
import { openScene } from "../../src/scene/open.js";
import { formatBytes } from "../../src/util/units.js";
import { sceneOf } from "../explain/support.js";
import { scratch } from "../support/cli.js";

it("says where in a pool each pointer is", () => {
  const scene = sceneOf(scratch(), "");
  scene.write({ path: "pool.bin", role: "buffer", share: "data", address: "0x1000" }, Buffer.alloc(1024));
  const buffer = { address: "0x1000", bytes: 1024 };
  const inStruct = { offset: 8, value: "0x1200", buffer };
  const finding = { arguments: [{ value: "0x1000", buffer }, { value: "0x1100", buffer }, { pointers: [inStruct] }] };
  expect(savedBuffers(finding, openScene(scene.folder)).map(({ tensor, pointsAt }) => [tensor.name, pointsAt])).toEqual(
    [
      ["argument0", 0],
      ["argument1", 256],
      ["argument2.at8", 512],
    ],
  );
});

it("rounds a size before it chooses the unit", () => {
  expect([1023, 2 ** 20 - 100, 2 ** 40 - 308].map(formatBytes)).toEqual(["1023 bytes", "1023.9 KiB", "1 TiB"]);
});
