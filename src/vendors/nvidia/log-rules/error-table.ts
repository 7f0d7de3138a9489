/** The errors of the CUDA runtime and driver that end programs. Codes and texts are those of `cudaGetErrorString`. */
import type { RuleRole } from "../../../logs/rule.js";
import type { Category } from "../../../model/report.js";
import * as say from "./advice.js";

export interface CudaError {
  code: number;
  /** The runtime's name, then the driver's. */
  names: string[];
  /** The runtime's wording first. */
  texts: string[];
  category: Category;
  /** A symptom is reported late, by whichever call comes next. */
  role: RuleRole;
  /** What happened, where the text does not say it. */
  meaning: string;
  advice: string[];
  suspect?: string;
  /** The text is everyday English, so the line must also speak of CUDA. */
  common?: true;
  /** Many different faults give it, so any other error says more. */
  vague?: true;
}

const KERNEL_FAULT = [say.REPORTED_LATE, say.RECORD_A_SCENE];
const BROKEN_GPU = [say.DRAIN_THE_NODE, say.READ_THE_KERNEL_LOG];

type Row = [code: number, names: string, text: string | string[], meaning: string, more?: Partial<CudaError>];

function errors(category: Category, role: RuleRole, advice: string[], rows: Row[]): CudaError[] {
  return rows.map(([code, names, text, meaning, more]) => {
    const [runtime, driver] = names.split(" ");
    const spelt = [`cudaError${runtime}`, ...(driver ? [`CUDA_ERROR_${driver}`] : [])];
    return { code, names: spelt, texts: [text].flat(), category, role, meaning, advice, ...more };
  });
}

