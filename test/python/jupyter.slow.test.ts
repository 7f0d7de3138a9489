import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { expect, it } from "vitest";
import { ROOT, scratch } from "../support/cli.js";
import { scenesIn } from "../support/driver.js";
import { describeWith } from "../support/needs.js";
import { NEEDS, PYTHON, pythonEnv } from "./support.js";

describeWith(NEEDS, "the Jupyter kernel", () => {
  it("shows the report in the cell, keeps the variables, and can be interrupted and restarted", () => {
    const cwd = scratch();
    const env = pythonEnv({ JUPYTER_DATA_DIR: join(cwd, "jupyter"), IPYTHONDIR: join(cwd, "ipython") });
    const python = (...args: string[]) => execFileSync(PYTHON, args, { cwd, env, encoding: "utf8", stdio: "pipe" });
    expect(python("-m", "faultscene.jupyter")).toContain(join(cwd, "jupyter/kernels/faultscene"));
    const cells = [
      "from gpu import Gpu; gpu = Gpu(); kept = 41",
      "gpu.fault()",
      "kept + 1",
      "gpu.synchronize()",
      "import time; print('interrupt me\\n', end='', flush=True); time.sleep(50)",
      "restart",
      "from gpu import Gpu; Gpu().synchronize()",
    ];
    expect(JSON.parse(python(join(ROOT, "test/python/jupyter_session.py"), ...cells))).toEqual([
      { status: "ok", shown: "" },
      {
        status: "error",
        shown: expect.stringMatching(/^RuntimeErrorfault: `read_pages`[\s\S]*is 900000000[\s\S]*scene saved in /),
      },
      { status: "ok", shown: "42" },
      { status: "error", shown: expect.stringContaining("errors from an earlier fault") },
      { status: "error", shown: "interrupt me\nKeyboardInterrupt" },
      { status: "ok", shown: "" },
    ]);
    expect(scenesIn(join(cwd, "faultscene"))).toHaveLength(1);
  });
});
