import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { ROOT } from "../support/cli.js";
import { standInEnv } from "../support/driver.js";
import { condaTool, describeWith } from "../support/needs.js";
import { watched } from "./support.js";

const PROGRAM = join(ROOT, "test/support/pytorch/training.py");

describeWith({ PyTorch: condaTool("python", "python") }, "a custom backward", ({ PyTorch: python }) => {
  test("has the line and the module of its forward, and the strides of its gradient", () => {
    const done = watched([python, PROGRAM, "fault"]);
    const [{ backwardOf, facts }] = done.report().findings;
    const line =
      readFileSync(PROGRAM, "utf8")
        .split("\n")
        .findIndex((text) => text.endsWith("# FORWARD")) + 1;
    expect(backwardOf.stack[0]).toMatchObject({ file: PROGRAM, line });
    expect(facts).toContainEqual(expect.objectContaining({ id: "module", value: "Model.heads.1" }));
    expect(done.json("python.json").gradients).toMatchObject([{ dtype: "float32", shape: [4, 8], strides: [0, 0] }]);
  });

  test("raises with the traceback that it has when it is not watched", () => {
    const alone = spawnSync(python, [PROGRAM, "raise"], { env: standInEnv(), encoding: "utf8" });
    expect(alone.stdout).toMatch(/^RESULT .*'apply', 'backward'/);
    expect(watched([python, PROGRAM, "raise"]).stdout).toBe(alone.stdout);
  });
});
