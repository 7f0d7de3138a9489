import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { machine } from "node:os";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { takeInventory } from "../../src/doctor/inventory.js";
import { markerHolds } from "../../src/frameworks/python/requirements.js";
import { tryReadText } from "../../src/host/files.js";
import type { Fact } from "../../src/model/common.js";
import type { ToolOutput } from "../../src/model/doctor.js";
import { readManifest } from "../../src/scene/open.js";
import { faultscene, scratch } from "../support/cli.js";
import { writeTree } from "../support/files.js";
import { describeWith, shared } from "../support/needs.js";
import { examine, type Package, PYTHON, printing } from "./support.js";

function torch(version: string, built: { cuda?: string; hip?: string }, files = {}, requires: string[] = []): Package {
  const literal = (value?: string) => (value ? `'${value}'` : "None");
  const module = `__version__ = '${version}'\ncuda: Optional[str] = ${literal(built.cuda)}\nhip: Optional[str] = ${literal(built.hip)}\n`;
  return { name: "torch", version, requires, files: { "torch/version.py": module, ...files } };
}
const builtFor = (...targets: string[]) => ({
  "torch/include/ATen/cuda/CUDAConfig.h": `#define NVCC_FLAGS_EXTRA "${targets.map((target) => `-gencode;arch=compute_0,code=${target}`).join(";")}"`,
});
const nvidia = (driver: string, cuda: string, capability = "9.0") => ({
  "bin/nvidia-smi": printing(
    `| NVIDIA-SMI ${driver}   Driver Version: ${driver}   CUDA Version: ${cuda} |\nNVIDIA GPU, ${capability}, Default`,
  ),
});
const onBus = (vendor: string, kind: string) => ({
  "sys/bus/pci/devices/0000:01:00.0/vendor": `${vendor}\n`,
  "sys/bus/pci/devices/0000:01:00.0/class": `${kind}\n`,
});
const amd = (...versions: number[]) => ({
  "dev/kfd": "",
  "opt/rocm/.info/version": "6.4.1-83",
  ...Object.fromEntries(
    [0, ...versions].map((version, node) => [
      `sys/class/kfd/kfd/topology/nodes/${node}/properties`,
      `gfx_target_version ${version}\n`,
    ]),
  ),
});
const rocmTorch = torch(
  "2.8.0+rocm6.4",
  { hip: "6.4.4" },
  { "torch/lib/rocblas/library/TensileLibrary_lazy_gfx1030.dat": "" },
);
const ascend = (cann: string, processor = machine()) => ({
  "dev/davinci0": "",
  "usr/local/Ascend/ascend-toolkit/latest/any-linux/ascend_toolkit_install.info": `version=${cann}\narch=${processor}\n`,
});
const SOURCED = { ASCEND_HOME_PATH: "$ROOT/usr/local/Ascend/ascend-toolkit/latest" };
const cpuTorch = torch("2.9.0+cpu", {});

type Case = [
  title: string,
  files: Record<string, string>,
  packages: Package[],
  variables: Record<string, string>,
  problem?: string,
  fix?: string,
];

