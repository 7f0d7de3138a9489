/** What kind of fault it is, in plain words, and what to do about it. */
import type { Access } from "../../../model/kernel.js";
import type { Category } from "../../../model/report.js";
import { errorsOf, searchableText } from "../dump/errors/decode.js";
import { CATEGORY_OF, type ErrorKind } from "../dump/errors/meaning.js";
import { CHECK_HEALTH, CORE_TASK_CODES, READ_PLOGS, RUNTIME_CODES } from "../dump/errors/runtime-codes.js";
import { type AiCoreFault, leadCore } from "../dump/fault.js";

export interface Classification {
  category: Category;
  /** Completes "the kernel …". */
  text: string;
  trouble?: ErrorKind;
  access?: Access;
  advice: string;
}

const SANITIZE = "`mssanitizer --tool=memcheck` finds the access in an Ascend C kernel.";

const ADVICE: Record<ErrorKind, string> = {
  "global-address": `Check the indices, offsets and lengths that the kernel was given, its masks, and that no tensor was freed or is on another device. ${SANITIZE}`,
  "on-chip-address": `Check the tile sizes and copy lengths against the buffers that the kernel allocates. ${SANITIZE}`,
  "code-address":
    "The kernel's code was unloaded while it ran, or its stack was overwritten: synchronise before unloading, and check local arrays.",
  collision:
    "Two pipes use one buffer without synchronisation: check the queues and the set and wait flags. `mssanitizer --tool=racecheck` finds the pair.",
  alignment:
    "On-chip addresses must be multiples of 32 bytes, and global ones of the element's size: check the offsets, and pad the last dimension.",
  instruction:
    "Check the lengths, masks and strides that the kernel computes for these shapes, and that it was built for this chip.",
  "not-finite": "Find the operator that first produced the NaN or Inf.",
  arithmetic: "Check the kernel's inputs and tiling for the zero or negative value.",
  control: "Check the kernel's calls, and that each flag that it sets is waited for.",
  timeout:
    "Look for a loop that never ends for these shapes, or a wait with no matching set. A kernel that communicates may be waiting for a rank that failed.",
  hardware: CHECK_HEALTH,
};

/** With no error bit, the runtime says "timeout or trap error", and only the task's result tells which. */
function classifyByResult(fault: AiCoreFault): Classification {
  const code = RUNTIME_CODES.get(CORE_TASK_CODES.get(fault.taskCode ?? 0) ?? fault.hostCode ?? 0);
  if (code?.category === "hang") return { category: "hang", text: "did not finish in time", advice: ADVICE.timeout };
  if (code?.category === "memory-fault") {
    return { category: code.category, text: "trapped on an access out of bounds", advice: ADVICE["global-address"] };
  }
  // The error words after the first are on a line of their own, which may have been lost.
  if (!leadCore(fault)?.code?.startsWith("(") && leadCore(fault)?.family !== "legacy") {
    return {
      category: "trap",
      text: "failed on an AI Core; the log lines that say how are missing",
      advice: READ_PLOGS,
    };
  }
  const advice =
    "A kernel traps when one of its own checks fails, most often on an index or a length. With dumps on, the plog has the assertion's text.";
  return {
    category: "trap",
    text: code ? "stopped at a trap, with no error bit set" : "trapped or timed out, with no error bit set",
    advice,
  };
}

export function classify(fault: AiCoreFault): Classification {
  const { assertion, hardwareEvent, hostCode } = fault;
  const core = leadCore(fault);
  const [error] = core ? errorsOf(core) : [];
  const host = RUNTIME_CODES.get(hostCode ?? 0);
  if (hardwareEvent || (host?.category === "hardware" && !host.waiting)) {
    return { category: "hardware", text: "was stopped by a hardware fault", trouble: "hardware", advice: CHECK_HEALTH };
  }
  if (assertion && (!error || error.trouble === "control")) {
    const advice = "The kernel refused its input: find where the value in the assertion comes from.";
    return {
      category: "device-assert",
      text: `failed an assertion: ${assertion.message || `\`${assertion.condition}\``}`,
      advice,
    };
  }
  if (!error) return classifyByResult(fault);
  const { trouble, access: kind } = error;
  const access = trouble === "global-address" ? { kind, space: "global" as const } : kind && { kind };
  return { category: CATEGORY_OF[trouble], text: searchableText(error), trouble, access, advice: ADVICE[trouble] };
}
