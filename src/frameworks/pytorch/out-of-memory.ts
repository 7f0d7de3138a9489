/** The message of PyTorch's caching allocator, which each vendor's build words alike. */

import { isSourceCode, wasSurvived } from "../../logs/quote.js";
import type { Description, LogMatch, LogRule } from "../../logs/rule.js";
import { raisedAt, TRACEBACK_LINES } from "../../logs/traceback.js";
import type { Vendor } from "../../model/common.js";
import { factsOf } from "../../model/facts.js";
import { signatureOf } from "../../model/finding.js";
import { formatBytes } from "../../util/units.js";

export const SIZE = String.raw`[\d.,]+ ?(?:[KMGTPE]i?B|bytes)`;
/** A process has a context and libraries' buffers beside PyTorch's pool, but they never come to this much of a device. */
const CROWDED_SHARE = 0.25;
const MAKE_ROOM =
  "Much of the device's memory is held outside this process's PyTorch, and the allocation would fit without that. End the other processes on it, or choose a free device; check that the ranks are not all on one.";
const UNITS = "KMGTPE";

/** For the CUDA allocator, and the copy of it that is built for HIP. */
export function outOfMemoryRule(vendor: Vendor, runtime: string, advice: string): LogRule {
  const text = `${runtime} out of memory`;
  return {
    id: `${vendor}/pytorch-out-of-memory`,
    vendor,
    category: "out-of-memory",
    role: "cause",
    precedence: 1,
    isException: true,
    triggers: [text],
    pattern: new RegExp(text),
    summary: text,
    advice: [advice],
    source: "pytorch/pytorch, c10/cuda/CUDACachingAllocator.cpp",
    context: { before: TRACEBACK_LINES, after: 3 },
    describe: (match) => describeOutOfMemory(match, { runtime, advice }),
  };
}

/** `runtime` is "CUDA", "HIP" or "NPU". The rule must ask for the traceback before the line, and three lines after it. */
export function describeOutOfMemory(
  { line, before, after }: LogMatch,
  { runtime, advice }: { runtime: string; advice: string },
): Description | undefined {
  if (isSourceCode(line.text)) return undefined;
  // A paste may have wrapped the message.
  const text = [line, ...after].map((part) => part.text).join(" ");
  const size = (pattern: string) => new RegExp(pattern.replace("#", `(${SIZE})`)).exec(text)?.[1];
  const asked = size("Tried to allocate (?:more than )?#");
  const total = size("total capaci?ty of #") ?? size("# total capacity");
  const free = size("of which # is free") ?? size("# free");
  const idle = size("# is reserved by PyTorch but unallocated");
  const used = size("# is allocated by PyTorch") ?? size("# already allocated");
  const reserved = bytesIn(size("# reserved in total")) || bytesIn(used) + bytesIn(idle);
  const own = bytesIn(size("this process has #")) || reserved;
  const held = bytesIn(total) - bytesIn(free) - own;
  const isCrowded = held > bytesIn(asked) && held > bytesIn(total) * CROWDED_SHARE;
  const device = /\b[GN]PU (\d+)/.exec(text)?.[1];
  return {
    ...(wasSurvived(line) && { role: "warning" }),
    summary: `${runtime} out of memory${asked ? `: PyTorch could not allocate ${asked}` : ""}`,
    signature: signatureOf(runtime, "pytorch-out-of-memory"),
    process: { ...raisedAt(before).process, ...(device && { device: Number(device) }) },
    facts: factsOf({
      "device memory": total,
      free,
      "in tensors": used,
      "cached, unused": idle,
      "held by others": isCrowded && formatBytes(held),
    }),
    advice: adviceFor(bytesIn(asked), bytesIn(total), bytesIn(idle), isCrowded ? MAKE_ROOM : advice),
  };
}

function adviceFor(asked: number, total: number, idle: number, usual: string): string[] {
  if (asked > total) {
    return ["This one tensor is larger than the whole device: check the shapes that made it, or work in chunks."];
  }
  const fragmented = idle > asked && idle > total / 20;
  const defragment =
    "Enough memory is cached but in pieces: turn on `expandable_segments:True` in PYTORCH_CUDA_ALLOC_CONF or its like.";
  return [...(fragmented ? [defragment] : []), usual];
}

/** NaN, which compares with nothing, when the size is not known. */
export function bytesIn(size = ""): number {
  return Number.parseFloat(size) * 1024 ** (UNITS.indexOf(/[A-Z]/.exec(size)?.[0] ?? "?") + 1);
}
