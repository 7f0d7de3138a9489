import { describe, expect, it } from "vitest";
import { assertLine, findingsIn, xidLine } from "./support.js";

describe("one message", () => {
  it.each([
    ["memory-fault", "nvidia", "cupy_backends.cuda.api.runtime.CUDARuntimeError: cudaErrorIllegalAddress: x"],
    ["memory-fault", "nvidia", "XlaRuntimeError: INTERNAL: could not synchronize: CUDA_ERROR_ILLEGAL_ADDRESS"],
    [
      "memory-fault",
      "nvidia",
      "call to cuStreamSynchronize returned error 700: Illegal address during kernel execution",
    ],
    ["misaligned-address", "nvidia", "GPUassert: misaligned address main.cu 40"],
    ["illegal-instruction", "nvidia", "RuntimeError: Triton Error [CUDA]: an illegal instruction was encountered"],
    ["hang", "nvidia", "CUDA error: the launch timed out and was terminated"],
    ["hardware", "nvidia", "RuntimeError: CUDA error: uncorrectable ECC error encountered"],
    ["launch-config", "nvidia", "RuntimeError: CUDA error: invalid configuration argument"],
    ["out-of-memory", "nvidia", "allocating 512.00 MiB on device 0: cudaMalloc failed: out of memory"],
    ["out-of-memory", "none", "ValueError: No available memory for the cache blocks. Try increasing it."],
    ["install", "nvidia", "ImportError: libcudart.so.12: cannot open shared object file: No such file or directory"],
    ["install", "nvidia", "Failed to initialize NVML: Driver/library version mismatch"],
    ["install", "nvidia", "Call to cuInit results in CUDA_ERROR_UNKNOWN"],
    ["install", "none", "norm failed with error code no kernel image is available for execution on the device"],
    [
      "communication",
      "none",
      "n1:4:5 [0] misc/shmutils.cc:72 NCCL WARN Error: failed to extend /dev/shm/nccl-x to 9 bytes",
    ],
    ["communication", "none", "n1:4:5 [0] NCCL WARN NET/IB : Got async event : port error"],
    ["communication", "none", "torch.distributed.DistStoreError: Timed out after 601 seconds waiting for clients. 1/2"],
    ["hang", "none", "TimeoutError: RPC call to execute_model timed out."],
    ["misaligned-address", "nvidia", xidLine(13, "Graphics SM Warp Exception on (GPC 0, TPC 0): Misaligned Address")],
    ["illegal-instruction", "nvidia", xidLine(13, "Graphics SM Warp Exception on (GPC 0, TPC 0): Misaligned PC")],
    ["hardware", "nvidia", xidLine(45, "Ch 00000001 caused by previous Xid 149")],
    ["out-of-memory", "nvidia", "Accelerator Fatal Error: call to cuMemAlloc returned error 2: Out of memory"],
    ["out-of-memory", "nvidia", "[E] 2: [buffer.cpp::resize::140] Error Code 2: OutOfMemory (no further information)"],
    ["launch-config", "nvidia", "CUDA Failure: 1"],
    ["launch-config", "nvidia", "RuntimeError: CUDA error: capturing stream has unjoined work"],
    ["memory-fault", "nvidia", "Cuda driver error 700 in call at file 'timer.h' in line 76."],
    ["device-assert", "nvidia", "cuda runtime error (59) at a.cu:3"],
    ["device-assert", "nvidia", "Assertion failed: /src/route.cu:12, condition: tokens > 0"],
    ["unknown", "nvidia", "RuntimeError: CUDA error: unknown error"],
    ["unknown", "nvidia", "a.cu:9: Check failed: got == cudaSuccess || got == cudaErrorInvalidValue"],
    ["unknown", "ascend", "RuntimeError: copy: NPU error, error code is 507899"],
    ["install", "ascend", "RuntimeError: aclrtSetDevice: NPU error, error code is 507899"],
    ["communication", "none", "UnknownError: ncclAllGather failed: unhandled system error"],
    ["memory-fault", "nvidia", "cuda launch failed with error 700"],
    ["hardware", "nvidia", "XidCriticalError: Xid=79 on Device=GPU-12ab; marking device as unhealthy."],
    ["install", "nvidia", "E0611 08:35:28.41 7 dnn.cc:535] Could not create cudnn handle: CUDNN_STATUS_INTERNAL_ERROR"],
    ["install", "nvidia", "Unexpected error from cudaGetDeviceCount(). Error 101: invalid device ordinal"],
    ["install", "nvidia", "RuntimeError: Library cublas64_12.dll is not found or cannot be loaded"],
    ["install", "nvidia", "OSError: CUDA_HOME environment variable is not set."],
    ["install", "nvidia", '========= Program hit cudaErrorNoKernelImageForDevice (error 209) due to "x" on a call'],
    ["communication", "none", "n1:4:5 [0] nvls.cc:158 NCCL WARN Cuda failure 1 'invalid argument'"],
    ["install", "nvidia", "error: [Errno 2] No such file or directory: '/usr/local/cuda/bin/nvcc'"],
    ["launch-config", "nvidia", "Failed to launch the CUTLASS kernel. Last CUDA error is: no error"],
    ["memory-fault", "nvidia", "CUDA error: the function failed to launch on the GPU"],
    ["install", "nvidia", "CUBLAS failure 8: the function requires an architectural feature absent from the device"],
    ["out-of-memory", "nvidia", "an instance of 'thrust::system::system_error'\n  what():  sort failed: out of memory"],
    ["hang", "none", "INFO 12-25 06:00:00 [shm.py:4] No available shared memory broadcast block found in 60 seconds."],
    ["launch-config", "nvidia", "cuBLAS error 15 at /src/ggml-cuda.cu:8448"],
    ["launch-config", "nvidia", "RuntimeError: CUDA error: resource already mapped"],
    ["launch-config", "amd", "RuntimeError: Triton Error [HIP]:  Code: 1, Messsage: invalid argument"],
    ["launch-config", "amd", "ROCm error: CUBLAS_STATUS_NOT_SUPPORTED"],
    ["launch-config", "amd", "gemm.cpp:126: rocBLAS call failed with status 4"],
    ["install", "amd", "RuntimeError: miopenStatusInternalError"],
    ["install", "amd", "rocm-debug-agent: error: unable to enable GPU debugging due to a restriction error"],
    ["launch-config", "none", "ValueError: Pointer argument (at 0) cannot be accessed from Triton (cpu tensor?)"],
    ["install", "none", "AttributeError: '_OpNamespace' '_C' object has no attribute 'rms_norm'"],
    ["out-of-memory", "none", "vk::Device::allocateMemory: ErrorOutOfDeviceMemory"],
    ["install", "amd", "rocBLAS error: Could not initialize Tensile host:\nUnknown exception thrown"],
    ["communication", "ascend", "F0101 group.cpp:9] Check failed: result == HCCL_SUCCESS (4 vs. 0)"],
    ["install", "ascend", "RuntimeError: Ascend kernel runtime initialization failed, device id: 3."],
    ["install", "ascend", "add.cpp:2:10: fatal error: acl/acl.h: No such file or directory"],
    ["missing-api", "ascend", "Can not find any available kernel info for: Erfinv. Not supported on Ascend."],
    ["trap", "ascend", "[ascend_kernel_runtime.cc:7] Task fail infos task_id: 4, retcode: 507011"],
    ["launch-config", "ascend", "CANN error: The argument is invalid.Reason: no device 9"],
    ["install", "nvidia", "[TRT] [E] CUDA initialization failure with error: 999"],
    ["install", "nvidia", 'LoadLibrary failed with error 126 when trying to load "onnxruntime_providers_cuda.dll"'],
    ["install", "none", "ImportError: DLL load failed while importing scan_cuda: no such procedure"],
    ["install", "none", "ImportError: FlashAttention2 has been toggled on, but it cannot be used here"],
    ["hang", "none", "RuntimeError: DeepEP error: timeout (dispatch CPU)"],
    [
      "hang",
      "none",
      "DeepEP combine forwarder (RDMA check) timeout, channel: 1\nCUDA error: unspecified launch failure",
    ],
    [
      "memory-fault",
      "nvidia",
      "DeepEP timeout check failed: rank = 1\nCUDA error: an illegal memory access was encountered",
    ],
    ["communication", "nvidia", "NVSHMEM API called before NVSHMEM initialization has completed"],
    ["install", "nvidia", "XlaRuntimeError: INTERNAL: RET_CHECK failure (gpu_compiler.cc:9) dnn != nullptr"],
    ["install", "nvidia", "RuntimeError: cuFFT error: CUFFT_INTERNAL_ERROR"],
    ["hardware", "nvidia", xidLine(119, "Timeout waiting for RPC from GSP0!")],
  ])("is %s on %s: %s", async (category, vendor, line) => {
    expect(await findingsIn(line)).toMatchObject([{ category, vendor }]);
  });

  it.each([
    "OSError: [Errno 22] invalid argument",
    "git: fatal: out of memory",
    "r8169 0000:02:00.0 eth0: RTL8168h, XID 541, IRQ 130",
    "    except torch.cuda.OutOfMemoryError:  # CUDA out of memory",
    "ConnectionResetError: [Errno 104] Connection reset by peer",
    xidLine(45, "Ch 00000001"),
    "INFO 12-25 06:00:00 [runner.py:9] CUDA graphs need memory. A server that runs out of memory can do without.",
    "Tip: if you get CUDA out of memory errors, lower --batch-size",
    "tests/test_oom.py::test_message[CUDA out of memory] PASSED",
    "a.cu:12: warning: enumeration value 'cudaErrorIllegalAddress' not handled in switch",
    "n1:4:5 [0] NCCL INFO Call to ibv_modify_qp failed with 110, retrying 1/34 after 100 msec of sleep",
    "+      return cudaErrorNotSupported;",
    '--> 12     raise RuntimeError("CUDA out of memory")',
    "/var/spool/slurmd/job7/slurm_script: line 9: nvcc: command not found",
    "the upload stopped: an internal operation failed",
    "No available shared memory broadcast block found in 60 seconds.\nApplication startup complete.",
    "n1:4:5 [0] NCCL INFO Failed to bind a buffer: CUDA error 1 'invalid argument'",
    "RuntimeError: CUDA error: initialization error",
    "n1:4:5 [0] NCCL WARN rocprofiler-register failed with error code 4",
    "ImportError: DLL load failed while importing _sqlite3: no such module",
    "the test saw a CUDA error 2 times",
    "CUDA error 1.5e-07, CPU error 2.5e-07",
  ])("is no fault: %s", async (line) => {
    expect(await findingsIn(line)).toEqual([]);
  });

  it("has the reason that a ROCm library printed before its status", async () => {
    const reason = "MIOpen Error: conv.cpp:8: no solver fits";
    const [finding] = await findingsIn(reason, "RuntimeError: miopenStatusUnknownError");
    expect(finding!.evidence.map(({ text }) => text)).toContain(reason);
  });

  it("is not NVIDIA's when HIP says it", async () => {
    const findings = await findingsIn("RuntimeError: HIP error: an illegal memory access was encountered");
    expect(findings.map(({ vendor }) => vendor)).not.toContain("nvidia");
  });
});

