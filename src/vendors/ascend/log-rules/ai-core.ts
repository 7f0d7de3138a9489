/** AI Core errors, from the lines around one. The reader then reads the logs whole, and its finding replaces this one. */
import type { Description, LogMatch, LogRule } from "../../../logs/rule.js";
import { PROOF_TRIGGERS } from "../dump/plog/fault-log.js";
import { faultsInLines } from "../dump/plog/read.js";
import { findingOf } from "../explain/finding.js";

const CORE_LINE = /core id is|errcode:\(/;

function describe({ file, line, before, after }: LogMatch): Description | undefined {
  // Each of up to 72 cores has two lines, and the first core's are enough.
  if (CORE_LINE.test(line.text) && before.slice(-2).some(({ text }) => CORE_LINE.test(text))) return undefined;
  const faults = faultsInLines([...before, line, ...after], file);
  const fault = faults.find(({ evidence }) => evidence.some((quoted) => quoted.line === line.number));
  if (!fault) return undefined;
  // The kernel's name is logged again at each later synchronisation, far from the lines that say what happened.
  const isWhole =
    fault.assertion || fault.cores.some(({ bits }) => bits.length > 0) || (fault.cores.length > 0 && fault.taskCode);
  return { ...findingOf(fault), role: isWhole ? "cause" : "symptom" };
}

export const aiCoreRule: LogRule = {
  id: "ascend/ai-core-error",
  vendor: "ascend",
  category: "trap",
  role: "cause",
  precedence: 2,
  triggers: PROOF_TRIGGERS,
  pattern: /serial ?number|errcode:\(|kernel execut|fault ?kernel_name=|Assertion `/,
  summary: "a kernel failed on an AI Core",
  advice: [],
  source: "CANN runtime, device_error_core_proc.cc",
  context: { before: 400, after: 600 },
  describe,
};
