/** What a finding says of the kernel and its faulting access. */

import * as v from "valibot";
import { Address, Count, Dim3, Frame } from "./common.js";
import { AccessKind } from "./operands.js";
import { BufferInfo } from "./tensor.js";

export const Kernel = v.object({
  /** Demangled, without return type or parameters: "kv::append<12>". */
  name: v.string(),
  symbol: v.optional(v.string()),
  /** The framework's operator that the kernel implements, where the platform names one. */
  operator: v.optional(v.string()),
  language: v.optional(v.picklist(["triton"])),
  grid: v.optional(Dim3),
  blockDim: v.optional(Dim3),
  sharedBytes: v.optional(Count),
  /** It ran from a captured graph, so the host stack is where it was captured. */
  inGraph: v.optional(v.boolean()),
});
export type Kernel = v.InferOutput<typeof Kernel>;

/** More bytes than any GPU holds, so no buffer spans it. */
export const WILD_DISTANCE = 2 ** 39;

export const Access = v.object({
  kind: v.optional(AccessKind),
  bytes: v.optional(Count),
  space: v.optional(v.picklist(["global", "shared", "local", "constant", "generic"])),
  address: v.optional(Address),
  /** The argument that the address was derived from. */
  argument: v.optional(Count),
  /** Signed decimal bytes from the start of that argument's buffer. */
  offset: v.optional(v.string()),
});
export type Access = v.InferOutput<typeof Access>;

export const Argument = v.object({
  name: v.optional(v.string()),
  type: v.optional(v.string()),
  value: v.optional(v.string()),
  buffer: v.optional(BufferInfo),
  /** A part of another argument, as an array's shape is in Numba. */
  implied: v.optional(v.boolean()),
  /** Pointers inside a struct argument, by byte offset. */
  pointers: v.optional(v.array(v.object({ offset: Count, value: Address, buffer: v.optional(BufferInfo) }))),
});
export type Argument = v.InferOutput<typeof Argument>;

/** A kernel's own name for a buffer, unless `torch.compile` made that up and the program has one. */
export function familiarName(parameter: string | undefined, buffer: string | undefined): string | undefined {
  return /^(?:in_|out_)+ptr\d+$/.test(parameter ?? "") ? (buffer ?? parameter) : (parameter ?? buffer);
}

/** The faulting warp or wave. */
export const Warp = v.object({
  size: Count,
  activeLanes: v.optional(v.array(Count)),
  faultingLanes: v.optional(v.array(Count)),
  pc: v.optional(Address),
  instruction: v.optional(v.string()),
});
export type Warp = v.InferOutput<typeof Warp>;

export const RecentLaunch = v.object({
  kernel: v.string(),
  grid: v.optional(Dim3),
  blockDim: v.optional(Dim3),
  /** The user's line that launched it. */
  from: v.optional(Frame),
  faulted: v.optional(v.boolean()),
});
export type RecentLaunch = v.InferOutput<typeof RecentLaunch>;

const LONGEST_KERNEL_NAME = 60;

/** A long name loses its template arguments, which can run to kilobytes. */
export function briefKernelName(name: string): string {
  if (name.length <= LONGEST_KERNEL_NAME) return name;
  let [brief, depth] = ["", 0];
  for (const piece of name.split(/([<>])/)) {
    if (depth === 0) brief += piece === "<" ? "<…>" : piece;
    if (piece === "<") depth++;
    else if (piece === ">" && depth > 0) depth--;
  }
  return brief;
}

/** Words in the names of kernels that wait for other GPUs. A test holds the list in probe/cuda/kernels.c equal. */
export const COLLECTIVE_WORDS = `nccl rccl hccl hcom_ msccl nvshmem deep_ep cross_device symmetric_memory allreduce
  all_reduce allgather all_gather reducescatter reduce_scatter alltoall all_to_all`.split(/\s+/);
const COLLECTIVE = new RegExp(COLLECTIVE_WORDS.join("|"), "i");

/** By its name or symbol. `torch.compile` names an ordinary kernel after the collective that it prepares data for. */
export function isCollectiveKernel(name = ""): boolean {
  return COLLECTIVE.test(name) && !/^triton_[a-z]{3}_fused/.test(name);
}
