import { describe, expect, it } from "vitest";
import { faultscene, scratch } from "../../support/cli.js";
import { condaTool, describeWith } from "../../support/needs.js";
import { runScript } from "./support.js";

const SLOW = { timeout: 120_000 };

describeWith({ python: condaTool("python", "python") }, "with a real Triton and no GPU", ({ python }) => {
  const run = (options: string[], script: string, ...args: string[]) => runScript(python, options, script, ...args);

  describe("--interpret", () => {
    it("finds an overrun of one element, a sliced tensor taken for contiguous, and a bad row", SLOW, () => {
      const cases = ["sliced", "view-overrun", "short-weights", "bad-row"];
      const { status, findingOf } = run(["--interpret"], "kernels.py", ...cases);
      expect(status).toBe(1);
      expect(findingOf("scale")).toMatchObject({
        category: "memory-fault",
        summary: "`scale` wrote 1 element past the end of `out`",
        block: [7, 0, 0],
        stack: [{ function: "scale", source: expect.stringContaining("# OVERRUN") }],
        access: { kind: "write", bytes: 4, argument: 1 },
        cause: { kind: "missing-bounds-check" },
      });
      expect(findingOf("add").summary).toBe("`add` read memory that lies between the elements of `y`");
      const gather = findingOf("gather");
      expect(gather).toMatchObject({ block: [5, 0, 0], stack: [{ function: "fetch" }, { function: "gather" }] });
      expect(gather.cause).toBeUndefined();
      expect(JSON.stringify(gather)).toContain("may come from an index in `rows`");
      // Only earlier programs had loaded from `ids`.
      expect(JSON.stringify(findingOf("weigh"))).not.toContain("may come from an index");
      expect(gather.arguments?.[1].buffer?.summary?.text).toBe("15 values in 0..15, one of 900000");
    });

    it("gives PyTorch's results for bfloat16, float8, atomics and tuned kernels", SLOW, () => {
      const done = run(["--interpret"], "kernels.py", "add", "matmul", "bfloat16", "float8", "atomic");
      expect(done).toMatchObject({ status: 0, folders: [], stderr: expect.stringContaining("5 Triton kernels ran") });
    });

    it("refuses a Triton whose interpreter it cannot check, such as 3.1", SLOW, () => {
      const program = "import triton.runtime.interpreter as i; del i.FunctionRewriter; import torch; print('ran')";
      expect(faultscene(["run", "--interpret", "--", python, "-B", "-c", program], { cwd: scratch() })).toMatchObject({
        status: 1,
        stdout: "",
        stderr: expect.stringMatching(/--interpret does not support .* has no FunctionRewriter/),
      });
    });

    it("runs kernels as libraries write them", SLOW, () => {
      const done = run(["--interpret"], "everyday.py");
      expect(done).toMatchObject({ status: 0, folders: [], stderr: expect.stringContaining("7 Triton kernels ran") });
    });

    it("keeps a healthy run's prints under --debug", SLOW, () => {
      const { folders } = run(["--interpret", "--debug"], "kernels.py", "prints");
      const { tensors } = JSON.parse(faultscene(["tensors", folders[0], "--out", scratch(), "--json"]).stdout);
      expect(tensors).toHaveLength(6);
      expect(tensors[1]).toMatchObject({ name: "step.program-1-0-0", shape: [3, 128], summary: { min: "11" } });
    });
  });

  it("--check-triton names the kernel and output that differ, and --save-launches lets two runs compare", SLOW, () => {
    const options = ["--check-triton", "--save-launches", "add"];
    const [right, wrong] = [
      run(options, "stand_in_device.py", "right"),
      run(options, "stand_in_device.py", "wrong-tail"),
    ];
    expect(right.stderr).toMatch(/2 Triton kernels agreed with the interpreter: add, rms_norm.*widened to float32/s);
    expect(right.folders).toHaveLength(1);
    expect(wrong.status).toBe(0);
    expect(wrong.findingOf("add")).toMatchObject({
      category: "accuracy",
      summary: expect.stringContaining("`out` on the device than in the interpreter: 104 of 1000"),
    });

    const saved = [wrong, right].map(({ folders }) => folders.find((path) => path.includes("/launches-")) ?? "");
    const { tensors } = JSON.parse(faultscene(["compare", ...saved, "--json"]).stdout);
    expect(tensors.filter(({ verdict }) => verdict !== "identical")).toMatchObject([
      { name: "add/1/out", pattern: { kind: "last-tile", from: 896 } },
      { name: "add/2/out" },
      { name: "add/3/out" },
    ]);
  });
});
