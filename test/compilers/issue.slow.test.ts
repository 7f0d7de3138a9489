/** From a real crash to the body of its issue. */
import { join } from "node:path";
import { expect, test } from "vitest";
import { filesIn } from "../bundle/marks.js";
import { condaTool, describeWith, tool } from "../support/needs.js";
import { FRAME_POINTER, findingsIn, workshop } from "./support.js";

const ROCMINFO = '#!/bin/sh\necho "ROCk module is NOT loaded, possibly no GPU devices"\nexit 1\n';

async function issueOf(shop: ReturnType<typeof workshop>, ...args: string[]): Promise<string> {
  expect(shop.command("bundle", ...args, "--out", "issue.zip")).toMatchObject({ status: 0 });
  return String((await filesIn(join(shop.folder, "issue.zip")))["report.md"]);
}

describeWith({ "clang-14": tool("clang-14"), "ld.lld-14": tool("ld.lld-14") }, "clang and lld", () => {
  test("a scene is reduced in the same step, and what rocminfo told the inventory is no fault", async () => {
    const shop = workshop({ "larkspur.c": FRAME_POINTER.source, rocminfo: ROCMINFO });
    shop.env.PATH = `${shop.folder}:${shop.env.PATH}`;
    const { findings, stderr } = shop.record(FRAME_POINTER.command);
    expect(shop.plain("grep", "-r", "ROCk module", "scenes").status).toBe(0);
    expect(findings).toMatchObject([{ category: "compiler-crash", consequences: [] }]);
    const issue = await issueOf(shop, "scenes");
    expect(stderr + issue).not.toContain("AMD GPU");
    expect(issue).toMatch(/```c\n.*asm\("rbp"\).*```sh\nclang-14 -fomit-frame-pointer.*accepts.*version 14\./s);
    expect(issue.split("### To reproduce")[1]).not.toMatch(FRAME_POINTER.secrets);
  });

  test("an abort in the linker gets a reproducer from the bitcode", () => {
    const source = "void larkspur(__int128 *p) { p[0] /= p[1]; }";
    const shop = workshop({ "k.c": source });
    shop.plain(
      "clang-14",
      ..."--target=amdgcn-amd-amdhsa -mcpu=gfx906 -nogpulib -O2 -fvisibility=default -emit-llvm -c k.c".split(" "),
    );
    const { findings, scenes } = shop.record(["sh", "-c", "ld.lld-14 -shared -plugin-opt=mcpu=gfx906 k.bc -o k.hsaco"]);
    expect(findings).toMatchObject([{ category: "compiler-crash", compiler: { name: "ld.lld" } }]);
    const again = shop.plain("sh", join(scenes[0]!, "reproducer/reproduce.sh")).stderr;
    expect(again).toContain("makeLibCall");
    expect(findingsIn(again)[0]?.signature).toBe(findings[0]?.signature);
    expect(JSON.stringify(findings)).not.toContain("libfaultscene");
  });
});

describeWith({ "clang++-15": tool("clang++-15"), "ld.lld-15": tool("ld.lld-15") }, "-fgpu-rdc", () => {
  test("a segmentation fault in the linker is reduced to its intrinsic", () => {
    const shop = workshop();
    for (const name of ["link_crash.sh", "stale_lines.hip"]) shop.copy(name);
    shop.record(["sh", "link_crash.sh"]);
    expect(shop.reduce("scenes").kept).toEqual([{ kind: "name", text: "@llvm.amdgcn.buffer.wbinvl1" }]);
  });
});

describeWith({ "clang++-16": tool("clang++-16") }, "a HIP driver", () => {
  test("its status of 254 is not taken for a signal", () => {
    const shop = workshop();
    shop.copy("stale_lines.hip");
    const flags = "-x hip -nogpuinc -nogpulib --offload-arch=gfx1100 -O2 -c stale_lines.hip".split(" ");
    expect(shop.reduce("--", "clang++-16", ...flags).failure).toMatch(/^signal 11 /);
  });
});

describeWith({ "mlir-opt-19": tool("mlir-opt-19") }, "mlir-opt", () => {
  test("a reduced folder gives the source, the command and the version", async () => {
    const shop = workshop();
    shop.copy("last_index.mlir");
    shop.reduce("--", "mlir-opt-19", "--canonicalize", "last_index.mlir");
    expect(await issueOf(shop, "small", "--share", "code")).toMatch(
      /```mlir\n.*affine\.for.*mlir-opt-19 --canonicalize reduced\.mlir.*No second compiler.*LLVM version 19\./s,
    );
  });
});

describeWith({ Triton: condaTool("python", "python") }, "Triton", ({ Triton }) => {
  test("its assertion is intact at the lowest level, and a setting keeps the front end's value", async () => {
    // A script stands in for the compiler while reducing, which would take half a minute.
    const shop = workshop({ "t.sh": '#!/bin/sh\ngrep -q "tt.pointer_range = [0-9]" "$1"\n' }, [Triton]);
    shop.copy("two_tables.py");
    const { scenes } = shop.record(["python", "two_tables.py"]);
    const issue = await issueOf(shop, "scenes", "--no-reduce", "--share", "minimal");
    expect(issue).toMatch(/CanonicalizePointers\.cpp:\d+: virtual llvm::LogicalResult .*fatPtrF"' failed/);
    expect(issue).toContain("with Triton project");
    expect(issue).not.toMatch(/interleave|merged|evens|odds|two_tables/);
    shop.reduce("--test", "t.sh", join(scenes[0]!, "reproducer/crash.ttir"));
    expect(shop.read("small/reduced.ttir")).toContain("tt.pointer_range = 32");
  });
});
