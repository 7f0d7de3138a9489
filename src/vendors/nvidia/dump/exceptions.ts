/** The `CUDBGException_t` codes of cudadebugger.h. */
import type { Category } from "../../../model/report.js";

export interface Exception {
  /** As cuda-gdb and the kernel log name it. */
  name: string;
  category: Category;
  /** Follows the kernel's name in a summary. */
  phrase: string;
  /** Set where the instruction at the error PC is an access with a bad address. */
  access?: "address" | "misaligned";
  advice?: string;
}

export const ASSERT_CODE = 12;

function ofCategory(category: Category, access?: Exception["access"]) {
  return (name: string, phrase: string, advice?: string): Exception => ({ name, category, phrase, access, advice });
}
const [memory, instruction] = [ofCategory("memory-fault"), ofCategory("illegal-instruction")];
const badAddress = (name: string, phrase = "used an illegal address") =>
  ofCategory("memory-fault", "address")(name, phrase);
const misaligned = (name: string) => ofCategory("misaligned-address", "misaligned")(name, "used a misaligned address");

export const STACK_ADVICE =
  "Look for deep recursion or large local arrays, or raise the limit with cudaDeviceSetLimit(cudaLimitStackSize, …).";
const JUMP_ADVICE =
  "Look for a bad function pointer, a virtual call on an object built on the host, or an overwritten stack.";
const CLUSTER_ADVICE = "Synchronise the cluster before any block exits, and before its shared memory is first used.";

const EXCEPTIONS: Record<number, Exception> = {
  1: badAddress("Lane Illegal Address"),
  2: memory("Lane User Stack Overflow", "overflowed its stack", STACK_ADVICE),
  3: memory("Device Hardware Stack Overflow", "overflowed the hardware stack", STACK_ADVICE),
  4: instruction("Warp Illegal Instruction", "ran an illegal instruction"),
  5: badAddress("Warp Out-of-range Address", "used an address outside its shared or local memory"),
  6: misaligned("Warp Misaligned Address"),
  7: badAddress("Warp Invalid Address Space", "used an address in a memory space that the instruction cannot reach"),
  8: instruction("Warp Invalid PC", "jumped to an address that holds no code", JUMP_ADVICE),
  9: memory("Warp Hardware Stack Overflow", "overflowed the hardware stack", STACK_ADVICE),
  10: badAddress("Device Illegal Address"),
  11: misaligned("Lane Misaligned Address"),
  [ASSERT_CODE]: { name: "Warp Assert", category: "device-assert", phrase: "failed an assert" },
  14: badAddress("Warp Illegal Address"),
  17: badAddress("Cluster Out-of-range Address", "used an address outside its cluster's shared memory"),
  18: memory(
    "Cluster Target Block Not Present",
    "used the shared memory of a block that was not running",
    CLUSTER_ADVICE,
  ),
  19: memory("Warp Stack Canary", "overwrote its stack", "Look for a write past the end of a local array."),
  20: memory("Warp Tensor Memory Access Check", "used tensor memory that it had not allocated"),
  21: memory("Warp Tensor Memory Leak", "exited without freeing its tensor memory"),
  22: {
    name: "Warp Call Requires Newer Driver",
    category: "install",
    phrase: "called a function that this driver does not have",
    advice: "Upgrade the NVIDIA driver, or build with the CUDA toolkit that matches it.",
  },
  23: instruction("Warp Misaligned PC", "jumped to a misaligned address", JUMP_ADVICE),
  24: instruction("Warp PC Overflow", "jumped outside the address space", JUMP_ADVICE),
  25: instruction("Warp Misaligned Register", "ran an instruction with a misaligned register"),
  26: instruction("Warp Illegal Instruction Encoding", "ran an illegal instruction"),
  27: instruction("Warp Illegal Instruction Parameter", "ran an instruction with an illegal operand"),
  28: instruction("Warp Out-of-range Register", "used a register that it was not given"),
  29: badAddress("Warp Invalid Constant Address", "read outside its constant memory"),
  30: badAddress("Warp MMU Fault"),
  31: instruction(
    "Warp Arrive",
    "arrived at an mbarrier that expected no more arrivals",
    "Check the count that the mbarrier was initialised with.",
  ),
  32: {
    name: "Cluster Poison",
    category: "hardware",
    phrase: "met an uncorrectable memory error",
    advice: "Look for Xid lines in the kernel log, and take the GPU out of service if they recur.",
  },
  33: memory("Warp API Stack Error", "overflowed its call stack", STACK_ADVICE),
  34: memory("Warp Block Not Present", "used the shared memory of a block that was not running", CLUSTER_ADVICE),
  35: memory("Warp User Stack Overflow", "overflowed its stack", STACK_ADVICE),
};

export const TRAP: Exception = {
  name: "Trap",
  category: "trap",
  phrase: "ran a trap instruction",
  advice:
    "A trap is a check in the kernel that failed: look at the condition that leads to it, and at what the kernel printed.",
};

/** Undefined for a code that this release does not know. */
export function exceptionOf(code: number): Exception | undefined {
  return EXCEPTIONS[code];
}
