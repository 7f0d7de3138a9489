/** One scene of each kind, for the tests of pages and bundles. */
import { execFileSync } from "node:child_process";
import { readdirSync } from "node:fs";
import { basename, join } from "node:path";
import { SceneWriter } from "../../src/scene/writer.js";
import { writeAscendFolder } from "./ascend/gather.js";
import { faultscene, fixture, scratch } from "./cli.js";

export function unpacked(archive: string): string {
  const folder = scratch();
  execFileSync("tar", ["-xzf", archive, "-C", folder]);
  return folder;
}

/** Of test/fixtures/planted/markfile.cu, on an H200. */
export const realScene = () => unpacked(fixture("format-1/scene.tar.gz"));

/** To be run in test/fixtures/planted. */
export const CRASHING_BUILD =
  "clang-14 -x cuda --cuda-device-only --cuda-gpu-arch=sm_70 -nocudainc -nocudalib -O2 -S markfile_crash.cu -o /dev/null".split(
    " ",
  );

export function compilerScene(): string {
  const out = scratch();
  faultscene(["run", "--out", out, "--", ...CRASHING_BUILD], { cwd: fixture("planted") });
  return join(out, ...readdirSync(out));
}

/** A scene of a log and of processes' Triton launches. */
export function recordScene(log: string, records: object[], variables = {}): string {
  const scene = new SceneWriter(scratch(), {
    vendor: "none",
    level: "norm",
    command: ["python"],
    process: {},
    variables,
  });
  scene.write({ path: "output.log", role: "log", share: "data" }, log);
  for (const [at, record] of records.entries()) {
    scene.write({ path: `triton/record-${at}.json`, role: "triton-record", share: "data" }, JSON.stringify(record));
  }
  scene.update({ complete: true });
  return scene.folder;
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
