import { join } from "node:path";
import { expect, it } from "vitest";
import { compare } from "../../src/compare/compare.js";
import { runScript } from "../frameworks/triton/support.js";
import { faultscene, fixture, scratch } from "../support/cli.js";
import { condaTool, describeWith } from "../support/needs.js";
import { python as runPython } from "../tensors/support.js";

describeWith({ python: condaTool("python", "python") }, "the first divergence of two real runs", ({ python }) => {
  it("names the faulty layer of 24 in bfloat16 against float32, and none when there is no fault", async () => {
    const { stdout, folders } = runScript(python, ["--save-outputs", "layers.*,embed,head,Model"], "model.py", "10");
    const places = stdout.trim().split("\n");
    expect(places).toHaveLength(10);
    for (const [seed, place] of places.entries()) {
      const [reference, sound, faulty] = [0, 1, 2].map((run) => join(folders[0], `rank${3 * seed + run}`));
      expect((await compare(sound, reference)).divergence).toMatchObject({ order: "recorded", jumps: [] });
      expect((await compare(faulty, reference)).divergence?.jumps[0].name).toBe(`Model.${place}/1/output`);
    }
  });

  it("saves every launch and print in the interpreter, and finds the one with another epsilon", async () => {
    const options = ["--interpret", "--debug", "--save-launches", "*", "--save-outputs"];
    const runs = [runScript(python, options, "layers.py", "7"), runScript(python, options, "layers.py")];
    const compared = (kind: string) => {
      const [a = "", b = ""] = runs.map(({ folders }) => folders.find((path) => path.includes(`/${kind}-`)));
      return compare(a, b);
    };
    expect(runs[0].stderr).toContain("24 launches saved");
    for (const kind of ["launches", "outputs"]) {
      const { divergence, filesLeftOut } = await compared(kind);
      expect([divergence?.jumps[0], filesLeftOut]).toMatchObject([{ name: "norm/8/y", before: 0 }, undefined]);
    }
    const [print] = (await compared("triton_debug")).tensors;
    expect(print).toMatchObject({
      a: { dtype: "float32" },
      tolerance: { rtol: 1.3e-6 },
      figures: { firstMismatch: [7] },
    });
  });

  it("leads with the jump in an ordered file, and not with the noise before it", () => {
    const cwd = scratch();
    runPython(python, [fixture("triton", "drift.py")], cwd);
    const { status, stdout } = faultscene(["compare", "npu.npz", "gpu.npz", "--tolerance", "ascend"], { cwd });
    expect(status).toBe(1);
    expect(stdout).toMatch(/^differ: the error jumps at `layers.13.mlp`; 48 of 49 tensors differ/);
  });
});
