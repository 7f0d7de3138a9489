/** Failures that PyTorch's allocator and ROCm's maths libraries word themselves. */
import { describeOutOfMemory } from "../../../frameworks/pytorch/out-of-memory.js";
import type { LogRule } from "../../../logs/rule.js";
import { raisedAt, TRACEBACK_LINES } from "../../../logs/traceback.js";
import * as say from "./advice.js";

export const libraryRules: LogRule[] = [
  {
    id: "amd/pytorch-out-of-memory",
    vendor: "amd",
    category: "out-of-memory",
    role: "cause",
    precedence: 1,
    triggers: ["HIP out of memory"],
    pattern: /HIP out of memory/,
    summary: "HIP out of memory",
    advice: [],
    source: "pytorch/pytorch, c10/cuda/CUDACachingAllocator.cpp",
    context: { before: TRACEBACK_LINES, after: 3 },
    describe: (match) => describeOutOfMemory(match, { runtime: "HIP", advice: say.FREE_SOME_MEMORY }),
  },
  {
    id: "amd/library-allocation",
    vendor: "amd",
    category: "out-of-memory",
    role: "symptom",
    triggers: ["HIPBLAS_STATUS_ALLOC_FAILED", "rocblas_status_memory_error", "miopenStatusAllocFailed"],
    pattern: /[Ee]rror.*\b(?<status>HIPBLAS_STATUS_ALLOC_FAILED|rocblas_status_memory_error|miopenStatusAllocFailed)/,
    summary: "a ROCm library could not allocate its workspace: {status}",
    advice: [say.FREE_SOME_MEMORY],
    source: "hipBLAS, hipblasStatus_t; rocBLAS, rocblas_status; MIOpen, miopenStatus_t",
    context: { before: TRACEBACK_LINES },
    describe: ({ before }) => raisedAt(before),
  },
  {
    id: "amd/miopen-build",
    vendor: "amd",
    category: "compile-error",
    role: "symptom",
    triggers: ["Code object build failed"],
    pattern: /MIOpen Error.*Code object build failed\. Source: (?<file>\S+)/,
    summary: "MIOpen could not compile its kernel {file}",
    advice: [
      "MIOpen compiles kernels at run time, so it needs C++ headers (`libstdc++-dev`) and a GPU that this ROCm supports.",
      say.CHECK_THE_INSTALL,
    ],
    source: "https://github.com/ROCm/legacy-rocm-build/issues/2355",
  },
  {
    id: "amd/miopen-cache",
    vendor: "amd",
    category: "install",
    role: "symptom",
    triggers: ["sqlite_db.cpp"],
    pattern: /MIOpen Error.*sqlite_db\.cpp:\d+: (?<reason>.*)/,
    summary: "MIOpen cannot use its kernel database: {reason}",
    advice: ["Point MIOPEN_USER_DB_PATH and MIOPEN_CUSTOM_CACHE_DIR at an empty folder on a local disk."],
    source: "https://github.com/ROCm/MIOpen/issues/1010",
  },
];
