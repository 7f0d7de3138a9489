import { readFileSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { describe, expect, test } from "vitest";
import { explain } from "../../../../src/explain/explain.js";
import { exportTensors } from "../../../../src/export/export-tensors.js";
import { splitAtUser } from "../../../../src/model/frames.js";
import { fixture, scratch } from "../../../support/cli.js";
import { unpacked } from "../../../support/scenes.js";

const sceneOf = (name: string) => join(unpacked(fixture("scenes", `${name}.tar.gz`)), name);

async function findingOf(name: string, editPython?: (python) => void) {
  const scene = sceneOf(name);
  const python = JSON.parse(readFileSync(join(scene, "python.json"), "utf8"));
  editPython?.(python);
  writeFileSync(join(scene, "python.json"), JSON.stringify(python));
  return (await explain([scene], { localSources: false })).findings[0];
}

/** The recorded kernel's source, with other lines in place of some. */
const withKernel = (replacements: Record<string, string>) =>
  findingOf("compiled-gather", ({ inductorGraphs }) => {
    for (const graph of inductorGraphs) {
      for (const [old, text] of Object.entries(replacements)) graph.code = graph.code.replace(old, text);
    }
  });

describe("a kernel of torch.compile, in a CUDA graph", () => {
  test("has the user's line, tensor and element, and its temporaries' shapes", async () => {
    const finding = await findingOf("compiled-gather");
    expect(finding.cause.text).toBe("`labels[3, 17]` is 512; with 512 entries, the valid range is 0 to 511");
    expect(splitAtUser(finding.stack).own[0]).toMatchObject({ line: 13, source: expect.stringContaining(".gather(") });
    expect(finding.arguments[2].buffer).toMatchObject({ dtype: "float32", shape: [256, 512], strides: [512, 1] });
  });

  test("blames an index to which it adds a constant, but none that it computes with", async () => {
    const load = "tmp0 = tl.load(in_ptr0 + (r0_0), None)\n    tmp7 = tl.load(in_ptr2 + (r0_0), None)\n";
    const rest = "    tmp9 = tl.load(in_ptr3 + (r0_0), None)";
    const computed = (operator: string) => ({
      [load + rest]:
        `tmp90 = tl.load(in_ptr0 + (r0_0), None)\n    tmp91 = tl.full([1], 1, tl.int64)\n    tmp0 = tmp90 ${operator} tmp91`,
    });
    expect((await withKernel(computed("+"))).cause.text).toMatch(/^`labels\[\d+, \d+\]` is 51[12].* is -1 to 510$/);
    expect((await withKernel(computed("*"))).cause.element).toBeUndefined();
  });

  test("spares the label that a loss ignores", async () => {
    const ignoring = (label: number) =>
      withKernel({
        "tmp2 = tmp0 + tmp1\n    tmp3 = tmp0 < 0\n    tmp4 = tl.where(tmp3, tmp2, tmp0)": [
          `tmp80 = tmp0 != ${label}`,
          "tmp81 = tl.full([1, 1], 0, tl.int64)",
          "tmp4 = tl.where(tmp80, tmp0, tmp81)",
        ].join("\n    "),
      });
    expect((await ignoring(-100)).cause.text).toMatch(/is 512; with 512 classes.* or the ignore_index -100$/);
    expect((await ignoring(512)).cause.element).toBeUndefined();
  });

  test("gives `tensors` the report's names", async () => {
    const { tensors } = await exportTensors(sceneOf("compiled-gather"), { out: scratch() });
    expect(tensors.map(({ file }) => basename(file))).toContain("labels.npy");
  });
});

describe("a kernel of the backward pass", () => {
  test("has its forward's operator, line and module", async () => {
    const { backwardOf, facts } = await findingOf("embedding-backward");
    expect(backwardOf.operator).toBe("Embedding");
    expect(backwardOf.stack).toContainEqual(expect.objectContaining({ file: "/job/embedding_backward.py", line: 14 }));
    expect(facts).toContainEqual(expect.objectContaining({ id: "module", value: "Towers.users" }));
  });

  test("has the strides of the expanded gradient, unless that was given to another call", async () => {
    const finding = await findingOf("expanded-gradient");
    expect(finding.arguments[0].buffer).toMatchObject({ bytes: 2, shape: [4096, 4096], strides: [0, 0] });
    expect(finding.backwardOf.stack[0]).toMatchObject({ function: "triton_expanded_grad", line: 279 });
    const earlier = await findingOf("expanded-gradient", ({ gradients: [only] }) => {
      only.until = only.from;
    });
    expect(earlier.arguments[0].buffer.shape).toBeUndefined();
  });
});

test("Numba's kernel and arrays have their names", async () => {
  const finding = await findingOf("numba-histogram");
  expect(finding.kernel.name).toBe("histogram");
  expect(finding.cause.text).toBe("`values[700]` is 2147483647; `counts` has 256 elements");
  expect(finding.arguments.filter(({ implied }) => !implied).map(({ name }) => name)).toEqual(["values", "counts"]);
});

describe("CuPy's arrays", () => {
  test("have their own types and sizes", async () => {
    const finding = await findingOf("cupy-types");
    expect(finding.causes[0]).toMatchObject({ kind: "wrong-layout", dtype: "int32", usedAs: "int64" });
    expect(finding.arguments.slice(0, 3).map(({ buffer }) => buffer.shape)).toEqual([[1000], [64], [64]]);
  });

  test("are not given their pool's rounded size once they are gone", async () => {
    const finding = await findingOf("cupy-types", (python) => delete python.arrays);
    expect(finding.cause.text).toContain("`table` has at most 4 KiB");
    expect(finding.arguments[0].buffer).toMatchObject({ pooled: true, bytes: 4096 });
  });
});
