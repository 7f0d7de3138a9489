/** Frameworks' own allocators running out of GPU memory. */
import { factsOf, isSourceCode } from "../../../logs/quote.js";
import type { Description, LogMatch, LogRule } from "../../../logs/rule.js";
import { raisedAt, TRACEBACK_LINES } from "../../../logs/traceback.js";
import { signatureOf } from "../../../model/finding.js";
import * as say from "./advice.js";
import { wasSurvived } from "./errors.js";

const SIZE = String.raw`[\d.,]+ ?(?:[KMGTPE]i?B|bytes)`;
const UNITS = "KMGTPE";

const OUT_OF_MEMORY = {
  vendor: "nvidia",
  category: "out-of-memory",
  role: "cause",
  precedence: 1,
  advice: [say.FREE_SOME_MEMORY],
  context: { before: TRACEBACK_LINES, after: 3 },
} satisfies Partial<LogRule>;

export const memoryRules: LogRule[] = [
  {
    ...OUT_OF_MEMORY,
    id: "nvidia/pytorch-out-of-memory",
    triggers: ["CUDA out of memory"],
    pattern: /CUDA out of memory/,
    summary: "CUDA out of memory",
    source: "pytorch/pytorch, c10/cuda/CUDACachingAllocator.cpp",
    describe: describePyTorch,
  },
  {
    ...OUT_OF_MEMORY,
    id: "nvidia/allocator-out-of-memory",
    triggers: ["Out of memory allocating", "Out of memory error on GPU", "Allocation on device"],
    pattern: new RegExp(
      `Out of memory allocating (?<cupy>${SIZE})|Out of memory error on GPU (?<device>\\d+)|Error: Allocation on device`,
    ),
    summary: "the GPU is out of memory",
    source: "cupy/cuda/memory.pyx; PaddlePaddle's cuda_allocator.cc; PyTorch's CUDAMallocAsyncAllocator.cpp",
    describe: ({ before, groups }) => ({ ...raisedAt(before), facts: factsOf({ "asked for": groups.cupy }) }),
  },
];

function describePyTorch({ line, before, after }: LogMatch): Description | undefined {
  if (isSourceCode(line.text)) return undefined;
  // A paste may have wrapped the message.
  const text = [line, ...after].map((part) => part.text).join(" ");
  const size = (pattern: string) => new RegExp(pattern.replace("#", `(${SIZE})`)).exec(text)?.[1];
  const asked = size("Tried to allocate (?:more than )?#");
  const total = size("total capaci?ty of #") ?? size("# total capacity");
  const free = size("of which # is free") ?? size("# free");
  const idle = size("# is reserved by PyTorch but unallocated");
  const device = /\bGPU (\d+)/.exec(text)?.[1];
  return {
    ...(wasSurvived(line) && { role: "warning" }),
    summary: `CUDA out of memory${asked ? `: PyTorch could not allocate ${asked}` : ""}`,
    signature: signatureOf("nvidia", "pytorch-out-of-memory"),
    process: { ...raisedAt(before).process, ...(device && { device: Number(device) }) },
    facts: factsOf({
      "GPU memory": total,
      free,
      "in tensors": size("# is allocated by PyTorch") ?? size("# already allocated"),
      "cached, unused": idle,
    }),
    advice: adviceFor(bytesIn(asked), bytesIn(total), bytesIn(idle)),
  };
}

function adviceFor(asked: number, total: number, idle: number): string[] {
  if (asked > total)
    return ["This one tensor is larger than the whole GPU: check the shapes that made it, or work in chunks."];
  const fragmented = idle > asked && idle > total / 20;
  const defragment = "Enough memory is cached but in pieces: set PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True.";
  return [...(fragmented ? [defragment] : []), say.FREE_SOME_MEMORY];
}

/** NaN, which compares with nothing, when the size is not known. */
function bytesIn(size = ""): number {
  return Number.parseFloat(size) * 1024 ** (UNITS.indexOf(/[A-Z]/.exec(size)?.[0] ?? "?") + 1);
}
