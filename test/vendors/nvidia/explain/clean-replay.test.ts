/** Real scenes of faults whose launches ran clean when they were run again. */
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { MemoryMap } from "../../../../src/execution/memory-map.js";
import { openRecord } from "../../../../src/execution/record.js";
import { explain } from "../../../../src/explain/explain.js";
import { openScene } from "../../../../src/scene/open.js";
import { BufferRescue } from "../../../../src/vendors/nvidia/capture/buffers.js";
import type { Rescuer } from "../../../../src/vendors/nvidia/capture/rescuer.js";
import { fixture, scratch } from "../../../support/cli.js";
import { unpacked } from "../../../support/scenes.js";

const cleanScene = (name: string) => join(unpacked(fixture("scenes", "clean-replays.tar.gz")), name);

async function reportOf(scene: string) {
  const { findings, notes } = await explain([scene], { localSources: false });
  return { ...findings[0]!, kinds: findings[0]?.causes?.map(({ kind }) => kind), notes: notes.join(" ") };
}

test("a race between streams is a suspect, with the other stream's kernel and the GPU's health", async () => {
  const { cause, causes, facts } = await reportOf(cleanScene("missing-wait"));
  expect(cause).toBeUndefined();
  expect(causes?.slice(0, 2)).toMatchObject([
    { kind: "unordered-work", kernel: "scatterRows", buffer: { argument: 1 }, otherKernel: "route" },
    { kind: "race-or-hardware", count: 2, isExhaustive: true },
  ]);
  expect(facts?.slice(-2).map(({ value }) => value)).toEqual([
    "0 uncorrected and 0 corrected errors since the driver was loaded",
    "no failure of the hardware",
  ]);
});

test("a GPU with an uncorrected error is the first suspect", async () => {
  const scene = cleanScene("missing-wait");
  const counts = join(scene, "inventory/nvidia-smi-ecc.txt");
  writeFileSync(counts, readFileSync(counts, "utf8").replace("0, 0,", "0, 3,"));
  const { kinds, advice } = await reportOf(scene);
  expect([kinds?.[0], advice[0]]).toEqual(["unhealthy-gpu", expect.stringContaining("dcgmi diag")]);
});

test.each([
  ["consumed-slots", "writes to argument 0 as well as reading it"],
  ["triton-short-lengths", "reaches outside `prefix_lens` on line 128"],
])("a bug that replays clean is not taken for a race: %s", async (name, why) => {
  const { kinds = [], notes } = await reportOf(cleanScene(name));
  expect(kinds).not.toContain("race-or-hardware");
  expect(notes).toContain(why);
});

test("nor is a clean replay believed without its indices", async () => {
  const scene = cleanScene("missing-wait");
  rmSync(join(scene, "buffers"), { recursive: true });
  const { kinds, notes } = await reportOf(scene);
  expect(kinds).not.toContain("race-or-hardware");
  expect(notes).toContain("not all of argument 1");
});

test("what follows a small tensor of indices in its pool is saved with it, if there is room", async () => {
  const scene = cleanScene("triton-short-lengths");
  const [probe, python] = ["probe", "python"].map((name) =>
    JSON.parse(readFileSync(join(scene, `${name}.json`), "utf8")),
  );
  const launch = openRecord(openScene(scene))!.launches.find(({ symbol }) => symbol === "new_token_slots")!;
  const rescuer: Pick<Rescuer, "copy"> = {
    copy: async ({ bytes }, _, path) => writeFileSync(path, Buffer.alloc(bytes)),
  };
  const sizesWith = async (budget: number) => {
    const buffers = new BufferRescue(new MemoryMap(probe, python), rescuer as Rescuer, scratch(), budget);
    await buffers.rescue([launch]);
    return buffers.piecesOf(launch).map(({ bytes }) => bytes);
  };
  const [table, lengths, slots] = [4 << 20, 512, 2064];
  expect(await sizesWith(8 << 20)).toEqual([table, lengths + 4096, slots + 4096]);
  expect(await sizesWith(table + lengths + slots)).toEqual([table, lengths, slots]);
});
