import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { beforeAll, expect, it } from "vitest";
import { compare } from "../../src/compare/compare.js";
import { memorySource } from "../../src/formats/bytes.js";
import { readTensorFile } from "../../src/formats/tensor/files.js";
import type { Comparison } from "../../src/model/comparison.js";
import { compareTensors } from "../../src/tensors/diff/compare-tensors.js";
import { InputError } from "../../src/util/errors.js";
import { faultscene, fixture, scratch } from "../support/cli.js";
import { condaTool, describeWith } from "../support/needs.js";
import { python } from "./support.js";

const LOAD_EXPORTS = `
import glob, os, numpy, torch, safetensors.torch
count = 0
for path in glob.glob("a/*-pt.pt"):
    name = os.path.basename(path)[:-3] + ".model.0"
    original = torch.load(path)["model"][0].detach()
    loaded = [torch.from_numpy(numpy.load(f"npy/{name}.npy"))]
    if os.path.exists(f"st/{name}.safetensors"):
        loaded.append(safetensors.torch.load_file(f"st/{name}.safetensors")[name])
        assert loaded[1].dtype == original.dtype
    for copy in loaded:
        wide = lambda t: t.float() if t.is_floating_point() and t.element_size() < 4 else t
        numpy.testing.assert_array_equal(wide(copy).numpy(), wide(original).numpy(), strict=True)
        count += 1
print(count)`;

const SAVE_ODDITIES = `
import os, torch
class Evil:
    def __reduce__(self): return (os.mkdir, ("ran",))
model = torch.nn.Sequential(torch.nn.Linear(2, 3), torch.nn.BatchNorm1d(3))
loop = [Evil(), torch.eye(2).to_sparse(), torch._neg_view(torch.tensor([1]))]
loop.append(loop)
torch.save({"net": model, "loop": loop}, "module.pt")
torch.save({"net": model.state_dict()}, "state.pt")`;

const SAVE_PICKLES = `
import pickle, numpy, torch
x = numpy.arange(24, dtype="f4").reshape(2, 3, 4) - 7.5
arrays = {"c": x, "f": numpy.asfortranarray(x), "big": x.astype(">f4"), "none": x[:0]}
numpy.savez("arrays.npz", **arrays)
numpy.save("dict.npy", arrays)
torch.save(arrays, "arrays.pt")
for protocol in (2, 4, 5): pickle.dump(arrays, open(f"{protocol}.pkl", "wb"), protocol)
pickle.dump({name: torch.from_numpy(x.astype("f4")) for name, x in arrays.items()}, open("tensors.pkl", "wb"))`;

const SAVE_ENCODED = `
import pickle, numpy, torch, safetensors.torch
pairs = torch.tensor([[0x10, 0x32, 0x54, 0x76], [0x98, 0xba, 0xdc, 0xfe]], dtype=torch.uint8)
sizes = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6])
scales, z = torch.arange(256).to(torch.uint8).view(torch.float8_e8m0fnu), torch.tensor([1 + 2j, -3 - 0.5j])
mx = {"fp4": pairs.view(torch.float4_e2m1fn_x2), "scales": scales}
plain = {"fp4": torch.stack([sizes, -sizes]), "scales": scales.double()}
safetensors.torch.save_file(mx, "mx.safetensors")
torch.save(plain, "mx.pt")
views = {"conj": z.conj(), "neg": z.clone().conj().imag, "both": torch._neg_view(z.conj()), "half": z.to(torch.complex32)}
torch.save({**mx, **views, "sliced": mx["fp4"][:, 1:3]}, "encoded.pt")
views = {name: one.resolve_conj().resolve_neg() for name, one in views.items()}
torch.save({**plain, **views, "half": z, "sliced": plain["fp4"][:, 2:6]}, "plain.pt")
torch.save(pairs.view(torch.bits16), "bits.pt")
writers = {
    "npy": lambda x, file: numpy.save(file, x),
    "dict.npy": lambda x, file: numpy.save(file, {"x": x}),
    "npz": lambda x, file: numpy.savez(file, x),
    "pkl": pickle.dump,
    "old.pt": lambda x, file: torch.save(torch.from_numpy(x), file, _use_new_zipfile_serialization=False),
    "pt": lambda x, file: torch.save(torch.from_numpy(x), file),
}
for kind, write in writers.items():
    for changed in range(3):
        with open(f"twice{changed}.{kind}", "wb") as file:
            for at in (1, 2): write(numpy.arange(4.0) + (at == changed), file)`;

