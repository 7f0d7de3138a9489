import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { explainJson, faultscene } from "../../../support/cli.js";
import { describeWith, shared } from "../../../support/needs.js";
import { findingsOf } from "../support.js";

const fault = (address: string, reason: string) =>
  `Memory access fault by GPU node-4 (Agent handle: 0x152e220) on address ${address}. Reason: ${reason}.`;
const queue = (status: string) =>
  `:0:rocdevice.cpp :3020: 5875 us: Callback: Queue 0x7f45 aborting with error : HSA_STATUS_ERROR_${status}: Some text. code: 0x1`;
const driver = (device: string, ...texts: string[]) =>
  texts.map((text) => `[ 12.000001] amdgpu 0000:${device}:00.0: amdgpu: ${text}`);
const PAGE_FAULT = "[gfxhub] page fault (src_id:0 ring:24 vmid:8 pasid:32770)";

describe("one line", () => {
  test.each([
    [fault("0x7f12a000", "Write access to a read-only page"), { category: "memory-fault", access: { kind: "write" } }],
    [`42%|###| ${fault("(nil)", "Unknown")}`, { category: "memory-fault", cause: { kind: "null-pointer" } }],
    [fault("0x7f12a000", "DRAM ECC failure"), { category: "hardware" }],
    [fault("0x7f12a000", "Generic hang recovery"), { category: "hang" }],
    ["HW Exception by GPU node-1 (Agent handle: 0x5) reason :GPU Hang", { category: "hang" }],
    ["HW Exception by GPU node-1 (Agent handle: 0x5) reason :ECC", { category: "hardware" }],
    [
      "OFFLOAD ERROR: memory access fault by GPU 4 (agent 0x5) at virtual address 0x7000. Reasons: Write access to a read-only page",
      { category: "memory-fault", access: { kind: "write" } },
    ],
    [queue("MEMORY_APERTURE_VIOLATION"), { category: "memory-fault" }],
    [queue("EXCEPTION"), { category: "trap" }],
    [queue("ILLEGAL_INSTRUCTION"), { category: "illegal-instruction" }],
    [queue("INVALID_ALLOCATION"), { category: "launch-config" }],
    [queue("OUT_OF_RESOURCES"), { category: "out-of-memory" }],
    [":0:rocdevice.cpp :2180: 1 us: Device::callbackQueue aborting with status: 0x29", { category: "memory-fault" }],
    ["RuntimeError: HIP error: an illegal memory access was encountered", { category: "memory-fault" }],
    ["torch.OutOfMemoryError: HIP out of memory. Tried to allocate 2.00 GiB.", { category: "out-of-memory" }],
    ["RuntimeError: HIP error: invalid configuration argument", { category: "launch-config" }],
    ['"hipErrorNoBinaryForGpu: Unable to find code object for all current devices!"', { category: "install" }],
    [
      "MIOpen Error: /MIOpen/src/hipoc/hipoc_program.cpp:286: Code object build failed. Source: Im2Col.cl",
      { category: "compile-error" },
    ],
    [
      "RuntimeError: CUDA error: HIPBLAS_STATUS_ALLOC_FAILED when calling `hipblasCreate(handle)`",
      { category: "out-of-memory" },
    ],
    ["RuntimeError: No HIP GPUs are available", { category: "install" }],
    [
      "rocBLAS error: Cannot read /opt/rocm/lib/rocblas/library/TensileLibrary.dat: Illegal seek for GPU arch : gfx1103",
      { category: "install", summary: expect.stringContaining("gfx1103") },
    ],
    [
      "ImportError: libamdhip64.so.6: cannot open shared object file: No such file or directory",
      { category: "install" },
    ],
    [
      "./app: error while loading shared libraries: libredscale.so: cannot open shared object file",
      { category: "install" },
    ],
    ['  what():  cudaMalloc: No usable CUDA devices found., CUDA error: "no device"', { category: "install" }],
    [driver("03", "ring comp_1.0.1 timeout, signaled seq=45, emitted seq=47")[0]!, { category: "hang" }],
    [driver("03", "2 uncorrectable hardware errors detected in umc block")[0]!, { category: "hardware" }],
    ["main.cpp:3:1: error: use of undeclared identifier 'hipblasGemmEx_v2'", { category: "missing-api" }],
  ])("%s", async (line, expected) => {
    expect(await findingsOf(line)).toMatchObject([{ vendor: "amd", ...expected }]);
  });

  test.each([
    driver("03", "0 uncorrectable hardware errors detected in umc block")[0]!,
    "hsa_amd_memory_lock returned HSA_STATUS_ERROR_INVALID_ARGUMENT, retrying",
    '    if "HIP out of memory" in str(error):',
    "wave_1: pc=0x7fd4 (stopped, reason: BREAKPOINT)",
  ])("is no fault: %s", async (line) => {
    expect(await findingsOf(line)).toEqual([]);
  });

  test("an inexact address is not given as the page", async () => {
    const [finding] = await findingsOf(fault("(nil)(may not be exact address)", "Unknown"));
    expect([finding!.cause, finding!.facts!.map(({ label }) => label)]).toEqual([undefined, ["reason"]]);
  });
});

