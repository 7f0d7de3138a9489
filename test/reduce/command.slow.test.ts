import { spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test, vi } from "vitest";
import { FRAME_POINTER, workshop } from "../compilers/support.js";
import { BIN } from "../support/cli.js";
import { describeWith, tool } from "../support/needs.js";

const { source, command, secrets } = FRAME_POINTER;

describeWith({ "clang-14": tool("clang-14"), "llc-14": tool("llc-14") }, "reduce with clang", () => {
  test("scrubs the source and the script, lists what had to stay, and leaves the input alone", () => {
    const saved = `\ufeff${source.replaceAll("\n", "\r\n")}`;
    const shop = workshop({ "larkspur.c": saved });
    const { kept, command: shortest } = shop.reduce("--", ...command);
    expect(kept).toEqual([{ kind: "string", text: '"rbp"' }]);
    expect(shortest.join(" ")).toBe("clang-14 -fomit-frame-pointer -c reduced.c -o reduced.out -fno-crash-diagnostics");
    expect(shop.written()).not.toMatch(secrets);
    expect(shop.read("small/compiler-output.txt")).toContain("register rbp is allocatable");
    expect(shop.read("larkspur.c")).toBe(saved);
    expect(readdirSync(shop.folder).sort()).toEqual(["larkspur.c", "small"]);
  });

  test("takes the script that clang wrote", () => {
    const shop = workshop({ "larkspur.c": source });
    const script = /diagnostic msg: (\S+\.sh)/.exec(shop.plain("sh", "-c", command.join(" ")).stderr)![1]!;
    shop.reduce(script);
    expect(shop.written()).not.toMatch(secrets);
    expect(shop.plain("sh", "small/reproduce.sh").stderr).toContain("register rbp is allocatable");
  });

  test("does not slide to a simpler crash in the same file", () => {
    const kernels = `__attribute__((global)) void first(int *p, int *q) { q[3] = __atomic_load_n(p + 1, 2) * 5; }
__attribute__((global)) void second() { __atomic_thread_fence(5); }`;
    const flags = "--cuda-device-only -nocudainc -nocudalib --cuda-gpu-arch=sm_70 -S k.cu".split(" ");
    expect(workshop({ "k.cu": kernels }).reduce("--", "clang-14", ...flags).failure).toContain("AtomicLoad");
  });

  test("takes LLVM IR down to the instruction", () => {
    const shop = workshop();
    shop.copy("hip-int128-divide");
    shop.plain("sh", "-c", shop.read("cmd.txt").replace("-o /dev/null", "-g -emit-llvm -o big.ll"));
    shop.reduce("--", "llc-14", "big.ll");
    expect(shop.read("small/reduced.ll")).toMatch(/^target triple.*\ndefine .*\n.* = sdiv i128 .*\n +ret .*\n\}\n$/);
  });

  test("a scene from elsewhere is shown, and runs only with --trust", () => {
    const shop = workshop({ "larkspur.c": source });
    const [scene] = shop.record(command).scenes;
    cpSync(scene!, join(shop.folder, "theirs"), { recursive: true });
    shop.command("bundle", scene!, "--share", "code", "--out", "theirs.zip");
    for (const input of ["theirs", "theirs/reproducer/reproduce.sh", "theirs.zip"]) {
      const { status, stderr } = shop.command("reduce", "--out", "small", input);
      expect(status).toBe(2);
      expect(stderr).toMatch(/clang-14 -O2 .*crash\.c[\s\S]*--trust/);
    }
    expect(shop.reduce("--trust", "theirs.zip").finished).toBe(true);
  });

  test.each([
    [["--", "clang-14", "-c", "fine.c"], "no crash to reduce"],
    [["--", "clang-14", "-c", "absent.c"], "absent.c does not exist"],
    [["--", "no-such-compiler", "-c", "fine.c"], "not on this machine"],
    [["--", "make", "all"], "names no source file"],
    [["fine.c"], "not a scene or a crash script"],
    [["--test", "fine.sh", "fine.c"], "does not exit 0 on the unchanged source"],
  ])("refuses %j", (args, reason) => {
    const shop = workshop({ "fine.c": "int x;", "fine.sh": "#!/bin/sh\nexit 1\n" });
    const { status, stderr } = shop.command("reduce", "--out", "small", ...args);
    expect({ status, stderr }).toEqual({ status: 2, stderr: expect.stringContaining(reason) });
    expect(existsSync(join(shop.folder, "small"))).toBe(false);
  });
});

describe("reduce with a test script", () => {
  const program = "int larkspur_a = 48271;\nint larkspur_b(void) { return 7741; }\nvolatile int larkspur_c;\n";

  test("keeps its property, outlasts a candidate that hangs, and never replaces a result", () => {
    const shop = workshop({
      "p.c": program,
      "t.sh": '#!/bin/sh\ngrep -q volatile "$1" || exit 1\ngrep -q int "$1" || sleep 600\n',
    });
    shop.reduce("--test", "t.sh", "--timeout", "2", "p.c");
    expect(shop.read("small/reduced.c").trim()).toBe("volatile int");
    expect(shop.command("reduce", "--out", "small", "--test", "t.sh", "p.c").stderr).toContain("exists already");
  });

  test("caps the memory of each run", () => {
    const shop = workshop({ "p.c": program, "t.sh": '#!/bin/sh\n[ "$(ulimit -d)" = 65536 ]\n' });
    expect(shop.reduce("--test", "t.sh", "--memory", "64M", "p.c").after.tokens).toBe(0);
  });

  test("Ctrl-C keeps the best result so far, scrubbed", async () => {
    // The script stalls on the first candidate that has lost the function.
    const script =
      '#!/bin/sh\ngrep -q volatile "$1" || exit 1\ngrep -q return "$1" && exit\ntouch "$STALLED"; sleep 600\n';
    const shop = workshop({ "p.c": program, "t.sh": script });
    const stalled = join(shop.folder, "stalled");
    const args = ["reduce", "--out", "small", "--jobs", "1", "--timeout", "500", "--test", "t.sh", "p.c"];
    const child = spawn(BIN, args, { cwd: shop.folder, env: { ...shop.env, STALLED: stalled } });
    await vi.waitUntil(() => existsSync(stalled), { timeout: 100_000 });
    child.kill("SIGINT");
    await once(child, "exit");
    expect(shop.read("small/reduced.c")).toMatch(/return[\s\S]*volatile/);
    expect(shop.written()).not.toMatch(secrets);
  });
});
