import { spawnSync } from "node:child_process";
import { expect, test } from "vitest";
import { ROOT } from "../../../support/cli.js";
import { describeWith, shared } from "../../../support/needs.js";

describeWith({ "../shared/score": shared("score") }, "the recorded cores", (found) => {
  test("have every required fact, and no wrong one", () => {
    const { status, stdout } = spawnSync("python3", [found["../shared/score"], "cores"], {
      cwd: ROOT,
      encoding: "utf8",
    });
    expect(stdout).toContain(" 0 wrong, 0 required ones missing");
    expect(status).toBe(0);
  });
});
