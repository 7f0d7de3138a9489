import { appendFileSync, mkdirSync, readdirSync, readFileSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { compare } from "../../src/compare/compare.js";
import { encodeSafetensors } from "../../src/formats/tensor/safetensors.js";
import { InputError } from "../../src/util/errors.js";
import { faultscene, scratch } from "../support/cli.js";
import { floats, normals, saveNpy } from "../tensors/support.js";

const cwd = scratch();
const run = (...args: string[]) => faultscene(args, { cwd });
const reference = normals(7000, 1);
const save = (file: string, values: Float32Array, shape = [70, 100]) => saveNpy(join(cwd, file), floats(shape, values));
const saveNamed = (file: string, ...names: string[]) => {
  const tensors = names.map((name) => ({ ...floats([70, 100], reference), name }));
  writeFileSync(join(cwd, file), Buffer.concat([...encodeSafetensors(tensors)]));
};
save("reference.npy", reference);
save(
  "tail.npy",
  reference.map((value, at) => (at % 100 >= 96 ? 0 : value)),
);
save(
  "near.npy",
  reference.map((value, at) => value + (at % 3) * 4e-5),
);
truncateSync(save("cut.npy", reference), 128 + 4 * 250);

describe("compare", () => {
  it("exits 0 on agreement, and 1 with the pattern otherwise", () => {
    expect(run("compare", "reference.npy", "reference.npy")).toMatchObject({
      status: 0,
      stdout: expect.stringMatching(/^agree: identical/),
    });
    const done = run("compare", "tail.npy", "reference.npy");
    expect(done.status).toBe(1);
    expect(done.stdout).toMatch(/^differ: 280 of 7000 elements outside tolerance/);
    expect(done.stdout).toMatch(/pattern +only the last, partial tile is wrong: columns 96\.\.99/);
  });

  it("takes Triton-Ascend's tolerances, or the user's", () => {
    const status = (...options: string[]) => run("compare", "near.npy", "reference.npy", ...options).status;
    expect([status(), status("--tolerance", "ascend"), status("--atol", "1e-4"), status("--atol", "x")]).toEqual([
      1, 0, 0, 2,
    ]);
  });

  it("matches folders by name across formats, and fails for a tensor on one side only", () => {
    for (const side of ["a", "b"]) mkdirSync(join(cwd, side));
    save("a/x.npy", reference);
    saveNamed("b/x.safetensors", "x");
    saveNamed("a/model.bin", "w", "extra");
    saveNamed("b/model.safetensors", "w");
    const done = run("compare", "a", "b", "--json");
    expect(done.status).toBe(1);
    expect(JSON.parse(done.stdout)).toMatchObject({
      tensors: [{ name: "model/w" }, { name: "x" }],
      onlyInA: ["model/extra"],
    });
    expect(run("compare", "a", "b", "--only", "*/w", "--only", "x").status).toBe(0);
  });

  it("reads a file with no header as --dtype, in the other side's shape", () => {
    writeFileSync(join(cwd, "output.bin"), readFileSync(join(cwd, "tail.npy")).subarray(128));
    expect(run("compare", "output.bin", "reference.npy").stderr).toContain("--dtype");
    const done = run("compare", "output.bin", "reference.npy", "--dtype", "float32");
    expect(done).toMatchObject({ status: 1, stdout: expect.stringContaining("columns 96..99") });
    expect(run("compare", "output.bin", "tail.npy", "--dtype", "float32").status).toBe(0);
  });

  it("names the files of a folder that gave no tensor, unless their bytes are the same, and reads them as --dtype", async () => {
    const [a, b] = ["left", "right"].map((side, at) => {
      mkdirSync(join(cwd, side));
      save(`${side}/in.npy`, reference);
      writeFileSync(join(cwd, side, "config.json"), "{}");
      writeFileSync(join(cwd, side, "out.bin"), Float32Array.of(1, 2, 3, at));
      return join(cwd, side);
    });
    const { status, stdout } = run("compare", a, b);
    expect([status, stdout.split("\n")[0]]).toEqual([0, "agree: identical, but 1 file was not read"]);
    expect(stdout).toContain("their bytes differ: `out.bin`");
    const raw = await compare(a, b, { dtype: "float32" });
    expect(raw).toMatchObject({ agree: false, tensors: [{ name: "in" }, { name: "out", verdict: "different" }] });
    expect(raw.filesLeftOut).toBeUndefined();
  });

  it("fails for bytes that follow the last tensor", async () => {
    save("longer.npy", reference);
    saveNamed("longer.safetensors", "x");
    for (const path of ["longer.npy", "longer.safetensors"].map((file) => join(cwd, file))) {
      appendFileSync(path, "more");
      const { agree, notes } = await compare(path, path);
      expect([agree, notes]).toEqual([false, [expect.stringContaining("the last 4 bytes")]]);
    }
  });

  it("fails for another shape, but says if the values agree", () => {
    save("batch.npy", reference, [1, 70, 100]);
    const done = run("compare", "batch.npy", "reference.npy");
    expect(done).toMatchObject({ status: 1, stdout: expect.stringContaining("the values agree in order") });
  });

  it("does not write its page over a file of another kind", () => {
    const before = readFileSync(save("precious.npy", reference));
    expect(run("compare", "--html", "precious.npy", "tail.npy", "reference.npy").status).toBe(2);
    expect(readFileSync(join(cwd, "precious.npy"))).toEqual(before);
  });

  it("says when the two sides agree in NaN", () => {
    save(
      "nan.npy",
      reference.map((value, at) => (at < 3 ? Number.NaN : value)),
    );
    expect(run("compare", "nan.npy", "nan.npy")).toMatchObject({
      status: 0,
      stdout: expect.stringContaining("Both sides hold NaN or Inf in 3 elements of nan"),
    });
  });

  it.each([{ atol: Number.NaN }, { rtol: -1 }, { only: "tail" }])("as a function, refuses %o", async (options) => {
    await expect(compare(join(cwd, "tail.npy"), join(cwd, "reference.npy"), options)).rejects.toThrow(InputError);
  });

  it("names a single wrong column", () => {
    save(
      "column.npy",
      reference.map((value, at) => (at % 100 === 7 ? value + 1 : value)),
    );
    expect(run("compare", "column.npy", "reference.npy").stdout).toContain("only column 7 is wrong");
  });

  it("never passes a file that was cut short", () => {
    const done = run("compare", "cut.npy", "reference.npy");
    expect(done).toMatchObject({ status: 1, stdout: expect.stringContaining("only 250 elements saved") });
  });

  it("names the cause for input that it cannot use", () => {
    writeFileSync(join(cwd, "notes.txt"), "hello\n");
    saveNamed("other.safetensors", "p", "q");
    for (const [file, message] of [
      ["missing.npy", "no such file"],
      ["notes.txt", "holds no tensors"],
      ["other.safetensors", "no tensor has the same name on both sides"],
    ]) {
      expect(run("compare", file, "reference.npy")).toMatchObject({
        status: 2,
        stderr: expect.stringContaining(message),
      });
    }
  });

  it("draws the error map, and keeps a tensor's name as text", () => {
    saveNamed("<script>.safetensors", "<script>alert(1)</script>");
    run("compare", "<script>.safetensors", "tail.npy", "--html", "map.html");
    const page = readFileSync(join(cwd, "map.html"), "utf8");
    expect(page).toContain('d="M96 0H100v1H96zM96 1H100v1H96z');
    expect(page).not.toContain("<script");
  });
});

describe("tensors", () => {
  it("keeps hostile names inside the folder, and replaces no file", () => {
    saveNamed("names.safetensors", "../../up", "A", "a");
    expect(run("tensors", "names.safetensors", "--out", "names").status).toBe(0);
    expect(readdirSync(join(cwd, "names")).sort()).toEqual(["A.npy", "a-2.npy", "up.npy"]);
    expect(run("tensors", "names.safetensors", "--out", "names")).toMatchObject({
      status: 2,
      stderr: expect.stringContaining("already there"),
    });
  });

  it("writes the whole rows of a partly saved tensor, and says so", () => {
    expect(JSON.parse(run("tensors", "cut.npy", "--out", "cut", "--json").stdout)).toMatchObject({
      tensors: [{ file: "cut/cut.npy", shape: [2, 100] }],
      notes: ["Only the start of `cut` was saved: [2, 100] of [70, 100]."],
    });
  });
});