const CASES: Case[] = [
  ["no accelerator, with a CPU build", {}, [cpuTorch], {}],
  ["no accelerator, with a CUDA build", {}, [torch("2.9.0", { cuda: "12.8" })], {}],
  ["a Huawei server's display chip", onBus("0x19e5", "0x030000"), [], {}],
  [
    "a later minor CUDA than the driver's",
    nvidia("535.1", "12.2"),
    [torch("2.9.0", { cuda: "12.8" }, builtFor("sm_80", "sm_90"))],
    {},
  ],
  [
    "a later GPU of the same family",
    nvidia("580.1", "13.0", "8.9"),
    [torch("2.9.0", { cuda: "12.8" }, builtFor("sm_86"))],
    {},
  ],
  [
    "a later GPU, with PTX",
    nvidia("580.1", "13.0", "12.0"),
    [torch("2.9.0", { cuda: "12.8" }, builtFor("compute_90"))],
    {},
  ],
  [
    "a later GPU",
    nvidia("570.1", "12.8", "12.0"),
    [torch("2.6.0", { cuda: "12.4" }, builtFor("sm_90"))],
    {},
    "error no-code-for-gpu",
    "whl/cu128",
  ],
  [
    "an earlier GPU",
    nvidia("580.1", "13.0", "6.1"),
    [torch("2.9.0", { cuda: "13.0" }, builtFor("sm_75"))],
    {},
    "error no-code-for-gpu",
    "whl/cu126",
  ],
  [
    "an old driver",
    nvidia("535.1", "12.2"),
    [torch("2.9.0", { cuda: "13.0" })],
    {},
    "error driver-too-old",
    "driver 580 or later",
  ],
  [
    "an old driver, with NVIDIA's compatibility package",
    { ...nvidia("535.1", "12.2"), "compat/libcuda.so.1": "" },
    [torch("2.9.0", { cuda: "13.0" })],
    { LD_LIBRARY_PATH: "$ROOT/compat" },
  ],
  [
    "an old driver for CuPy",
    nvidia("535.1", "12.2"),
    [{ name: "cupy-cuda13x", version: "13.6.0" }],
    {},
    "error driver-too-old",
    "install cupy-cuda12x",
  ],
  ["a CPU build on NVIDIA", nvidia("580.1", "13.0"), [cpuTorch], {}, "error cpu-only-build", "whl/cu130"],
  ["a ROCm build on NVIDIA", nvidia("580.1", "13.0"), [rocmTorch], {}, "error wrong-vendor-build", "whl/cu130"],
  [
    "JAX without its plugin",
    nvidia("570.1", "12.8"),
    [{ name: "jaxlib", version: "0.6.0" }],
    {},
    "warning cpu-only-build",
    "'jax[cuda12]'",
  ],
  [
    "another nvcc than PyTorch's",
    { ...nvidia("580.1", "13.0"), "bin/nvcc": printing("Cuda compilation tools, release 11.8, V11.8.89") },
    [torch("2.9.0", { cuda: "12.8" })],
    {},
    "warning toolkit-mismatch",
    "cuda-toolkit-12-8",
  ],
  [
    "an upgraded driver",
    { "bin/nvidia-smi": printing("Failed to initialize NVML: Driver/library version mismatch", 18) },
    [],
    {},
    "error driver-library-mismatch",
    "reboot",
  ],
  ["an NVIDIA GPU with no driver", onBus("0x10de", "0x030200"), [], {}, "error driver-not-working", "modprobe nvidia"],
  [
    "hidden GPUs",
    nvidia("580.1", "13.0"),
    [],
    { CUDA_VISIBLE_DEVICES: "" },
    "warning devices-hidden",
    "unset CUDA_VISIBLE_DEVICES",
  ],
  ["a suitable ROCm build", amd(100300), [rocmTorch], {}],
  [
    "a sibling of a supported AMD GPU",
    amd(100301),
    [rocmTorch],
    {},
    "error no-code-for-gpu",
    "HSA_OVERRIDE_GFX_VERSION=10.3.0",
  ],
  ["that sibling, overridden", amd(100301), [rocmTorch], { HSA_OVERRIDE_GFX_VERSION: "10.3.0" }],
  [
    "an override across generations",
    amd(110000),
    [rocmTorch],
    { HSA_OVERRIDE_GFX_VERSION: "10.3.0" },
    "warning gfx-override",
    "unset",
  ],
  [
    "an integrated GPU beside a supported one",
    amd(110003, 100300),
    [rocmTorch],
    {},
    "warning no-code-for-gpu",
    "HIP_VISIBLE_DEVICES=1",
  ],
  [
    "a CUDA build on AMD",
    amd(90010),
    [torch("2.9.0", { cuda: "12.8" })],
    {},
    "error wrong-vendor-build",
    "whl/rocm6.4",
  ],
  [
    "an AMD GPU with no driver",
    onBus("0x1002", "0x038000"),
    [rocmTorch],
    {},
    "error driver-not-working",
    "modprobe amdgpu",
  ],
  ["SCALE for another GPU", amd(90010), [], { SCALE_ENV: "gfx1100" }, "error scale-target", "scaleenv gfx90a"],
  [
    "ROCm cores set up and off",
    amd(90010),
    [],
    { HSA_COREDUMP_PATTERN: "c", HSA_DISABLE_COREDUMP_ON_EXCEPTION: "1" },
    "warning dump-settings",
    "unset HSA_DISABLE",
  ],
  ["a tested Ascend set", ascend("8.5.0"), [cpuTorch, { name: "torch-npu", version: "2.9.0" }], SOURCED],
  ["CANN not sourced", ascend("8.5.0"), [], {}, "error cann-not-sourced", "ascend-toolkit/set_env.sh"],
  [
    "CANN for another processor",
    ascend("8.5.0", "riscv64"),
    [],
    SOURCED,
    "error wrong-processor",
    `linux-${machine()}.run`,
  ],
  ["no torch-npu", ascend("8.5.0"), [cpuTorch], SOURCED, "error torch-npu-missing", "'torch-npu==2.9.0.*'"],
  [
    "torch-npu for another PyTorch",
    ascend("8.5.0"),
    [cpuTorch, { name: "torch-npu", version: "2.8.0.post2" }],
    SOURCED,
    "error version-mismatch",
  ],
  [
    "torch-npu for another CANN",
    ascend("9.0.0"),
    [cpuTorch, { name: "torch-npu", version: "2.9.0" }],
    SOURCED,
    "warning cann-version-mismatch",
    "torch-npu==2.9.0.post2",
  ],
  [
    "two Ascend dump switches",
    ascend("8.5.0"),
    [],
    { ...SOURCED, ASCEND_DUMP_SCENE: "aic_err_brief_dump", NPU_COLLECT_PATH: "/x" },
    "warning dump-settings",
    "unset NPU_COLLECT_PATH",
  ],
  [
    "another Triton than PyTorch's",
    {},
    [
      torch("2.6.0", { cuda: "12.4" }, {}, ['triton (==3.2.0) ; platform_system == "Linux"']),
      { name: "triton", version: "3.3.0" },
    ],
    {},
    "error version-mismatch",
    "install triton==3.2.0",
  ],
  [
    "a local build of the right release",
    {},
    [cpuTorch, { name: "torchvision", version: "0.24.0", requires: ["torch==2.9.0"] }],
    {},
  ],
  [
    "a wheel for another processor",
    {},
    [
      {
        name: "triton",
        version: "3.3.0",
        files: { "triton-3.3.0.dist-info/WHEEL": "Tag: cp311-cp311-linux_ppc64le\n" },
      },
    ],
    {},
    "error wrong-processor",
  ],
];

