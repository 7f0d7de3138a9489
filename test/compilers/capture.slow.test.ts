import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { describeWith, tool } from "../support/needs.js";
import { FRAME_POINTER, findingsIn, workshop } from "./support.js";

const COMPILE = FRAME_POINTER.command.join(" ");

describeWith({ "clang-14": tool("clang-14"), make: tool("make") }, "run over a build", () => {
  test("catches a crash whose command and output are hidden, and whose source is then deleted", () => {
    const shop = workshop({ "kept.c": FRAME_POINTER.source });
    const done = shop.record([
      "sh",
      "-c",
      `mkdir build; cd build; cp ../kept.c larkspur.c; ${COMPILE} 2>/dev/null; cd ..; rm -r build; exit 3`,
    ]);
    expect(done.status).toBe(3);
    expect(done.findings).toMatchObject([
      { category: "compiler-crash", compiler: { function: "larkspur_where", version: expect.stringContaining("14.") } },
    ]);
    expect(done.stderr).toContain("faultscene reduce");
    const again = shop.plain("sh", join(done.scenes[0]!, "reproducer/reproduce.sh"));
    expect(findingsIn(again.stderr)[0]?.signature).toBe(done.findings[0]?.signature);
  });

  test("saves one scene for each different crash of a parallel build", () => {
    const makefile = `all: a b c\na b:\n\t@${COMPILE} -o $@.o\nc:\n\t@sh cmd.txt\n`;
    const shop = workshop({ "larkspur.c": FRAME_POINTER.source, Makefile: makefile });
    shop.copy("nvptx-acquire-load");
    const { findings, status } = shop.record(["make", "-k", "-j3"]);
    expect(status).toBe(2);
    expect(findings.map(({ vendor }) => vendor).sort()).toEqual(["none", "nvidia"]);
  });

  test("without the probe, takes the script that clang wrote", () => {
    const shop = workshop({ "larkspur.c": FRAME_POINTER.source });
    const { scenes } = shop.record(["sh", "-c", COMPILE], ["--no-probe"]);
    expect(existsSync(join(scenes[0]!, "reproducer/crash.c"))).toBe(true);
  });

  test("does not run a script that an old log names", () => {
    const shop = workshop({ "larkspur.c": FRAME_POINTER.source });
    shop.plain("sh", "-c", `${COMPILE} 2>old.log`);
    const { scenes } = shop.record(["sh", "-c", "cat old.log; exit 1"]);
    expect(existsSync(join(scenes[0]!, "reproducer"))).toBe(false);
  });

  test("leaves an ordinary error, and a clean compile, as they were", () => {
    const shop = workshop({ "bad.c": "int x = ;", "good.c": "int x;" });
    const script = "clang-14 -c good.c && clang-14 -c bad.c";
    const { status, stderr, scenes } = shop.record(["sh", "-c", script]);
    expect({ status, stderr, scenes }).toEqual({
      status: 1,
      stderr: shop.plain("sh", "-c", script).stderr,
      scenes: [],
    });
  });
});

describeWith({ "gcc-12": tool("gcc-12") }, "GCC", () => {
  test("an internal error is captured and reduced", () => {
    const shop = workshop();
    shop.copy("variable_argument.c");
    const { findings } = shop.record(["sh", "-c", "gcc-12 -O2 -c variable_argument.c"]);
    expect(findings).toMatchObject([
      { summary: expect.stringContaining("in force_constant_size"), compiler: { name: "gcc" } },
    ]);
    expect(shop.reduce("scenes").after.bytes).toBeLessThan(150);
    expect(shop.plain("sh", "small/reproduce.sh").stderr).toContain("in force_constant_size");
    expect(shop.read("small/compiler-output.txt")).not.toContain("__builtin_va_arg");
    expect(shop.written()).not.toMatch(/larkspur|48271|variable_argument/);
  });
});

describeWith({ nvcc: tool("nvcc") }, "nvcc", ({ nvcc }) => {
  test("the stage that died in silence is named, and its PTX reduced", ({ skip }) => {
    const shop = workshop({}, [nvcc]);
    shop.copy("overflowing_constant.cu");
    const { findings, status } = shop.record(["nvcc", "-cubin", "overflowing_constant.cu"]);
    skip(status === 0, "this ptxas does not crash");
    expect(findings).toMatchObject([{ summary: "ptxas crashed: arithmetic exception", vendor: "nvidia" }]);
    expect(shop.reduce("scenes").files.source).toBe("small/reduced.ptx");
    expect(shop.plain("sh", "small/reproduce.sh").signal).toBe("SIGFPE");
    expect(shop.written()).not.toMatch(/larkspur|48271|overflowing/);
  });
});
