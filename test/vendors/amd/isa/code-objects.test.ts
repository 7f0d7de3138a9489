import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { fileSource, memorySource } from "../../../../src/formats/bytes.js";
import { explainCore } from "../../../../src/vendors/amd/dump/core.js";
import { CodeObject } from "../../../../src/vendors/amd/isa/code-object.js";
import { unbundle } from "../../../../src/vendors/amd/isa/offload-bundles.js";
import { explainJson, faultscene, fixture, scratch } from "../../../support/cli.js";
import { survivesDamage } from "../../../support/damage.js";
import { describeWith } from "../../../support/needs.js";
import { codeObjectFor, compileHip, gpuCore, LLVM, output } from "../support.js";

describeWith(LLVM, "code objects built by clang", ({ clang, readobj, objdump }) => {
  test.each(["gfx900", "gfx906", "gfx908", "gfx90a", "gfx1030"])("%s agrees with llvm-readobj", (target) => {
    const path = codeObjectFor(target);
    const expected = output(readobj, "--notes", path)
      .split(/^ {2}- (?=\.args)/m)
      .slice(1)
      .map((yaml) => {
        const field = (name: string) => new RegExp(`^ {4}\\.${name}: +(\\S+)`, "m").exec(yaml)![1]!;
        const parameters = [...yaml.matchAll(/\.offset: +(\d+)\s+\.size: +(\d+)\s+\.value_kind: +(?!hidden)(\w+)/g)];
        return {
          symbol: field("name"),
          sharedBytes: Number(field("group_segment_fixed_size")),
          scratchBytes: Number(field("private_segment_fixed_size")),
          scalarRegisters: Number(field("sgpr_count")),
          vectorRegisters: Number(field("vgpr_count")),
          parameters: parameters.map(([, offset, size, kind]) => ({
            offset: Number(offset),
            bytes: Number(size),
            globalPointer: kind === "global_buffer",
          })),
        };
      });
    const object = new CodeObject(fileSource(path));
    expect(object.target).toBe(target);
    expect(object.metadata).toMatchObject(expected);
    expect(object.metadata.map(({ name, parameters }) => [name, ...parameters.map(({ type }) => type)])).toEqual([
      ["scatter", "float*", "int const*", "float", "int"],
      ["tiles::reverse<64>", "double*", "Pair"],
    ]);
  });

  test("every instruction's line and kernel agree with llvm-objdump", () => {
    const path = codeObjectFor("gfx90a");
    const object = new CodeObject(fileSource(path));
    let [symbol, checked] = ["", 0];
    const rows = output(objdump, "-d", "-l", "--mcpu=gfx90a", path).split("\n");
    for (const [at, row] of rows.entries()) {
      symbol = /^[0-9a-f]+ <(\w+)>:/.exec(row)?.[1] ?? symbol;
      const line = /^; .*kernels\.hip:(\d+)/.exec(row)?.[1];
      if (!line) continue;
      const address = BigInt(`0x${/\/\/ ([0-9A-F]+):/.exec(rows[at + 1]!)![1]}`);
      expect(object.framesAt(address)[0]).toMatchObject({
        file: expect.stringMatching(/kernels\.hip$/),
        line: Number(line),
      });
      expect(object.functionAt(address)?.name).toBe(symbol);
      const { start, bytes } = object.codeAt(address)!;
      expect(bytes.readUInt32LE(Number(address - start))).toBe(
        Number(`0x${/: ([0-9A-F]{8})/.exec(rows[at + 1]!)![1]}`),
      );
      checked++;
    }
    expect(checked).toBeGreaterThan(8);
    expect(object.kernels.map(({ name }) => name)).toEqual(object.metadata.map(({ symbol }) => symbol));
    expect(object.variables).toMatchObject([{ name: "visits", size: 16 }]);
  });

  test("OpenCL parameters have their names", () => {
    const path = join(scratch(), "saxpy.co");
    output(
      clang,
      "-target",
      "amdgcn-amd-amdhsa",
      "-mcpu=gfx1030",
      "-nogpulib",
      "-cl-kernel-arg-info",
      "-O2",
      fixture("amd/saxpy.cl"),
      "-o",
      path,
    );
    expect(explainJson(path).tables![0]!.rows).toEqual([
      expect.arrayContaining(["saxpy", "gfx1030", "float* y, float* x, float a"]),
    ]);
  });

  test("a bundle gives each target's kernels, alone or inside a host object", async () => {
    const bundle = compileHip("--offload-arch=gfx90a", "--offload-arch=gfx1030", "--cuda-device-only");
    const folder = scratch();
    writeFileSync(
      join(folder, "host.s"),
      `.section .hip_fatbin,"a"\n.incbin "${bundle}"\n.balign 4096\n.incbin "${bundle}"\n`,
    );
    output(clang, "-c", join(folder, "host.s"), "-o", join(folder, "host.o"));
    const listed = (path: string) =>
      explainJson(path)
        .tables![0]!.rows.map((row) => row.slice(0, 2).join(" "))
        .sort();
    expect(listed(bundle)).toEqual([
      "scatter gfx1030",
      "scatter gfx90a",
      "tiles::reverse<64> gfx1030",
      "tiles::reverse<64> gfx90a",
    ]);
    expect(listed(join(folder, "host.o"))).toHaveLength(8);
    await survivesDamage(readFileSync(bundle), (damaged) => [...unbundle(damaged)]);
  });

  test("damage gives an InputError at worst", async () => {
    await survivesDamage(readFileSync(codeObjectFor("gfx90a")), (damaged) => {
      const object = new CodeObject(damaged);
      return [object.framesAt(0x1850n), object.codeAt(0x1850n), object.kernels, object.variables];
    });
  });
});

describe("GPU cores", () => {
  const explained = (masks: Parameters<typeof gpuCore>[0]) => explainCore(memorySource(gpuCore(masks), "gpucore.1"));

  test.each([
    [{ queueMask: 1n << 1n }, "trap"],
    [{ queueMask: 1n << 3n }, "illegal-instruction"],
    [{ queueMask: (1n << 5n) | 1n }, "memory-fault"],
    [{ queueMask: 1n << 16n }, "launch-config"],
    [{ agentMask: 1n << 32n }, "memory-fault"],
    [{ agentMask: 1n << 33n, queueMask: 1n << 4n }, "hardware"],
  ])("the masks %o give %s", (masks, category) => {
    expect(explained(masks).finding).toMatchObject({ category, process: { deviceId: "c6:00.0" } });
  });

  test("a new queue is no fault", () => {
    expect(explained({ queueMask: 1n << 30n })).toEqual({ note: expect.stringContaining("records no exception") });
  });

  test("explain names the GPU, says what it cannot give, and refuses a core that is cut short", () => {
    const path = join(scratch(), "gpucore.1");
    writeFileSync(path, gpuCore({ queueMask: 1n << 4n }));
    const { findings, notes } = explainJson(path);
    expect(findings[0]!.facts).toContainEqual({ label: "target", value: "gfx90a", share: "minimal" });
    expect(notes.join()).toMatch(/rocgdb.*no tensor contents/);
    writeFileSync(path, gpuCore({}).subarray(0, 200));
    expect(faultscene(["explain", path])).toMatchObject({ status: 2, stderr: expect.stringContaining("cut short") });
  });

  test("damage gives an InputError at worst", async () => {
    await survivesDamage(gpuCore({ queueMask: 2n }), (damaged) => explainCore(damaged));
  });
});