describeWith({ python3: PYTHON }, "made-up machines", () => {
  test.each(CASES.map((each) => ({ title: each[0], each })))(
    "$title",
    async ({ each: [, files, packages, variables, problem, fix = ""] }) => {
      const { found, fixes } = await examine(files, packages, variables);
      expect(found).toEqual(problem ? [problem] : []);
      expect(fixes).toContain(fix);
    },
  );

  test("what run can capture, and what prevents more", async () => {
    const capture = async (...setup: Parameters<typeof examine>) => (await examine(...setup)).capture;
    expect(await capture({})).toEqual([{ vendor: "none", limits: ["No accelerator was found."] }]);
    const gpu = { ...nvidia("580.1", "13.0"), "lib/libcuda.so.1": "" };
    const driver = { LD_LIBRARY_PATH: "$ROOT/lib" };
    expect(await capture(gpu, [], driver)).toEqual([{ vendor: "nvidia", level: "detail", limits: [] }]);
    expect(await capture(gpu, [], { ...driver, CUDA_INJECTION64_PATH: "x.so" })).toMatchObject([
      { level: undefined, limits: [expect.stringContaining("turns cores off")] },
    ]);
    expect(await capture({ ...gpu, ...nvidia("535.1", "12.2") }, [], driver)).toMatchObject([
      { level: "brief", limits: [expect.stringMatching(/^Driver 535 is older than 550.*arguments, buffers/)] },
    ]);
    expect(await capture(ascend("8.5.0"))).toMatchObject([{ vendor: "ascend", level: "norm" }]);
    expect(await capture(amd(90010))).toMatchObject([
      { level: "brief", limits: expect.arrayContaining([expect.stringContaining("rocm-debug-agent")]) },
    ]);
    expect(await capture({ ...amd(90010), "opt/rocm/lib/librocm-debug-agent.so.2": "" })).toMatchObject([
      { level: "detail" },
    ]);
  });

  test("a scene carries the same inventory", () => {
    const root = writeTree(scratch(), nvidia("580.1", "13.0"));
    const options = { cwd: root, env: { ...process.env, PATH: `${join(root, "bin")}:${process.env.PATH}` } };
    const { facts, tools } = JSON.parse(faultscene(["doctor", "--json", "--timeout", "60"], options).stdout);
    const fail = "echo 'RuntimeError: CUDA error: an illegal memory access was encountered'; exit 1";
    faultscene(["run", "--out", "scenes", "--", "sh", "-c", fail], options);
    const scene = join(root, "scenes", readdirSync(join(root, "scenes"))[0]!);
    for (const label of ["system", "NVIDIA GPUs", "NVIDIA driver"])
      expect(readManifest(scene).environment).toContainEqual(facts.find((fact: Fact) => fact.label === label));
    expect(tryReadText(scene, "inventory/nvidia-smi.txt")).toBe(
      tools.find((tool: ToolOutput) => tool.name === "nvidia-smi").output,
    );
  });

  test("garbage from every tool is no crash", async () => {
    await fc.assert(
      fc.asyncProperty(fc.string({ unit: "grapheme" }), async (text) => {
        const files = Object.fromEntries(
          ["nvidia-smi", "rocminfo", "npu-smi"].map((name) => [`bin/${name}`, printing(text)]),
        );
        expect((await examine(files, [{ name: "torch", version: "1!x", requires: [text] }])).tools).toHaveLength(4);
      }),
      { numRuns: 10 },
    );
  });
});

