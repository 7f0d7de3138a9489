import { readdirSync } from "node:fs";
import { expect, test } from "vitest";
import { NEEDS, PATIENCE, Sandbox } from "../run/support.js";
import { fixture } from "../support/cli.js";
import { DEMO_SCENE, standInEnv } from "../support/driver.js";
import { describeWith } from "../support/needs.js";

/** Like the real one, it stays as the worker's parent. */
const SANITIZER = '#!/bin/bash\nshift 6\n"$@"\nexit\n';

async function stopped(signal: NodeJS.Signals, args: string) {
  const place = new Sandbox(standInEnv({ CUDA_MPS_PIPE_DIRECTORY: "stuck", STANDIN_ADDRESSES: undefined }));
  const { child, ended } = place.write("../bin/compute-sanitizer", SANITIZER).start(`exec faultscene replay ${args}`);
  await expect.poll(() => readdirSync(place.cwd), PATIENCE).toContain("stuck");
  child.kill(signal);
  expect((await ended).signal).toBe(signal);
  await expect.poll(() => place.processes(), PATIENCE).toEqual([]);
  return place;
}

describeWith(NEEDS, "a replay that is stuck in the driver", () => {
  test.each(["", "--sanitize"])("leaves no process when it is killed %s", async (flag) => {
    await stopped("SIGKILL", `--trust ${flag} '${DEMO_SCENE}'`);
  });

  test.each(["SIGINT", "SIGTERM"] as const)("leaves no copy of a bundle's data at %s", async (signal) => {
    const place = await stopped(signal, `--trust '${fixture("format-1/data.zip")}'`);
    expect(readdirSync(place.temporary)).toEqual([]);
  });
});