describeWith({ python: condaTool("python", "python") }, "against NumPy and PyTorch", (found) => {
  const folder = scratch();
  let expected: Record<string, Record<string, number>>;
  beforeAll(() => {
    // One Python writes all the files, since importing PyTorch takes seconds.
    const script = [
      "import runpy, sys; runpy.run_path(sys.argv.pop())",
      SAVE_ODDITIES,
      SAVE_PICKLES,
      SAVE_ENCODED,
    ].join("\n");
    expected = JSON.parse(python(found.python, ["-c", script, folder, fixture("tensors/random_pairs.py")], folder));
  });

  it("gives NumPy's figures for every dtype, byte order, layout and format", () => {
    const done = faultscene(["compare", "a", "b", "--json"], { cwd: folder });
    const comparison: Comparison = JSON.parse(done.stdout);
    expect(comparison.tensors.map(({ name }) => name).sort()).toEqual(Object.keys(expected).sort());
    for (const { name, figures: got } of comparison.tensors) {
      const { cosine, absolute, relative, ulp, ...counts } = expected[name];
      const sum = (parts) => Object.values<number>(parts).reduce((a, b) => a + b);
      expect(
        { different: got.different, mismatched: got.mismatched, nan: sum(got.nan), inf: sum(got.inf) },
        name,
      ).toEqual(counts);
      expect(got.cosine ?? 0, name).toBeCloseTo(cosine, 10);
      for (const [key, value] of Object.entries({ absolute, relative, ulp })) {
        expect(Math.abs((got[key]?.error ?? 0) - value), `${name} ${key}`).toBeLessThanOrEqual(value * 1e-12);
      }
    }
  });

  it("exports files that NumPy and PyTorch load with the same values", () => {
    expect(faultscene(["tensors", "a", "--out", "npy"], { cwd: folder }).status).toBe(0);
    expect(faultscene(["tensors", "a", "--out", "st", "--format", "safetensors"], { cwd: folder }).status).toBe(0);
    expect(Number(python(found.python, ["-c", LOAD_EXPORTS], folder))).toBe(7 * (19 + 16));
  });

  it("names a saved module's tensors as its state_dict does, runs nothing, and says what it cannot read", () => {
    const comparison: Comparison = JSON.parse(
      faultscene(["compare", "module.pt", "state.pt", "--json"], { cwd: folder }).stdout,
    );
    expect(comparison.tensors.map(({ name }) => name)).toContain("net.1.running_mean");
    expect(comparison).toMatchObject({ agree: false, onlyInA: [], onlyInB: [], tensors: { length: 7 } });
    expect(comparison.notes.join()).toMatch(/loop: 1 is not a plain dense tensor.*loop: 2 is not/);
    expect(() => writeFileSync(join(folder, "ran"), "", { flag: "wx" })).not.toThrow();
  });

  it("reads arrays and tensors out of pickles", async () => {
    for (const file of ["dict.npy", "arrays.pt", "2.pkl", "4.pkl", "5.pkl", "tensors.pkl"]) {
      const comparison = await compare(join(folder, file), join(folder, "arrays.npz"));
      expect(comparison, file).toMatchObject({ agree: true, tensors: { length: 4 } });
    }
  });

  it("reads FP4, MX scales, complex32, and negated or conjugate views as their values", async () => {
    for (const [a, b, count] of [
      ["encoded.pt", "plain.pt", 7],
      ["mx.safetensors", "mx.pt", 2],
      ["bits.pt", "bits.pt", 1],
    ]) {
      const { agree, tensors } = await compare(join(folder, a), join(folder, b));
      expect([agree, tensors.map(({ verdict }) => verdict)], a).toEqual([true, Array(count).fill("identical")]);
    }
    expect(faultscene(["tensors", "encoded.pt", "--out", "decoded"], { cwd: folder }).status).toBe(0);
    expect(await compare(join(folder, "decoded"), join(folder, "plain.pt"))).toMatchObject({ agree: true });
  });

  it.each(["npy", "dict.npy", "npz", "pkl", "old.pt", "pt"])(
    "passes over no value of a %s saved to twice",
    async (kind) => {
      for (const changed of [1, 2]) {
        const { agree } = await compare(join(folder, `twice${changed}.${kind}`), join(folder, `twice0.${kind}`));
        expect(agree, `value ${changed}`).toBe(false);
      }
    },
  );

  it.each([
    "twice1.pkl",
    "encoded.pt",
    "mx.safetensors",
    "4.pkl",
    "tensors.pkl",
    "a/f4-4-npy.npy",
    "b/f4-4-npz.npz",
    "a/f2-5-pt.pt",
    "a/f4-5-old.pt",
    "b/i8-3-pt.safetensors",
  ])("gives a partial result or an InputError for a damaged %s", async (file) => {
    const whole = readFileSync(join(folder, file));
    const edits = fc.array(fc.tuple(fc.nat(700), fc.nat(255)), { maxLength: 4 });
    await fc.assert(
      fc.asyncProperty(edits, fc.option(fc.nat(whole.length)), async (changes, cut) => {
        const bytes = Buffer.from(whole.subarray(0, cut ?? whole.length));
        for (const [at, value] of changes) bytes[at] = value;
        try {
          for (const one of (await readTensorFile(memorySource(bytes, file)))?.tensors ?? []) {
            expect(compareTensors(one, one).verdict).toMatch(/identical|partial|unreadable/);
          }
        } catch (error) {
          if (!(error instanceof InputError)) throw error;
        }
      }),
    );
  });
});
