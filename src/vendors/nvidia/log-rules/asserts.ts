/** A failed `assert` in device code: one line for each thread, often thousands. */
import { describePrintedAssert } from "../../../frameworks/pytorch/printed-asserts.js";

import { dim3From } from "../../../logs/quote.js";
import { type Description, type LogMatch, rulesWith } from "../../../logs/rule.js";
import { signatureOf } from "../../../model/finding.js";
import * as say from "./advice.js";

const SOURCE = "CUDA C++ Programming Guide, Assertion";
const PLACE = String.raw`(?<![^\s\]\x60|'"])(?<file><[^<>]+>|(?:[A-Z]:)?[^\s:\]\x60|]+):(?<line>\d{1,9}): `;
const THREAD = String.raw`block: \[(?<block>[\d, ]+)\], thread: \[(?<thread>[\d, ]+)\]`;

export const assertRules = rulesWith({ vendor: "nvidia", category: "device-assert", role: "cause" }, [
  {
    id: "nvidia/assert",
    precedence: 1,
    triggers: ["], thread: ["],
    pattern: new RegExp(
      `${PLACE}(?:(?<function>(?:(?!:\\d+: ).)+?): )?${THREAD} Assertion \x60?(?<condition>.*?)\x60? failed`,
    ),
    summary: "an assertion failed",
    advice: ["The same input on the CPU usually raises an error that names the bad value.", say.RECORD_A_SCENE],
    source: SOURCE,
    describe: describeAssert,
  },
  {
    // Ranks that print at once cut each other's lines, and a paste may have lost the start.
    id: "nvidia/assert-fragment",
    role: "symptom",
    precedence: 1,
    triggers: ["] Assertion "],
    pattern: /\d\] Assertion [^\n]{3}/,
    summary: "an assertion failed in a kernel, and its line is cut",
    advice: [say.RECORD_A_SCENE],
    source: SOURCE,
  },
  {
    id: "nvidia/printed-assert",
    triggers: [", condition: ", " Assertion `"],
    pattern:
      /(?:Assertion failed|Error): (?<file>\S+\.(?:cuh?|h)):(?<line>\d{1,9})(?:, condition: (?<condition>.+)| Assertion `(?<quoted>.+?)` failed)/,
    summary: "",
    advice: [say.RECORD_A_SCENE],
    source: "The macros that print and trap: DeepEP's EP_DEVICE_ASSERT, DeepGEMM's, and PaddlePaddle's PADDLE_ENFORCE",
    describe({ groups: { file, line, condition, quoted } }) {
      const text = (condition ?? quoted ?? "").replace(/'?\s*$/, "");
      return {
        summary: `assertion \`${text.replaceAll("`", "'")}\` failed in a kernel`,
        signature: signatureOf("device-assert", line, text),
        stack: [{ file, line: Number(line) }],
      };
    },
  },
  {
    id: "nvidia/julia-exception",
    vendor: "none",
    triggers: ["was thrown during kernel execution"],
    pattern: /ERROR: an? (?<exception>[\w -]+) was thrown/,
    summary: "a Julia kernel threw an exception: {exception}",
    advice: ["Run Julia with `-g2` for the kernel's stack."],
    source: "JuliaGPU/CUDA.jl, src/device/runtime.jl",
  },
]);

function describeAssert(match: LogMatch): Description | undefined {
  const { groups } = match;
  const { line, condition = "" } = groups;
  if (/block: \[|thread: \[|Assertion `/.test(`${groups.function} ${condition}`)) return undefined;
  const { kernel, stack, causes } = describePrintedAssert(match);
  return {
    summary: `assertion \`${condition.replaceAll("`", "'")}\` failed in ${kernel ? `\`${kernel.name}\`` : "a kernel"}`,
    // Without the file's name: ranks that print at once often cut it, and a generated file's name changes.
    signature: signatureOf("device-assert", line, condition),
    kernel,
    block: dim3From(groups.block),
    thread: dim3From(groups.thread),
    stack,
    causes,
  };
}
