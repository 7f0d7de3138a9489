/** `run --guard` on the stand-in driver. test/gpu/guards.mjs has the same with real kernels and the real PyTorch. */
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { builtOnce } from "../support/cache.js";
import { faultscene, ROOT } from "../support/cli.js";
import { standInEnv, standInFolder, withKernelDriver } from "../support/driver.js";
import { describeWith, tool } from "../support/needs.js";
import { watchedPython } from "./support.js";

const HELPERS = `
import json
MIB = 1 << 20
new = lambda size: gpu.get("cuMemAlloc_v2", ctypes.c_size_t(size)).value
is_mapped = lambda address: gpu.driver.cuPointerGetAttribute(ctypes.byref(ctypes.c_int()), 2, ctypes.c_uint64(address)) == 0
show = lambda *values: print(json.dumps(values))
`;

function guarded(body: string, flags: string[] = [], env: NodeJS.ProcessEnv = {}) {
  const done = watchedPython(`${HELPERS}${body}`, { flags: ["--guard", ...flags], env });
  expect(done.status, done.stderr).toBe(0);
  return { shown: JSON.parse(done.stdout), stderr: done.stderr };
}

describe("the driver's allocations", () => {
  const SIZES = "(1, 100, 4000, 2 * MIB, 5 * MIB + 4)";
  const slackAfter = `show(*[next(n for n in range(600) if not is_mapped(at + size + n)) for size in ${SIZES} for at in [new(size)]])`;

  it("end at unmapped addresses, within the slack that the last line states", () => {
    const { shown, stderr } = guarded(slackAfter);
    expect(shown).toEqual([15, 12, 0, 0, 12]);
    expect(stderr).toMatch(
      /^faultscene: --guard covered 8 of 8 allocations at the end, with up to 15 bytes of slack.*\n$/,
    );
    expect(guarded(slackAfter, ["--guard-align", "256"]).shown).toEqual([255, 156, 96, 0, 252]);
  });

  it("start at them on request", () => {
    const body = `show(*[[is_mapped(at - 1), is_mapped(at + size - 1)] for size in ${SIZES} for at in [new(size)]])`;
    const { shown, stderr } = guarded(body, ["--guard-side", "start"]);
    expect(shown).toEqual(Array(5).fill([false, true]));
    expect(stderr).toContain("at the start, with no slack");
  });

  it("stay unmapped after their free", () => {
    const body = `at = new(100); gpu.call("cuMemFree_v2", ctypes.c_uint64(at)); new(100); show(is_mapped(at))`;
    expect(guarded(body).shown).toEqual([false]);
  });

  it("are sampled past the budget, which holds", () => {
    const { shown, stderr } = guarded("show(*[new(16) % MIB > 0 for _ in range(200)])", ["--guard-budget", "64M"]);
    expect(shown.indexOf(false)).toBe(25);
    expect(shown.slice(25).filter(Boolean)).toHaveLength(4);
    expect(stderr).toMatch(/covered 32 of 203 allocations \(171 over the budget\).* for 64(\.0)? MiB more/);
  });

  it("fit as they would without guards, and fail where they would", () => {
    const body = `
small = [new(16) for _ in range(10)]
large = new(250 * MIB)
show(gpu.driver.cuMemAlloc_v2(ctypes.byref(ctypes.c_uint64()), ctypes.c_size_t(300 * MIB)))
gpu.call("cuMemFree_v2", ctypes.c_uint64(large))`;
    const { shown, stderr } = guarded(body, [], { STANDIN_MEMORY_MIB: "256" });
    expect(shown).toEqual([2]);
    expect(stderr).toMatch(/no room for 250 MiB/);
  });

  it("are exempt by file, line or function, and not by a part of those", () => {
    const body = "def first(): return new(16)\nshow(first(),\n new(16))";
    const exempt = (skip: string) => /(\d+) exempt/.exec(guarded(body, ["--guard-skip", skip]).stderr)?.[1];
    expect(["first", "none, program.py:11", "gpu.py", "gram.py,irst,program.py:1"].map(exempt)).toEqual([
      "1",
      "1",
      "5",
      undefined,
    ]);
  });

  it("get a scratch page when an exempt kernel takes them", () => {
    const body = "other = new(16); gpu.launch(); show(is_mapped(gpu.cache.value + 2048), is_mapped(other + 16))";
    expect(guarded(body, ["--guard-skip", "read_pages"]).shown).toEqual([true, false]);
  });
});

