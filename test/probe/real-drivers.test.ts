/** NVIDIA's own libcuda loads with no GPU, which is enough to read its variables and to hand out its functions. */
import { execFileSync, spawnSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { coreVariables } from "../../src/vendors/nvidia/capture/core-variables.js";
import { driverBranch, LEAST_DRIVER } from "../../src/vendors/nvidia/capture/driver-version.js";
import { faultscene, ROOT, scratch } from "../support/cli.js";
import { describeWith, TOOLS, tool } from "../support/needs.js";

const HEALTHY = `
import ctypes, os
cuda = ctypes.CDLL("libcuda.so.1")
# For root the driver would make /dev/nvidiactl, and leave it there.
if os.geteuid() == 0: os.seteuid(65534)
out, found = ctypes.c_uint64(), ctypes.c_int()
print("version", cuda.cuDriverGetVersion(ctypes.byref(out)), out.value)
version = out.value
print("init", cuda.cuInit(0), cuda.cuDeviceGetCount(ctypes.byref(out)))
print("calls", cuda.cuMemAlloc_v2(ctypes.byref(out), 8), cuda.cuCtxSynchronize(), cuda.cuStreamQuery(None), cuda.cuModuleUnload(None))
print("launch", cuda.cuLaunchKernel(None, 1, 1, 1, 1, 1, 1, 0, None, None, None))
for name in ("cuLaunchKernel", "cuCtxSynchronize", "cuCtxSynchronize_v2", "cuStreamBeginCaptureToGraph", "cuFuncGetName", "cuNothing"):
    result = cuda.cuGetProcAddress_v2(name.encode(), ctypes.byref(out), version, ctypes.c_uint64(0), ctypes.byref(found))
    print(name, hasattr(cuda, name), result, found.value, bool(out.value))
`;

/** What the probe may find missing, and the branch from which it may not. */
const ADDED_IN: Record<string, number> = {
  cuFuncGetName: LEAST_DRIVER,
  cuKernelGetName: LEAST_DRIVER,
  cuFuncGetParamInfo: LEAST_DRIVER,
  cuKernelGetParamInfo: LEAST_DRIVER,
  cuKernelGetLibrary: 555,
};

for (const branch of [535, 550, 595]) {
  const folder = join(TOOLS, "drivers", String(branch));
  const library = join(folder, "libcuda.so.1");
  const needs = {
    [`driver ${branch}`]: existsSync(library) ? library : undefined,
    nm: tool("nm"),
    python3: tool("python3"),
  };
  const env = { ...process.env, LD_LIBRARY_PATH: folder };

  describeWith(needs, `NVIDIA's driver ${branch}`, () => {
    test.each([
      ["--on-fault", "raise"],
      ["--on-fault", "abort"],
      ["--on-fault", "abort", "--level", "detail", "--hang", "60"],
    ])("a healthy process is the same under run %s %s", (...flags) => {
      const alone = spawnSync("python3", ["-c", HEALTHY], { env, encoding: "utf8" });
      expect(alone).toMatchObject({ status: 0, stdout: expect.stringContaining("cuLaunchKernel True"), stderr: "" });
      const program = `${HEALTHY}assert "libfaultscene-cuda" in open("/proc/self/maps").read()`;
      const watched = faultscene(["run", ...flags, "--", "python3", "-c", program], { env, cwd: scratch() });
      expect(watched).toMatchObject({ status: 0, stdout: alone.stdout, stderr: "" });
    });

    test("exports the functions that the probe calls", () => {
      const declared = readFileSync(join(ROOT, "probe/cuda/driver.h"), "utf8").match(/(?<=\bF\()cu\w+/g)!;
      const exported = new Set(
        execFileSync("nm", ["-D", "--defined-only", library], { encoding: "utf8" }).match(/\bcu\w+/g),
      );
      expect(declared.filter((name) => !exported.has(name))).toEqual(
        declared.filter((name) => ADDED_IN[name]! > branch),
      );
    });

    test("knows each of the core's variables and flags, and one of them leaves out global memory", () => {
      expect(driverBranch(env)).toBe(branch);
      const variables = coreVariables("norm", "core", env, true);
      const words = [...Object.keys(variables), ...(variables.CUDA_COREDUMP_GENERATION_FLAGS?.split(",") ?? [])];
      const bytes = readFileSync(library);
      expect(words.filter((word) => !bytes.includes(`${word}\0`))).toEqual([]);
      expect(words.join()).toMatch(/skip_global_memory|LIGHTWEIGHT/);
      expect(words.includes("skip_constbank_memory")).toBe(bytes.includes("skip_constbank_memory\0"));
    });
  });
}
