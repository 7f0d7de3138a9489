/** The record is of a float16 Llama on an H100, whose sampling then failed an assert. */
import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { explain } from "../../src/explain/explain.js";
import { SceneWriter } from "../../src/scene/writer.js";
import { fixture, scratch } from "../support/cli.js";

const assertOf = (text: string) =>
  `/pytorch/TensorCompare.cu:109: _assert_async_cuda_kernel: block: [0,0,0], thread: [0,0,0] Assertion \`${text}\` failed.
torch.AcceleratorError: CUDA error: device-side assert triggered\n`;
const SAMPLING = assertOf("probability tensor contains either `inf`, `nan` or element < 0");

function sceneOf(pid: number, log: string, hasNan: boolean): string {
  const scene = new SceneWriter(scratch(), { vendor: "nvidia", level: "norm", command: ["python"], process: { pid } });
  scene.write({ path: "output.log", role: "log", share: "data" }, log);
  const record = readFileSync(fixture("scenes", "nan-generate.json"));
  if (hasNan) scene.write({ path: "nan/record.json", role: "python", share: "data" }, record);
  scene.update({ complete: true });
  return scene.folder;
}

test("the first NaN leads, and the assert that met it follows", async () => {
  const { findings } = await explain([sceneOf(3812, SAMPLING, false), sceneOf(3812, SAMPLING, true)]);
  expect(findings).toMatchObject([{ category: "accuracy" }]);
  expect(findings[0]?.consequences[0]).toMatchObject({ category: "device-assert" });
});

test.each([
  ["about an index", () => [sceneOf(3812, assertOf("index out of bounds"), true)]],
  ["of another process", () => [sceneOf(7, SAMPLING, false), sceneOf(3812, "", true)]],
])("an assert %s stays a finding", async (_, scenes) => {
  const { findings } = await explain(scenes());
  expect(findings.map(({ category }) => category).sort()).toEqual(["accuracy", "device-assert"]);
});