describe("several lines", () => {
  test("an assert is the cause of the trap after it", async () => {
    const assertion = "/src/Loss.hip:240: void nll<float>(float *, long): Device-side assertion `t < n' failed.";
    expect(await findingsOf(assertion, assertion, queue("EXCEPTION"))).toMatchObject([
      {
        category: "device-assert",
        kernel: { name: "nll<float>" },
        stack: [{ line: 240 }],
        consequences: [{ category: "trap" }],
      },
    ]);
  });

  test("the dispatch before a queue error names the kernel, with its grid in blocks", async () => {
    const findings = await findingsOf(
      "Kernel Name: _Z5scalePfi",
      "\tgrid=[1024, 2, 1], workgroup=[256, 1, 1]",
      queue("EXCEPTION"),
    );
    expect(findings).toMatchObject([{ kernel: { name: "scale", grid: [4, 2, 1], blockDim: [256, 1, 1] } }]);
  });

  test("a page fault takes only its own GPU's lines, and comes before the hang that it led to", async () => {
    const [finding, ...rest] = await findingsOf(
      ...driver("03", PAGE_FAULT),
      ...driver("83", " Process other pid 7 thread other pid 7", "\t RW: 0x0"),
      ...driver(
        "03",
        " in process my app pid 99 thread my app pid 99)",
        "  in page starting at address 0x00007f0000001000 from client 10",
      ),
      ...driver(
        "03",
        "GCVM_L2_PROTECTION_FAULT_STATUS:0x00841051",
        "\t Faulty UTCL2 client ID: TCP (0x8)",
        "\t RW: 0x1",
      ),
      ...driver("03", PAGE_FAULT, "MES failed to respond to msg=REMOVE_QUEUE", "GPU reset begin!"),
    );
    expect(rest).toEqual([]);
    expect(finding).toMatchObject({
      summary: "a kernel wrote to an invalid address, in `my app`",
      process: { pid: 99, deviceId: "0000:03:00.0" },
      consequences: [{ category: "hang" }, { category: "hang" }],
    });
  });

  test("a page fault after a reset is not the first cause", async () => {
    const lines = driver("03", "ring gfx_0.0.0 timeout, signaled seq=1, emitted seq=2", "GPU reset begin!", PAGE_FAULT);
    expect((await findingsOf(...lines)).map(({ category }) => category)).toEqual(["hang"]);
  });

  test("a port that says CUDA is AMD's by the call that failed", async () => {
    const findings = await findingsOf(
      "CUDA error: out of memory",
      "  current device: 0, in function alloc at ggml-cuda.cu:233",
      "  hipMalloc(&ptr, size)",
    );
    expect(findings).toMatchObject([{ vendor: "amd", category: "out-of-memory" }]);
  });

  test("a port that says CUDA is AMD's by its list of devices", async () => {
    const findings = await findingsOf(
      "ggml_init_cublas: found 1 ROCm devices:",
      "CUDA error 98 at ggml-cuda.cu:6246: invalid device function",
    );
    expect(findings).toMatchObject([{ vendor: "amd", category: "install" }]);
  });
});

