/** `explain` must work wherever Node.js does, so it may use nothing but its input and its own package. */
import { spawnSync } from "node:child_process";
import { realpathSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { fixture, ROOT } from "../support/cli.js";
import { ascendScene } from "../support/scenes.js";

const SANDBOX = process.allowedNodeEnvironmentFlags.has("--permission") ? "--permission" : "--experimental-permission";

test.each([
  ["an NVIDIA core", () => fixture("cores/misaligned.gz"), "misaligned-address"],
  ["an Ascend scene", ascendScene, "memory-fault"],
])("%s is explained with no native module, other program or system file", (_, input, category) => {
  const path = input();
  const readable = [ROOT, realpathSync(join(ROOT, "node_modules")), dirname(path)];
  const asMacOs = 'data:text/javascript,Object.defineProperty(process, "platform", { value: "darwin" })';
  const flags = [
    SANDBOX,
    ...readable.map((folder) => `--allow-fs-read=${folder}`),
    "--import",
    asMacOs,
    "--no-warnings",
  ];
  const done = spawnSync(process.execPath, [...flags, join(ROOT, "dist/cli.cjs"), "explain", "--json", path], {
    encoding: "utf8",
    env: {},
  });
  expect(done.stderr).toBe("");
  expect(JSON.parse(done.stdout).findings[0].category).toBe(category);
});
