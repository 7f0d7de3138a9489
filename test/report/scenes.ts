/** One scene of each kind, for the tests of pages and bundles. */
import { execFileSync } from "node:child_process";
import { basename } from "node:path";
import { SceneWriter } from "../../src/scene/writer.js";
import { writeAscendFolder } from "../support/ascend/gather.js";
import { fixture, scratch } from "../support/cli.js";

/** Of test/fixtures/planted/markfile.cu, on an H200. */
export function realScene(): string {
  const folder = scratch();
  execFileSync("tar", ["-xzf", fixture("format-1/scene.tar.gz"), "-C", folder]);
  return folder;
}

export function ascendScene(): string {
  const { dump, json, plog } = writeAscendFolder(scratch());
  const scene = new SceneWriter(scratch(), { vendor: "ascend", level: "norm", command: ["python"], process: {} });
  scene.copy({ path: `ascend/0/${basename(dump)}`, role: "dump", share: "data" }, dump);
  scene.copy({ path: `ascend/0/${basename(json)}`, role: "metadata", share: "symbols" }, json);
  scene.copy({ path: `ascend/log/${basename(plog)}`, role: "log", share: "data" }, plog);
  scene.update({ complete: true });
  return scene.folder;
}
