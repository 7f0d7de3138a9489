/** Errors that stop a queue: traps, failed asserts, bad launches, hangs. */
import { explainAbort } from "../../../frameworks/pytorch/asserts.js";
import { describePrintedAssert } from "../../../frameworks/pytorch/printed-asserts.js";
import { dim3From, groupsIn, quote } from "../../../logs/quote.js";
import { type Description, type LogLine, type LogMatch, type LogRule, rulesWith } from "../../../logs/rule.js";
import type { Dim3 } from "../../../model/common.js";
import { factsOf } from "../../../model/facts.js";
import { signatureOf } from "../../../model/finding.js";
import type { Kernel } from "../../../model/kernel.js";
import { baseName } from "../../../util/paths.js";
import { hex } from "../../../util/units.js";
import { QUEUE_ERRORS } from "../dump/exceptions.js";
import { meaningOf, WAVE_HEADER } from "../dump/stop-reasons.js";
import * as say from "./advice.js";
import { kernelNamed } from "./memory-faults.js";

const DISPATCH = /grid=\[(?<items>[\d, ]+)\], workgroup=\[(?<group>[\d, ]+)\]/;
/** The same statuses are also what ordinary calls return, as when rocminfo cannot start. */
const OF_A_QUEUE =
  /aborting with (?:error|status)|Queue error|inactivated due to async error|STATUS_CHECK Error|fatal error.*queue/i;

/** A dispatch packet counts its grid in work-items, and a report in blocks. */
export function launchShapeIn(lines: LogLine[]): Pick<Kernel, "grid" | "blockDim"> {
  const { items, group } = groupsIn(lines, DISPATCH);
  const [total, blockDim] = [dim3From(items), dim3From(group)];
  if (!total || !blockDim || blockDim.includes(0)) return {};
  return { grid: total.map((count, axis) => Math.ceil(count / (blockDim[axis] ?? 1))) as Dim3, blockDim };
}

/** Newer HIP prints the failing dispatch just before the error. */
function dispatchBefore(before: LogLine[]): { kernel?: Kernel; line?: LogLine } {
  const at = before.findLastIndex(({ text }) => text.includes("Kernel Name: "));
  const name = /Kernel Name: (.*\S)/.exec(before[at]?.text ?? "")?.[1];
  return name ? { kernel: { ...kernelNamed(name), ...launchShapeIn(before.slice(at)) }, line: before[at] } : {};
}

function describeQueueError(match: LogMatch): Description | undefined {
  const { line, before, groups } = match;
  const error = QUEUE_ERRORS.find(({ status, code }) => status === groups.status || hex(code) === groups.code);
  if (!error || ![line, ...before.slice(-1)].some(({ text }) => OF_A_QUEUE.test(text))) return undefined;
  const { category, summary, advice, status } = error;
  const { kernel, line: named } = dispatchBefore(before);
  // Any trap gives this status, and the log does not prove which dispatch trapped, so an assert is only a suspect.
  const abort = category === "trap" ? explainAbort(kernel?.name, "circumstantial") : undefined;
  return {
    category,
    summary: kernel ? error.summaryFor(`\`${kernel.name}\``) : summary,
    advice: [...(abort?.advice ?? []), ...advice],
    causes: abort?.causes,
    kernel,
    signature: signatureOf("amd", status, kernel?.name),
    facts: factsOf({ status: `HSA_STATUS_ERROR_${status} (${hex(error.code)})` }),
    evidence: quote(match, named),
    // An assert's own text says more. The debug agent's heading is followed by the waves themselves.
    ...(category === "trap" && !line.text.startsWith("Queue error (") && { role: "symptom" }),
  };
}

function describeAssert(match: LogMatch): Description {
  const { file = "", line, condition } = match.groups;
  const printed = describePrintedAssert(match);
  return {
    summary: `an assertion failed in ${printed.kernel ? `\`${printed.kernel.name}\`` : "a kernel"}: \`${condition}\``,
    signature: signatureOf("amd", "assert", baseName(file), line),
    ...printed,
  };
}

const ASSERT = {
  category: "device-assert",
  role: "cause",
  precedence: 1,
  summary: "an assertion failed in a kernel",
  advice: [
    "The kernel's input broke a rule that it checks. AMD_SERIALIZE_KERNEL=3 makes the traceback show the call that launched it.",
  ],
  describe: describeAssert,
} satisfies Partial<LogRule>;

export const queueRules = rulesWith({ vendor: "amd" }, [
  {
    id: "amd/queue-error",
    category: "trap",
    role: "cause",
    precedence: 1,
    triggers: ["HSA_STATUS_ERROR_", "aborting with status"],
    pattern: /HSA_STATUS_ERROR_(?<status>[A-Z_]+)|aborting with status: (?<code>0x[0-9a-f]+)/,
    summary: "a queue was stopped",
    source: "ROCR-Runtime, core/runtime/amd_aql_queue.cpp; HIP's rocdevice.cpp",
    context: { before: 12 },
    describe: describeQueueError,
  },
  {
    ...ASSERT,
    id: "amd/assert",
    triggers: ["Device-side assertion `"],
    pattern:
      /(?<![^\s\]'])(?<file>[^\s:\]']+):(?<line>\d{1,9}): (?<function>.*?): Device-side assertion `(?<condition>.*?)' failed/,
    source: "HIP's amd_device_functions.h",
  },
  {
    ...ASSERT,
    id: "amd/triton-assert",
    triggers: ["device assertion failed: '"],
    // To the line's end, since a dump of the compiler's IR holds the same text as a string.
    pattern: /device assertion failed: '(?<condition>.*?)', in (?<function>\S+) at (?<file>\S+):(?<line>\d{1,9})\s*$/,
    source: "Triton's third_party/amd/lib/TritonAMDGPUToLLVM/TargetInfo.cpp",
  },
  {
    id: "amd/hardware-exception",
    category: "hang",
    role: "symptom",
    precedence: 2,
    triggers: ["HW Exception by GPU"],
    pattern: /HW Exception by GPU.*reason ?: ?(?<reason>GPU Hang|ECC)/,
    summary: "the GPU hung and was reset",
    advice: [say.READ_THE_KERNEL_LOG, say.AFTER_A_HANG],
    source: "ROCR-Runtime, core/runtime/runtime.cpp",
    describe: ({ groups }) =>
      groups.reason === "ECC"
        ? {
            role: "cause",
            category: "hardware",
            summary: "the GPU had an uncorrectable ECC error",
            advice: [say.DRAIN_THE_NODE],
          }
        : {},
  },
  {
    id: "amd/stopped-wave",
    category: "trap",
    role: "cause",
    precedence: -2,
    triggers: ["(stopped, reason: "],
    pattern: WAVE_HEADER,
    summary: "a wave was stopped",
    source: "ROCm/rocr_debug_agent, src/debug_agent.cpp",
    describe({ groups }) {
      const meaning = meaningOf(groups.reasons);
      return meaning && { category: meaning.category, summary: `a kernel ${meaning.verb}` };
    },
  },
  {
    id: "amd/core-dump",
    category: "trap",
    role: "noise",
    triggers: ["GPU core dump failed", "GPU coredump: "],
    pattern: /GPU core dump failed|GPU coredump: /,
    summary: "the runtime could not write a GPU core",
    source: "ROCR-Runtime, libamdhsacode/lnx/amd_core_dump.cpp",
  },
]);