describe("broken Python installs", () => {
  test("a function that is subscripted is a broken Triton only as a kernel of vLLM's", async () => {
    const raised = (file: string, source: string) =>
      findingsOf(
        `  File "${file}", line 3, in forward`,
        `    ${source}`,
        "TypeError: 'function' object is not subscriptable",
      );
    expect(await raised("/v/vllm_ascend/ops/norm.py", "_norm_kernel[grid](")).toMatchObject([{ category: "install" }]);
    expect(await raised("/v/vllm/config.py", "return options[name]")).toEqual([]);
  });

  test.each([
    [
      "ImportError: cannot import name 'triton_key' from 'triton.compiler.compiler' (/v/triton/compiler/compiler.py)",
      "none",
    ],
    ["AttributeError: module 'triton' has no attribute 'language'", "none"],
    [
      "torch._inductor.exc.InductorError: AttributeError: type object 'CompiledKernel' has no attribute 'launch_enter_hook'",
      "none",
    ],
    ["ModuleNotFoundError: No module named 'triton.ops'", "none"],
    ["RuntimeError: 0 active drivers ([]). There should only be one.", "none"],
    ["RuntimeError: Failed to find C compiler. Please specify via CC environment variable.", "none"],
    ["/tmp/tmp4v/cuda_utils.c:5:10: fatal error: Python.h: No such file or directory", "none"],
    ["AssertionError: libcuda.so cannot found!", "nvidia"],
    ["OSError: Couldn't find executable bishengir-compile or TRITON_NPU_COMPILER_PATH.", "ascend"],
    [
      "ImportError: /v/flash_attn_2_cuda.cpython-310-x86_64-linux-gnu.so: undefined symbol: _ZN3c104cuda9SetDeviceEi",
      "none",
    ],
    [
      "ModuleNotFoundError: No module named 'triton._C.libtriton.ascend'; 'triton._C.libtriton' is not a package",
      "ascend",
    ],
  ])("%s", async (line, vendor) => {
    expect(await findingsOf(line)).toMatchObject([{ category: "install", vendor }]);
  });

  test("an import that the program tolerated is no finding", async () => {
    const lines = [
      "A matching Triton is not available, some optimizations will not be enabled",
      "Traceback (most recent call last):",
      '  File "x.py", line 1, in f',
      "ModuleNotFoundError: No module named 'triton'",
    ];
    expect(
      await findingsOf(
        ...lines,
        "ERROR Failed to import Triton kernels. Error: No module named 'triton.language.target_info'",
      ),
    ).toEqual([]);
  });

  test("Python's headers are Triton's matter only in Triton's build", async () => {
    expect(await findingsOf("psutil/common.c:9:10: fatal error: Python.h: No such file or directory")).toEqual([]);
  });
});

describeWith({ cases: shared("cases") }, "public reports", ({ cases }) => {
  const names = readdirSync(cases).filter((name) =>
    /^amd-(?!scale-inline)|^compiler-undefined|^triton-inductor/.test(name),
  );
  test.each(names)("%s", (name) => {
    const { category, vendor, facts } = JSON.parse(readFileSync(join(cases, name, "expected.json"), "utf8"));
    const log = join(cases, name, "input.log");
    expect(explainJson(log).findings).toMatchObject([{ category, vendor }]);
    const shown = faultscene(["explain", log]).stdout;
    for (const fact of facts) expect(shown).toContain(fact);
  });
});