describeWith({ python3: PYTHON, data: shared("data") }, "real tools' output", ({ data }) => {
  test.each([
    ["nvidia-smi", "nvidia/nvidia-smi.txt", "NVIDIA GPUs", "NVIDIA H100 80GB HBM3"],
    ["nvidia-smi", "nvidia/nvidia-smi.txt", "NVIDIA driver", "580.178.04, for CUDA up to 13.0"],
    ["rocminfo", "amd/rocminfo-mi300x.txt", "AMD GPUs", "AMD Instinct MI300X (gfx941)"],
    ["redscaleinfo", "amd/scaleinfo-w6800.txt", "AMD GPUs", "AMD Radeon Pro W6800 (gfx1030)"],
    ["npu-smi", "ascend/npu-smi/910a-v24.1-warning.txt", "Ascend driver", "24.1.RC2"],
  ])("%s: %s", async (program, file, label, value) => {
    expect((await examine({ [`bin/${program}`]: printing(readFileSync(join(data, file), "utf8")) })).fact(label)).toBe(
      value,
    );
  });
});

describe("tools", () => {
  test("one that hangs, even with a child on its pipe, is given up and ended", async () => {
    const root = writeTree(scratch(), {
      "bin/rocminfo": "#!/bin/sh\ntrap '' TERM\necho started\n/bin/sleep 1000 &\necho $! > $0.child\nwait\n",
      "bin/lspci": printing("00:01.0 Ethernet controller: Intel\n00:02.0 3D controller: NVIDIA"),
    });
    const { tools } = await takeInventory({ root, env: { PATH: join(root, "bin") }, timeoutMs: 3000 });
    expect(tools).toEqual([
      { name: "lspci", command: ["lspci", "-nn"], status: "ok", output: "00:02.0 3D controller: NVIDIA\n" },
      { name: "rocminfo", command: ["rocminfo"], status: "timeout", output: "started\n" },
    ]);
    const child = readFileSync(join(root, "bin/rocminfo.child"), "utf8").trim();
    await expect.poll(() => tryReadText(`/proc/${child}/cmdline`) ?? "", { timeout: 30_000 }).toBe("");

    const done = faultscene(["doctor", "--json"], {
      env: { ...process.env, PATH: `${join(root, "bin")}:${process.env.PATH}` },
    });
    expect(JSON.parse(done.stdout).problems).toContainEqual(
      expect.objectContaining({ id: "tool-timeout", severity: "warning" }),
    );
  });

  test("a virtual environment whose Python is gone is told from a wrong path", () => {
    const folder = scratch();
    writeFileSync(join(folder, "pyvenv.cfg"), "home = /gone\n");
    expect(faultscene(["doctor", "--python", folder]).stderr).toContain("make the virtual environment again");
  });

  test.each(["/nowhere/python", "/bin/true", "/dev/null", "/dev"])("--python %s is refused", (path) => {
    expect(faultscene(["doctor", "--python", path])).toMatchObject({
      status: 2,
      stderr: expect.stringContaining(path),
    });
  });
});

test.each([
  ['platform_system == "Linux" and platform_machine == "x86_64"', false],
  ["(platform_machine == 'x86_64' or platform_machine == 'aarch64') and sys_platform != 'win32'", true],
  ['python_version < "3.9" or extra == "all"', false],
  ['python_version >= "3.9"', true],
  ['platform_machine in "arm64 aarch64"', true],
])("the marker %s is %s on Arm Linux", (marker, holds) => {
  const python = { executable: "", version: "3.11.2", processor: "aarch64", platform: "linux", distributions: [] };
  expect(markerHolds(python, marker)).toBe(holds);
});