describe("an Xid", () => {
  it("is a finding wherever NVIDIA's catalogue asks for a reset or a restart", async () => {
    const restart = [
      8, 11, 13, 25, 31, 32, 39, 40, 41, 60, 68, 69, 70, 71, 72, 75, 76, 77, 80, 82, 83, 84, 85, 86, 88, 89, 94, 96, 97,
      98, 99, 100, 101, 102, 103, 104, 105, 126, 127, 128, 129, 130, 131, 132, 133, 134, 135, 137, 139,
    ];
    const reset = [46, 62, 64, 79, 95, 110, 119, 120, 136, 140, 143, 151, 155, 156, 158];
    for (const xid of [...restart, ...reset]) {
      const category = reset.includes(xid) ? "hardware" : expect.any(String);
      expect(await findingsIn(xidLine(xid, "Ch 00000008"))).toMatchObject([
        { category, summary: expect.stringContaining(`(Xid ${xid})`) },
      ]);
    }
    expect(await findingsIn(xidLine(106, "SMBPBI test message"))).toEqual([]);
  });

  it("tells the hardware from the program", async () => {
    const [broken] = await findingsIn(xidLine(79, "GPU has fallen off the bus."));
    expect(broken).toMatchObject({ category: "hardware", process: { deviceId: "0000:3b:00", pid: 77 } });
    expect(broken!.advice[0]).toContain("drain the node");
    const [bug] = await findingsIn(
      xidLine(31, "MMU Fault: faulted @ 0x7f12_3400a000. Fault is of type FAULT_PDE ACCESS_TYPE_VIRT_WRITE"),
    );
    expect(bug).toMatchObject({ category: "memory-fault", summary: expect.stringContaining("0x7f123400a000") });
    expect(bug!.access).toEqual({ kind: "write" });
    expect(bug!.advice[0]).toContain("points at the program");
  });

  it("is the cause only of what follows soon, on the same GPU", async () => {
    const on = (day: number, xid: number, text: string, pci?: string) =>
      xidLine(xid, text, pci).replace(/^\[.*?\]/, `[Mon Aug ${day} 03:54:13 2026]`);
    const summaries = async (...lines: string[]) =>
      (await findingsIn(...lines)).map(({ summary }) => summary.slice(-8));
    expect(await summaries(on(10, 31, "MMU"), on(10, 43, "Ch"), on(10, 109, "CTX"))).toEqual(["(Xid 31)"]);
    expect(await summaries(on(10, 31, "MMU"), on(10, 43, "Ch", "0000:5e:00"))).toEqual(["(Xid 31)", "(Xid 43)"]);
    expect(await summaries(on(10, 48, "DBE"), on(20, 31, "MMU"))).toEqual(["(Xid 48)", "(Xid 31)"]);
  });

  it("finds the GPU in a message of three lines", async () => {
    const lines = ["The NVIDIA GPU 0000:b3:00.0", "installed in this system has", "fallen off the bus"];
    const findings = await findingsIn(...lines.map((text) => `NVRM: ${text}`));
    expect(findings).toMatchObject([{ category: "hardware", process: { deviceId: "0000:b3:00" } }]);
  });

  it("lists every GPU that had it", async () => {
    const [finding] = await findingsIn(xidLine(79, "gone"), xidLine(79, "gone", "0000:5e:00"));
    expect(finding!.facts).toContainEqual({ label: "devices", value: "0000:3b:00, 0000:5e:00", share: "minimal" });
  });
});

