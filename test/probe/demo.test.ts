import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { explainJson, faultscene, scratch } from "../support/cli.js";
import { standInEnv } from "../support/driver.js";

const VERDICT = { kernel: { name: "read_pages" }, cause: { element: { index: [37], value: "900000000" } } };

test.skipIf(existsSync("/dev/nvidiactl"))("with no GPU the demo explains its recording, and says so", () => {
  const cwd = scratch();
  const done = faultscene(["demo"], { cwd });
  expect(done.status).toBe(0);
  expect(done.stderr).toContain("no NVIDIA GPU");
  expect(done.stdout).toContain("float value = cache[page * page_size + threadIdx.x];");
  expect(explainJson(join(cwd, "faultscene")).findings).toMatchObject([VERDICT]);
});

test("with a driver that does not load, too", () => {
  const cwd = scratch();
  writeFileSync(join(cwd, "libcuda.so.1"), "");
  const done = faultscene(["demo", "--json"], { cwd, env: { ...process.env, LD_LIBRARY_PATH: cwd } });
  expect(done.stderr).toContain("no NVIDIA GPU");
  expect(JSON.parse(done.stdout).findings).toMatchObject([VERDICT]);
});

test("with a driver the demo crashes its kernel under run", () => {
  const done = faultscene(["demo", "--json"], { cwd: scratch(), env: standInEnv() });
  expect(done.stderr).not.toContain("no NVIDIA GPU");
  expect(JSON.parse(done.stdout).findings).toMatchObject([VERDICT]);
});
