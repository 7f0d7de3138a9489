/** Real faults of test/faults/hopper. analysis/causes.test.ts holds each kept site against its truth. */
import { rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { explain } from "../../../../src/explain/explain.js";
import { openScene } from "../../../../src/scene/open.js";
import { prepareReplay } from "../../../../src/vendors/nvidia/replay/prepare.js";
import { fixture } from "../../../support/cli.js";
import { unpacked } from "../../../support/scenes.js";
import { diagnosed } from "./analysis/sites.js";

const storeRows = () => join(unpacked(fixture("scenes", "store-rows.tar.gz")), "store-rows");
const findingAt = async (scene: string) => (await explain([scene], { localSources: false })).findings[0];

test("a map with too many rows gives the box, the block and the page", async () => {
  expect(await findingAt(storeRows())).toMatchObject({
    summary: "`fillRows` wrote just past the end of the buffer in `out`",
    block: [2, 0, 0],
    access: { kind: "write", argument: 0, offset: String(2 << 20) },
    cause: {
      kind: "bad-tensor-map",
      text: "the tensor map in `out` describes [520, 1024] float32 with strides of [4096, 4] bytes, which takes 2129920 bytes; its buffer has 2097152 bytes, room for 512 of the 520 rows; the box of [8, 32] at [512, 0] reaches past that",
    },
  });
});

test("with no core, that map is a suspect", async () => {
  const scene = storeRows();
  for (const file of ["core.nvcudmp", "replay.json"]) rmSync(join(scene, file));
  const { cause, suspects } = await findingAt(scene);
  expect([cause, suspects]).toEqual([undefined, [expect.stringContaining("room for 512 of the 520 rows")]]);
});

test("a replay gets the buffer that only a map points to, and nothing after it", async () => {
  const { plan } = await prepareReplay(openScene(storeRows()), {});
  const upload = plan.uploads.find(({ bytes }) => bytes === 2 << 20);
  expect(plan.unmapped.map(BigInt)).toContain(BigInt(upload.address) + BigInt(upload.bytes));
});

// biome-ignore format: a table
test.each([
  ["tile-offset", "the copy's tile in shared memory lies 16 bytes past a boundary, and must lie at a multiple of 128 bytes"],
  ["tile-past-shared", "a copy of 1024 bytes, a box of [8, 32] float32, starts at byte 128 of the block's shared memory, which has 1024 bytes"],
  ["triton-device-descriptor", "the tensor map that the kernel made describes [1024, 8192] float32 with strides of [33792, 4] bytes"],
])("%s", (name, text) => {
  for (const changes of [{}, { warp: undefined }]) expect(diagnosed(name, changes).cause?.text).toContain(text);
});