describe("the report", () => {
  const fault = (flags: string[]) =>
    watchedPython("gpu.launch(16); gpu.synchronize()", { flags: ["--no-core", ...flags], env: withKernelDriver() });

  it("says that the fault came from a guard, and has the buffers' true sizes", () => {
    const [finding] = fault(["--guard"]).report().findings;
    expect(finding.facts).toContainEqual(expect.objectContaining({ id: "guard" }));
    expect(finding.arguments.map(({ buffer }) => buffer?.bytes)).toEqual([2048, 256, 8192, undefined]);
    expect(finding.advice.join()).toContain("--guard-skip read_pages");
  });

  it("does not say so without one", () => {
    expect(fault([]).stderr).not.toContain("guard");
  });

  it("warns where there is no driver", () => {
    const { stderr, status } = faultscene(["run", "--guard", "--no-probe", "--", "true"], { env: standInEnv() });
    expect([status, stderr]).toEqual([0, expect.stringContaining("--guard needs the probe")]);
  });
});

describeWith({ "c++": tool("c++") }, "PyTorch's tensors", () => {
  const source = join(ROOT, "test/support/pytorch/allocator.cpp");
  const build = (folder: string) =>
    void execFileSync("c++", [
      "-std=c++17",
      "-shared",
      "-fPIC",
      source,
      "-o",
      join(folder, "libc10_cuda.so"),
      join(standInFolder(), "libcuda.so.1"),
    ]);
  const withTorch = (body: string, env: NodeJS.ProcessEnv = {}) =>
    guarded(`import sys; sys.path.append("${join(source, "..")}")\nfrom guarded import *\n${body}`, [], {
      STANDIN_ALLOCATOR: join(builtOnce([readFileSync(source)], build), "libc10_cuda.so"),
      ...env,
    }).shown;

  it("reuse a slot in its own stream only, each against the end", () => {
    const body = `
first = operators.with_temporary(1000)
second = operators.with_temporary(96)
operators.set_stream(8)
show(second - first, is_mapped(second + 96), abs(Tensor(96).address - second) > MIB)`;
    expect(withTorch(body)).toEqual([1008 - 96, false, true]);
  });

  it("grow a spare slot that is too small, and keep its guard", () => {
    const body = `
ends = [operators.with_temporary(size * MIB) + size * MIB for size in (10, 20, 30)]
show(len(set(ends)), [is_mapped(ends[0] - at) for at in (0, 1, 30 * MIB, 31 * MIB)], stats()["reserved_bytes"]["large_pool"]["peak"] / MIB)
operators.empty_cache()
assert not is_mapped(ends[0] - 30 * MIB)`;
    expect(withTorch(body)).toEqual([1, [false, true, true, false], 30]);
  });

  it("wait for a stream that was recorded on them", () => {
    const body = `
def is_reused():
    tensor = Tensor(96)
    operators.record_stream(tensor.handle, 8)
    return tensor.free() == Tensor(96).address
idle = is_reused()
gpu.launch(SPIN)
show(idle, is_reused())
import os; sys.stdout.flush(); os._exit(0)`;
    expect(withTorch(body)).toEqual([true, false]);
  });

  it("are unmapped when the program drops them, once every stream is known to be idle", () => {
    const body = `
gpu.synchronize()
at_once = is_mapped(Tensor(96).free())
gpu.call("cuMemsetD32Async", gpu.out, 0, 1, ctypes.c_void_p(8))
held = Tensor(96).free()
before = is_mapped(held), Tensor(96).address == held
gpu.call("cuStreamSynchronize", ctypes.c_void_p(8))
show(at_once, *before, is_mapped(held))`;
    expect(withTorch(body)).toEqual([false, true, false, false]);
  });

  it("stay with their graph until its pool is released, and leave other pools alone", () => {
    const body = `
operators.begin_pool(1)
gpu.call("cuStreamBeginCapture_v2", ctypes.c_void_p(1), 0)
captured = Tensor(96)
address = captured.free()
gpu.call("cuStreamEndCapture", ctypes.c_void_p(1), None)
operators.end_pool(1)
operators.empty_cache()
kept = is_mapped(address) and Tensor(96).address != address
operators.release_pool(1)
operators.empty_cache()
operators.begin_pool(2)
show(captured.is_guarded, kept, is_mapped(address), Tensor(96).is_guarded)`;
    expect(withTorch(body)).toEqual([true, true, false, false]);
  });

  it("count in the statistics", () => {
    const body = `
before = stats()["allocated_bytes"]["all"]["current"]
Tensor(100), Tensor(3 * MIB).free()
after = stats()["allocated_bytes"]
show(after["all"]["current"] - before, after["large_pool"])`;
    expect(withTorch(body)).toEqual([512, { current: 0, peak: 3 << 20, allocated: 3 << 20, freed: 3 << 20 }]);
  });

  it("give spare slots back before PyTorch's own error, which gets through", () => {
    const body = `
operators.with_temporary(100 * MIB)
fits = Tensor(900 * MIB).is_guarded is False
try: Tensor(2000 * MIB)
except MemoryError: show(fits)`;
    expect(withTorch(body, { STANDIN_MEMORY_MIB: "1000" })).toEqual([true]);
  });
});
