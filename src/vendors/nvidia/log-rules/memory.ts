/** Frameworks' own allocators running out of GPU memory. */
import { outOfMemoryRule, SIZE } from "../../../frameworks/pytorch/out-of-memory.js";
import { wasSurvived } from "../../../logs/quote.js";
import { type LogRule, rulesWith } from "../../../logs/rule.js";
import { raisedAt, TRACEBACK_LINES } from "../../../logs/traceback.js";
import { factsOf } from "../../../model/facts.js";
import * as say from "./advice.js";

const OUT_OF_MEMORY = {
  vendor: "nvidia",
  category: "out-of-memory",
  role: "cause",
  precedence: 1,
  advice: [say.FREE_SOME_MEMORY],
  context: { before: TRACEBACK_LINES, after: 3 },
} satisfies Partial<LogRule>;

export const memoryRules = rulesWith(OUT_OF_MEMORY, [
  outOfMemoryRule("nvidia", "CUDA", say.FREE_SOME_MEMORY),
  {
    id: "nvidia/allocator-out-of-memory",
    triggers: [
      "Out of memory allocating",
      "Out of memory error on GPU",
      "Allocation on device",
      "Out of GPU memory",
      "out_of_memory: ",
    ],
    pattern: new RegExp(
      `Out of memory allocating (?<cupy>${SIZE})|Out of memory error on GPU (?<device>\\d+)|Error: Allocation on device|Out of GPU memory|out_of_memory: (?:RMM|CUDA)`,
    ),
    summary: "the GPU is out of memory",
    source:
      "cupy/cuda/memory.pyx; PaddlePaddle's cuda_allocator.cc; PyTorch's CUDAMallocAsyncAllocator.cpp; CUDA.jl; RMM",
    describe: ({ before, groups }) => ({ ...raisedAt(before), facts: factsOf({ "asked for": groups.cupy }) }),
  },
  {
    id: "nvidia/allocation-failed",
    precedence: -1,
    triggers: [
      "Cuda memory space failed to allocate",
      " bytes on device 'cuda",
      ": OutOfMemory (",
      "[NV_ERR_NO_MEMORY]",
    ],
    pattern: /Cuda memory space|Failed to allocate \d+ bytes on device|Error Code \d+: OutOfMemory|NVRM: /,
    summary: "an allocation on the GPU failed",
    source: "kokkos/kokkos; NVIDIA/warp; NVIDIA/TensorRT; NVIDIA/open-gpu-kernel-modules",
    // TensorRT skips a tactic that does not fit, and the driver logs allocations that their callers retry.
    describe: ({ line }) => (wasSurvived(line) || line.text.includes("NVRM: ") ? { role: "warning" } : {}),
  },
  {
    id: "nvidia/allocator-without-nvml",
    role: "symptom",
    triggers: ["NVML_SUCCESS == r INTERNAL ASSERT"],
    pattern: /CUDACachingAllocator/,
    summary: "PyTorch ran out of GPU memory, and failed as it asked NVML who holds it, as it does under MIG",
    source: "pytorch/pytorch, c10/cuda/CUDACachingAllocator.cpp",
    describe: ({ before }) => raisedAt(before),
  },
]);
