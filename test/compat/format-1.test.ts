/** A scene or a bundle that any release wrote opens in every later one. */
import { readdirSync } from "node:fs";
import { Ajv2020 } from "ajv/dist/2020.js";
import { expect, test } from "vitest";
import { sceneFolderOf } from "../../src/scene/bundle.js";
import { openScene } from "../../src/scene/open.js";
import { prepareReplay } from "../../src/vendors/nvidia/replay/prepare.js";
import { badPage, bare, reportOf } from "../render/samples.js";
import { explainJson, faultscene, fixture, scratch } from "../support/cli.js";
import { ascendScene, realScene } from "../support/scenes.js";
import { reportSchema } from "./surface.js";

const [DATA, SYMBOLS] = ["data", "symbols"].map((level) => fixture(`format-1/${level}.zip`));
const scene = realScene();

test.each([
  ["scene", scene, "1987654321"],
  ["scene in its archive", fixture("format-1/scene.tar.gz"), "1987654321"],
  ["bundle of level data", DATA, "1987654321"],
  ["bundle of level symbols", SYMBOLS, "<value>"],
])("the %s is explained", (_, path, value) => {
  expect(explainJson(path).findings).toMatchObject([
    {
      category: "memory-fault",
      kernel: { name: "markkernel" },
      block: [1, 0, 0],
      thread: [5, 0, 0],
      stack: [{ line: 17 }],
      cause: { kind: "bad-index", element: { argument: 1, index: [37], value } },
    },
  ]);
});

test("the scene has the signature that it was recorded with", () => {
  expect(explainJson(scene).findings[0].signature).toBe(openScene(scene).manifest.verdict?.signature);
});

test.each([
  ["scene", scene],
  ["bundle", DATA],
])("the %s gives its tensors and its launch", async (_, path) => {
  const out = scratch();
  faultscene(["tensors", path, "--out", out]);
  expect(readdirSync(out)).toHaveLength(3);
  const { plan } = await prepareReplay(openScene(await sceneFolderOf(path, "data")), {});
  expect(plan).toMatchObject({ symbol: "_Z10markkernelPKfPKiPfi", grid: [2, 1, 1], blockDim: [32, 1, 1] });
});

test("the package's JSON Schema takes reports, and fields that it does not know, but no wrong ones", () => {
  const validate = new Ajv2020({ strictTuples: false }).compile(reportSchema());
  const errorsOf = (report: object) => (validate(report) ? [] : validate.errors);
  const reports = [explainJson(scene), explainJson(SYMBOLS), explainJson(ascendScene()), reportOf(badPage())];
  expect([...reports, { ...reportOf(), later: 1 }].flatMap(errorsOf)).toEqual([]);
  expect(errorsOf(reportOf(bare({ access: { address: "12" } })))).toMatchObject([{ keyword: "pattern" }]);
});
