import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { explainJson, fixture } from "../support/cli.js";
import { condaTool, describeWith } from "../support/needs.js";
import { findingsIn, lineOf, workshop } from "./support.js";

const PROGRAM = fixture("compilers/triton_failures.py");
const at = (mark: string) => ({ file: PROGRAM, line: lineOf(PROGRAM, mark) });
const SECRETS = /wrenfield|queries|48271|7741|triton_failures/;

describeWith({ Triton: condaTool("python", "python") }, "a real Triton compile", ({ Triton }) => {
  const start = () => workshop({}, [Triton]);

  test("a failed pass is captured with its operation, line and IR, and its MLIR is reduced", () => {
    const shop = start();
    const { findings, scenes, stderr } = shop.record(["python", PROGRAM, "pass"]);
    expect(findings).toMatchObject([
      {
        category: "compiler-crash",
        compiler: { name: "Triton", pass: "TritonGPUAccelerateMatmul", operation: "arith.extf" },
        kernel: { name: "wrenfield_scores" },
        stack: [at("FAULT pass")],
        process: { stack: [at("# COMPILE")] },
      },
    ]);
    expect(readFileSync(join(scenes[0]!, "compiler/before-TritonGPUAccelerateMatmul.mlir"), "utf8")).toMatch(
      /#ttg\.blocked[\s\S]*tt\.dot/,
    );

    const unwatched = shop.plain("python", PROGRAM, "pass").stderr;
    expect(stderr.startsWith(unwatched)).toBe(true);
    expect(findingsIn(unwatched)).toMatchObject([{ signature: findings[0]?.signature, stack: [at("FAULT pass")] }]);

    expect(shop.reduce("scenes").after.bytes).toBeLessThan(1000);
    expect(findingsIn(shop.plain("sh", "small/reproduce.sh").stderr)[0]?.signature).toBe(findings[0]?.signature);
    expect(shop.read("small/compiler-output.txt")).not.toContain("tt.load");
    expect(shop.written()).not.toMatch(SECRETS);
  });

  test("ptxas's refusal is traced to its Python line, and reduced without Triton", () => {
    const shop = start();
    const { findings } = shop.record(["python", PROGRAM, "ptxas"]);
    expect(findings).toMatchObject([
      { category: "compile-error", compiler: { name: "ptxas" }, stack: [at("FAULT ptxas")] },
    ]);
    expect(shop.reduce("scenes").command[0]).toBe("ptxas");
    expect(shop.read("small/reduced.ptx")).toContain("tanh.approx.f32");
    expect(shop.written()).not.toMatch(SECRETS);
  });

  test("an abort inside LLVM, which raises nothing, still names the kernel and the stage", () => {
    const { findings, signal } = start().record(["python", PROGRAM, "abort"]);
    expect(signal).toBe("SIGABRT");
    expect(findings).toMatchObject([{ vendor: "nvidia", kernel: { name: "wrenfield_move" } }]);
    expect(findings[0]?.facts).toContainEqual(expect.objectContaining({ label: "stage", value: "ptx" }));
  });

  test("an error in the source gets its line in the file", () => {
    const { findings } = start().record(["python", PROGRAM, "source"]);
    expect(findings).toMatchObject([
      { category: "compile-error", summary: expect.stringContaining("power of 2"), stack: [at("FAULT source")] },
    ]);
  });

  test("a healthy compile leaves no scene, and the cache is listed stage by stage", () => {
    const shop = start();
    expect(shop.record(["python", PROGRAM, "fine"])).toMatchObject({ status: 0, scenes: [], stderr: "" });
    shop.plain("python", PROGRAM, "pass");
    expect(readdirSync(join(shop.folder, "cache"))).toHaveLength(2);
    const { findings, tables = [], notes } = explainJson(join(shop.folder, "cache"));
    expect(findings).toEqual([]);
    expect(tables.map(({ rows }) => rows.map(([stage]) => stage).join(" "))).toEqual([
      "source ttir",
      "source ttir ttgir llir ptx cubin json",
    ]);
    expect(notes).toEqual([expect.stringMatching(/`wrenfield_scores` failed.*wrenfield_scores\.ttir/)]);
  });
});
