import { describe, expect, it } from "vitest";
import { condaTool, describeWith } from "../../support/needs.js";
import { runScript } from "./support.js";

describeWith({ python: condaTool("python", "python") }, "porting with a real Triton and no device", ({ python }) => {
  const interpret = (script: string, ...args: string[]) => runScript(python, ["--interpret"], script, ...args);

  describe("scripts for Ascend", () => {
    it("runs the lines that open them", () => {
      const done = interpret("npu_idioms.py");
      expect(done).toMatchObject({ status: 0, folders: [], stderr: expect.stringContaining("limits of ascend910b") });
      expect(done.stdout.match(/^ok/gm)).toHaveLength(9);
    });

    it("runs the extensions, pads with zeros as Ascend does, and refuses the rest by name", () => {
      const { status, stdout, folders, findingOf } = interpret("ascend_script.py");
      expect(status).toBe(0);
      expect(stdout.match(/(?<=does not imitate )[\w.]+/g)).toEqual([
        "torch_npu.npu_moe_init_routing",
        "torch_npu._inductor",
        "triton.language.extra.cann.extension.sync_block_all",
      ]);
      expect(folders).toHaveLength(1);
      expect(findingOf("careless").summary).toMatch(/undefined lanes: a load masks off 7/);
    });
  });

  describe("wrong masks that stay in bounds", () => {
    it("finds a hole in an output, a race, undefined lanes in a sum, and a tile too large for Ascend", () => {
      const { status, stderr, folders, findingOf } = interpret("masks_inside.py");
      expect([status, folders.length]).toEqual([0, 3]);
      expect(findingOf("short_mask")).toMatchObject({
        category: "accuracy",
        summary: "`short_mask` left 3 of the 300 elements of `y` unwritten",
        facts: [{ value: "[0..2, 99]" }, {}],
      });
      expect(findingOf("overlapping_rows")).toMatchObject({
        summary: "two programs of `overlapping_rows` wrote different values to `y[1, 0]`",
        block: [1, 0, 0],
      });
      expect(findingOf("no_other")).toMatchObject({
        summary: expect.stringContaining("a load masks off 28"),
        stack: [{ source: expect.stringContaining("tl.load(x + col") }],
      });
      expect(stderr).toMatch(/`huge_tile` is too large for Ascend, by an estimate: .* 512 KiB .* 192 KiB/);
    });

    it("passes sound kernels that look like them", () => {
      const done = interpret("look_alikes.py");
      expect(done).toMatchObject({ status: 0, folders: [], stderr: expect.stringContaining("6 Triton kernels ran") });
    });

    it("follows a hole into PyTorch and into the next kernel, and lanes through a cast and a transpose", () => {
      const { findingOf } = interpret("look_alikes.py", "wrong");
      expect(findingOf("fill").facts?.[1].value).toContain("used it in `mul`");
      expect(findingOf("total").summary).toContain("4 elements of `x` that nothing had written");
      expect(findingOf("row_maximum").summary).toContain("a load masks off 156");
    });
  });

  it("samples a huge grid by its ends, says so, and skips a launch that would change nothing", () => {
    const { stdout, stderr, findingOf } = runScript(python, ["--interpret", "--sample-after", "1"], "long_launches.py");
    expect(stdout).toBe("(2, 1.0) (2, 2.0)\n");
    expect(stderr).toMatch(/Inside `do_bench`, long launches of endless were sampled/);
    expect(stderr).toMatch(/sampled, the grid's ends first: only \d+ of the 10000000 programs/);
    expect(findingOf("last_one_overruns").block).toEqual([10_000_000, 0, 0]);
  });

  it("gives the same types and values by its shortcuts as by Triton's rules, which --debug keeps", () => {
    const [quick, usual] = [[], ["--debug"]].map((debug) =>
      runScript(python, ["--interpret", ...debug], "operators.py"),
    );
    expect(quick.stdout).toMatch(/^\w{64}\n$/);
    expect(quick.stdout).toBe(usual.stdout);
  });

  describe("--target", () => {
    const check = (targets: string) => runScript(python, ["--target", targets, "--sample-after", "0.5"], "targets.py");

    it("compiles for AMD and NVIDIA, and lets the autotuner pass over what does not fit", () => {
      const { status, stdout, stderr, folders, findingOf } = check("mi300x,sm_86");
      expect([status, stdout, folders.length]).toEqual([0, "gfx942\n", 2]);
      expect(findingOf("product")).toMatchObject({
        category: "launch-config",
        vendor: "amd",
        summary: "`product` needs 96 KiB of shared memory, and gfx942 allows 64 KiB",
      });
      expect(findingOf("tall").summary).toBe("`tall` needs 70000 programs on axis 1, and sm_86 allows 65535");
      expect(stderr).toMatch(/compiled for sm_86, and within its limits .*: product, tuned\n/);
      expect(stderr).toMatch(/Not every configuration of `tuned` fits gfx942.*BLOCK=16/);
    });

    it("holds a launch to Ascend's grid and, as an estimate, to its unified buffer", () => {
      const { stderr, folders, findingOf } = check("ascend910b");
      expect(folders).toHaveLength(2);
      expect(findingOf("tall").summary).toBe("`tall` needs 70000 programs, and ascend910b allows 65535");
      expect(findingOf("wide").summary).toMatch(/by an estimate: its tiles take 256 KiB at once/);
      expect(stderr).toMatch(/within the limits of ascend910b \(by an estimate.*: product, tuned, narrow\n/);
      expect(stderr).toMatch(/`narrow` loads fp32\[8, 3\] .* rows of 12 bytes Ascend pads/);
    });
  });
});