// biome-ignore format: one error a line reads as the table that it is
export const CUDA_ERRORS: CudaError[] = [
  ...errors("memory-fault", "symptom", KERNEL_FAULT, [
    [700, "IllegalAddress ILLEGAL_ADDRESS", ["an illegal memory access was encountered", "illegal memory access", "Illegal address in cu"], "a kernel used a bad address"],
    [714, "HardwareStackError HARDWARE_STACK_ERROR", "hardware stack error", "a kernel overran or corrupted its call stack"],
    [717, "InvalidAddressSpace INVALID_ADDRESS_SPACE", "operation not supported on global/shared address space", "a kernel used a pointer to the wrong kind of memory"],
    [721, "TensorMemoryLeak TENSOR_MEMORY_LEAK", "tensor memory not completely freed", "a kernel ended without freeing its tensor memory"],
    [719, "LaunchFailure LAUNCH_FAILED", "unspecified launch failure", "a kernel was stopped by an exception", {
      vague: true,
      suspect: "Often a bad address or a trap in the kernel. A GPU that has failed gives the same error.",
      advice: [...KERNEL_FAULT, say.READ_THE_KERNEL_LOG],
    }],
  ]),
  ...errors("misaligned-address", "symptom", KERNEL_FAULT, [
    [716, "MisalignedAddress MISALIGNED_ADDRESS", "misaligned address", "a kernel's access was not aligned to its size", {
      common: true,
      suspect: "Often a vector load or store on a slice whose offset or stride is not a multiple of 16 bytes.",
    }],
  ]),
  ...errors("illegal-instruction", "symptom", KERNEL_FAULT, [
    [715, "IllegalInstruction ILLEGAL_INSTRUCTION", "an illegal instruction was encountered", "a kernel ran an instruction that the GPU refused"],
    [718, "InvalidPc INVALID_PC", "invalid program counter", "a kernel jumped to a bad address"],
  ]),
  ...errors("device-assert", "symptom", ["The assertion's own text went to stderr before this error; look for a line with `Assertion`.", ...KERNEL_FAULT], [
    [710, "Assert ASSERT", "device-side assert triggered", "an assertion failed in a kernel"],
  ]),
  ...errors("hang", "symptom", ["Shorten the kernel, or use a GPU that drives no display. To see where it spins, run `faultscene run --hang 1 -- COMMAND`."], [
    [702, "LaunchTimeout LAUNCH_TIMEOUT", "the launch timed out and was terminated", "the driver's watchdog stopped a kernel"],
  ]),
  ...errors("hardware", "cause", BROKEN_GPU, [
    [214, "ECCUncorrectable ECC_UNCORRECTABLE", "uncorrectable ECC error encountered", "the GPU's memory has failed"],
    [220, "NvlinkUncorrectable NVLINK_UNCORRECTABLE", "uncorrectable NVLink error detected", "a link between GPUs has failed"],
  ]),
  ...errors("hardware", "symptom", [say.READ_THE_KERNEL_LOG], [
    [226, "Contained CONTAINED", "Invalid access of peer GPU memory over nvlink or a hardware error", "the GPU stopped a kernel to contain an error", {
      vague: true,
      suspect: "A peer that exited while its memory was in use gives this error too.",
    }],
  ]),
  ...errors("out-of-memory", "cause", [say.FREE_SOME_MEMORY], [
    [2, "MemoryAllocation OUT_OF_MEMORY", "out of memory", "a CUDA allocation failed", { common: true, vague: true }],
  ]),
  ...errors("launch-config", "cause", ["Check the launch: no dimension may be 0 (an empty tensor), a block has at most 1024 threads, and a grid at most 65535 blocks in y and z."], [
    [9, "InvalidConfiguration", "invalid configuration argument", "a kernel was launched with a grid or block that the GPU does not allow"],
    [701, "LaunchOutOfResources LAUNCH_OUT_OF_RESOURCES", "too many resources requested for launch", "a kernel needs more registers than a block may have", {
      advice: ["Use fewer threads in a block, or cap the kernel's registers with `__launch_bounds__` or `-maxrregcount`."],
    }],
    [720, "CooperativeLaunchTooLarge COOPERATIVE_LAUNCH_TOO_LARGE", "too many blocks in cooperative launch", "a cooperative grid does not fit on the GPU at once", {
      advice: ["Size the grid with `cudaOccupancyMaxActiveBlocksPerMultiprocessor` times the number of SMs."],
    }],
    [912, "InvalidClusterSize INVALID_CLUSTER_SIZE", "due to cluster misconfiguration", "a kernel was launched with a cluster size that does not fit", {
      advice: ["Make the grid a multiple of the cluster size, and keep a cluster to 8 blocks unless the kernel opts in to more."],
    }],
  ]),
  ...errors("launch-config", "aftermath", [], [
    [1, "InvalidValue INVALID_VALUE", "invalid argument", "a CUDA call was refused", {
      common: true, vague: true,
      suspect: "At a launch, often more shared memory than the kernel may have; at a copy, a wrong pointer, size or direction.",
      advice: ["Check the arguments of the failing call. Over 48 KiB of dynamic shared memory needs `cudaFuncSetAttribute`, and a GPU that has that much."],
    }],
    [101, "InvalidDevice INVALID_DEVICE", "invalid device ordinal", "the program asked for a GPU that it cannot see", {
      advice: ["Compare the number of processes or the device index with CUDA_VISIBLE_DEVICES, which renumbers the GPUs from 0."],
    }],
    [400, "InvalidResourceHandle INVALID_HANDLE", "invalid resource handle", "a CUDA call was given a stream, event or kernel that it could not use", {
      common: true, vague: true,
      advice: ["Check that the handle is still alive, and was made on the device that is current."],
    }],
    [201, "DeviceUninitialized INVALID_CONTEXT", "invalid device context", "a CUDA call was made with no context current", {
      vague: true,
      advice: ["Set the device in each thread before its first call, and keep the context alive until its last."],
    }],
    [13, "InvalidSymbol", "invalid device symbol", "a CUDA call was given something that is no variable on the device", {
      advice: ["Pass the `__device__` or `__constant__` variable itself, not its address or name, and build for this GPU."],
    }],
    [21, "InvalidMemcpyDirection", "invalid copy direction for memcpy", "a copy's direction does not fit its pointers", {
      advice: ["Check the order of the pointers, or pass `cudaMemcpyDefault`."],
    }],
    [712, "HostMemoryAlreadyRegistered HOST_MEMORY_ALREADY_REGISTERED", "requested memory range is already mapped", "host memory was pinned twice", {
      advice: ["Unregister the range before it is freed or registered again."],
    }],
  ]),
  ...errors("launch-config", "aftermath", ["Move synchronisation, copies to the host and first-time allocations out of the captured region, or run without graphs."], [
    [900, "StreamCaptureUnsupported STREAM_CAPTURE_UNSUPPORTED", "operation not permitted when stream is capturing", "a call that cannot be captured was made while a CUDA graph was being recorded"],
    [901, "StreamCaptureInvalidated STREAM_CAPTURE_INVALIDATED", "operation failed due to a previous error during capture", "the capture of a CUDA graph was abandoned", { vague: true }],
    [907, "CapturedEvent CAPTURED_EVENT", "operation not permitted on an event last recorded in a capturing stream", "an event was queried while a CUDA graph was being recorded"],
  ]),
  ...errors("launch-config", "aftermath", ["Launch all captured work on the capturing stream, or on streams that fork from it and join it again by events."], [
    [904, "StreamCaptureUnjoined STREAM_CAPTURE_UNJOINED", "capturing stream has unjoined work", "a CUDA graph's capture ended with work left on a side stream"],
    [905, "StreamCaptureIsolation STREAM_CAPTURE_ISOLATION", "dependency created on uncaptured work in another stream", "captured work waited for work outside the CUDA graph"],
    [906, "StreamCaptureImplicit STREAM_CAPTURE_IMPLICIT", "operation would make the legacy stream depend on a capturing blocking stream", "the default stream was used while a CUDA graph was being recorded"],
  ]),
  ...errors("launch-config", "aftermath", ["Check the arguments of the failing call, and that it is made on the device and in the context that own them."], [
    [12, "InvalidPitchValue", "invalid pitch argument", "a CUDA call was refused"],
    [17, "InvalidDevicePointer", "invalid device pointer", "a CUDA call was refused", { common: true }],
    [52, "MissingConfiguration", "__global__ function call is not configured", "a CUDA call was refused"],
    [401, "IllegalState ILLEGAL_STATE", "the operation cannot be performed in the present state", "a CUDA call was refused"],
    [705, "PeerAccessNotEnabled PEER_ACCESS_NOT_ENABLED", "peer access has not been enabled", "a CUDA call was refused"],
    [709, "ContextIsDestroyed CONTEXT_IS_DESTROYED", "context is destroyed", "a CUDA call was refused", { common: true }],
    [711, "TooManyPeers TOO_MANY_PEERS", "peer mapping resources exhausted", "a GPU was given too many peers", {
      advice: ["Without NVSwitch, a GPU has at most 8 peers: use fewer GPUs in one process."],
    }],
  ]),
  ...errors("launch-config", "noise", [], [
    [4, "CudartUnloading DEINITIALIZED", "driver shutting down", "a call was made as the process exited"],
  ]),
  ...errors("install", "cause", [say.BUILD_FOR_THIS_GPU, say.CHECK_THE_INSTALL], [
    [209, "NoKernelImageForDevice NO_BINARY_FOR_GPU", "no kernel image is available", "the program has no code for this GPU"],
    [98, "InvalidDeviceFunction", "invalid device function", "a kernel was not built for this GPU or this CUDA runtime", { common: true }],
    [200, "InvalidKernelImage INVALID_IMAGE", "device kernel image is invalid", "the driver could not load a kernel's code", {
      advice: [say.UPDATE_THE_DRIVER, say.BUILD_FOR_THIS_GPU],
    }],
    [500, "SymbolNotFound", "named symbol not found", "a kernel or variable is not in the code that was loaded for this GPU"],
  ]),
  ...errors("install", "cause", [say.UPDATE_THE_DRIVER, say.CHECK_THE_INSTALL], [
    [35, "InsufficientDriver", "CUDA driver version is insufficient for CUDA runtime version", "the driver is missing, or older than the program's CUDA"],
    [36, "CallRequiresNewerDriver CALL_REQUIRES_NEWER_DRIVER", "API call is not supported in the installed CUDA driver", "the driver is too old for a call"],
    [222, "UnsupportedPtxVersion UNSUPPORTED_PTX_VERSION", "the provided PTX was compiled with an unsupported toolchain", "the driver is older than the compiler that built a kernel"],
    [221, "JitCompilerNotFound JIT_COMPILER_NOT_FOUND", "PTX JIT compiler library not found", "the driver's install lacks libnvidia-ptxjitcompiler"],
    [218, "InvalidPtx INVALID_PTX", "a PTX JIT compilation failed", "the driver could not compile a kernel for this GPU"],
  ]),
  ...errors("install", "cause", ["Make the driver's libraries match its kernel module: reboot after an update, and take any `compat` or `stubs` folder off LD_LIBRARY_PATH.", say.CHECK_THE_INSTALL], [
    [34, "StubLibrary STUB_LIBRARY", "CUDA driver is a stub library", "the toolkit's link-time stub was loaded in place of the driver"],
    [803, "SystemDriverMismatch SYSTEM_DRIVER_MISMATCH", "unsupported display driver / cuda driver combination", "the driver's library and kernel module differ"],
    [804, "CompatNotSupportedOnDevice COMPAT_NOT_SUPPORTED_ON_DEVICE", "forward compatibility was attempted on non supported HW", "the driver's library is newer than its kernel module"],
    [802, "SystemNotReady SYSTEM_NOT_READY", "system not yet initialized", "the GPUs' fabric is not up", {
      advice: ["On a machine with NVSwitch, start `nvidia-fabricmanager` at exactly the driver's version."],
    }],
  ]),
  ...errors("install", "aftermath", ["Check that `nvidia-smi` works there, that CUDA_VISIBLE_DEVICES names a GPU, and that a container was started with its GPUs.", say.CHECK_THE_INSTALL], [
    [100, "NoDevice NO_DEVICE", "no CUDA-capable device is detected", "the program sees no GPU", { vague: true }],
    [801, "NotSupported NOT_SUPPORTED", "operation not supported", "the GPU or its driver lacks a feature that the program uses", {
      common: true, vague: true,
      advice: ["Virtual GPUs, MIG, WSL and older GPUs lack some of memory pools, IPC, peer access and managed memory: turn that feature off."],
    }],
    [805, "MpsConnectionFailed MPS_CONNECTION_FAILED", "MPS client failed to connect", "the Multi-Process Service did not answer", {
      advice: ["Check that `nvidia-cuda-mps-control` runs, for this user, with the same CUDA_MPS_PIPE_DIRECTORY."],
    }],
    [304, "OperatingSystem OPERATING_SYSTEM", "OS call failed or operation not supported on this OS", "the system refused a call of the driver"],
    [46, "DevicesUnavailable DEVICE_UNAVAILABLE", ["CUDA-capable device(s) is/are busy or unavailable", "CUDA-capable devices are busy or unavailable"], "the GPU would not take another process", {
      advice: ["Look in `nvidia-smi` for a process that holds the GPU in exclusive mode.", say.READ_THE_KERNEL_LOG],
    }],
  ]),
  ...errors("communication", "cause", ["See which GPUs can reach each other in `nvidia-smi topo -p2p r`, and turn peer access off (NCCL_P2P_DISABLE=1) for the rest."], [
    [217, "PeerAccessUnsupported PEER_ACCESS_UNSUPPORTED", "peer access is not supported between these two devices", "two GPUs cannot use each other's memory"],
  ]),
  ...errors("hardware", "aftermath", [say.READ_THE_KERNEL_LOG, "Drain the node only if that shows an Xid of the hardware, or if a new process cannot use the GPU either."], [
    [999, "Unknown UNKNOWN", "unknown error", "the driver failed and did not say why", {
      common: true, vague: true,
      suspect: "Most often the GPU or its driver has failed or been reset. A suspend, and a full GPU under Windows or WSL, do this too.",
    }],
  ]),
  // This proves a failure, but not of what kind.
  ...errors("install", "ordinary", [], [
    [3, "InitializationError NOT_INITIALIZED", "initialization error", "CUDA could not start in this process", {
      common: true,
      advice: ["A process that was forked after CUDA had started cannot use it: start workers with `spawn`."],
    }],
  ]),
];