describe("a device assert", () => {
  const tail = "block: [1,0,0], thread: [2,0,0] Assertion `i < n` failed.";

  it.each([
    [`a.cu:7: void at::pick(const T *, int) [with T = float, U = long]: ${tail}`, "at::pick", "a.cu"],
    [`../a.cu:7: operator(): ${tail}`, undefined, "../a.cu"],
    [`a.cu:7: lambda [](int)->auto::operator()(int)->auto: ${tail}`, undefined, "a.cu"],
    [`/tmp/inductor/c5.py:7: unknown: ${tail}`, undefined, "/tmp/inductor/c5.py"],
    [`C:\\src\\a.cu:7: ${tail}`, undefined, "C:\\src\\a.cu"],
    [` 40%|##  | 4/10 [00:01<00:02, 3it/s]/src/a.cu:7: pick: ${tail.replaceAll("`", "")}`, "pick", "/src/a.cu"],
  ])("is read from %s", async (line, kernel, file) => {
    const [finding] = await findingsIn(line);
    expect(finding).toMatchObject({ block: [1, 0, 0], thread: [2, 0, 0], stack: [{ file, line: 7 }] });
    expect([finding!.kernel?.name, finding!.summary]).toEqual([kernel, expect.stringContaining("`i < n`")]);
  });

  it("stays one finding when two ranks cut each other's lines", async () => {
    const line = assertLine(5);
    const cuts = [...line].map((_, at) => `${line.slice(0, at)}${line}\n${line.slice(at)}`);
    expect(await findingsIn(line, ...cuts)).toMatchObject([{ stack: [{ line: 250 }] }]);
  });
});

describe("PyTorch's allocator", () => {
  const message = (asked: string, idle: string) =>
    `torch.OutOfMemoryError: CUDA out of memory. Tried to allocate ${asked}. GPU 2 has a total capacity of 79.11 GiB of which 1.00 GiB is free. Of the allocated memory 60.00 GiB is allocated by PyTorch, and ${idle} is reserved by PyTorch but unallocated.`;

  it.each([
    ["2.00 GiB", "17.00 GiB", /expandable_segments/],
    ["2.00 GiB", "17.00 MiB", /batch size/],
    ["4096.00 GiB", "0 bytes", /larger than the whole device/],
  ])("gives the advice that fits %s with %s idle", async (asked, idle, advice) => {
    const [finding] = await findingsIn(message(asked, idle));
    expect(finding).toMatchObject({ process: { device: 2 }, summary: expect.stringContaining(asked) });
    expect(finding!.advice[0]).toMatch(advice);
  });
});

describe("what a finding adds to its message", () => {
  it("says that the code of a graph's failed task does not tell how it failed", async () => {
    const [finding] = await findingsIn("[ascend_kernel_runtime.cc:7] Task fail infos task_id: 4, retcode: 507011");
    expect(finding!.causes).toMatchObject([{ kind: "hint" }]);
  });

  it("asks for NCCL's warnings only if it gave no reason", async () => {
    const error = ["RuntimeError: NCCL error in: a.cpp:9, invalid usage", "Last error:"];
    expect((await findingsIn(...error, "Two rings overlap"))[0]!.advice.join()).not.toContain("NCCL_DEBUG");
    expect((await findingsIn(...error, "Exception raised from a"))[0]!.advice.join()).toContain("NCCL_DEBUG");
  });
});
