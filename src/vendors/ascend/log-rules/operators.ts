/** Operators that CANN lacks, refuses or cannot compile. */
import type { LogRule } from "../../../logs/rule.js";
import { MATCH_VERSIONS, READ_PLOGS } from "../dump/errors/runtime-codes.js";
import { blockRule, coded } from "./error-block.js";

const ERROR_CODES = "CANN runtime, error_code.json";
const CHECK_ARGUMENTS = "Check the shapes, dtypes and formats against the operator's documentation for this chip.";

export const operatorRules: LogRule[] = [
  blockRule({
    id: "ascend/operator-missing",
    category: "missing-api",
    role: "cause",
    triggers: ["not in libopapi.so"],
    pattern: /(?<name>aclnn\w+) or \w+ not in libopapi\.so/,
    summary: "the installed CANN has no operator `{name}`",
    advice: [
      "Upgrade CANN to the release that the framework asks for. For a custom operator, install its package and source its `set_env.bash`.",
    ],
    source: "https://github.com/vllm-project/vllm-ascend/issues/5056",
    // torch_npu says this too when it falls back to the older operator library.
    describe: ({ line }) => (/Will call|Warning/.test(line.text) ? undefined : {}),
  }),
  blockRule({
    id: "ascend/operator-binary",
    category: "install",
    precedence: 2,
    namesOperator: true,
    triggers: [
      "does not has any binary",
      "Parse dynamic kernel config fail",
      "binary_info_config.json",
      "Cannot find bin of op",
      "Cannot find binary for op",
      "does not support opType",
    ],
    pattern:
      /any binary|kernel config fail|read binary_info_config\.json failed|Cannot find bin|does not support opType/,
    summary: "the operator has no kernel for this chip and these types in the installed CANN",
    advice: [
      MATCH_VERSIONS,
      "If other operators work, this chip lacks that dtype: the 310P and the first 910 have no bfloat16.",
    ],
    source: "https://github.com/vllm-project/vllm-ascend/issues/3046",
  }),
  blockRule({
    id: "ascend/operator-unsupported",
    category: "missing-api",
    triggers: coded("EZ3002", "EZ3003", "EZ0501", "EZ9010"),
    pattern: /[Oo]ptype \[(?<kernel>[^\]]+)\]/,
    summary: "CANN has no `{kernel}` operator for this chip, dtype and format",
    advice: ["Cast to a type that the chip supports, replace the operator, or upgrade CANN."],
    source: ERROR_CODES,
  }),
  blockRule({
    id: "ascend/mindspore-operator",
    category: "missing-api",
    triggers: ["any available kernel info for"],
    pattern: /kernel info for: (?<kernel>\w+).*Ascend/,
    summary: "MindSpore has no `{kernel}` operator for Ascend",
    advice: ["Replace the operator, or upgrade MindSpore and CANN."],
    source: "https://github.com/mindspore-lab/mindcv/issues/650",
  }),
  blockRule({
    id: "ascend/operator-compile",
    category: "compile-error",
    triggers: ["Failed to compile Op", "Failed to precompile Op", "Compile op["],
    pattern: /Failed to (?:pre)?compile Op \[(?<name>[^\],]+)|Compile op\[(?<other>[^\],]+),?\] failed/,
    summary: "CANN could not compile the operator `{name}{other}`",
    advice: [
      "The lines after the error have the compiler's reason. With torch_npu, `torch.npu.set_compile_mode(jit_compile=False)` uses prebuilt kernels instead.",
    ],
    source: "https://github.com/vllm-project/vllm-omni/issues/890",
    describe: ({ groups }) => ({ kernel: { name: groups.name ?? groups.other ?? "" } }),
  }),
  blockRule({
    id: "ascend/hccl-buffer",
    category: "launch-config",
    namesOperator: true,
    triggers: ["HCCL_BUFFSIZE is too"],
    summary: "HCCL's buffer is too small for the operator",
    advice: ["Set HCCL_BUFFSIZE, in MB, to at least the size that the message gives."],
    source: "https://github.com/vllm-project/vllm-ascend/pull/5287",
  }),
  blockRule({
    id: "ascend/operator-argument",
    category: "launch-config",
    namesOperator: true,
    triggers: coded("EZ1001", "EZ0001", "EZ0002", "EZ0003", "EZ0005", "EZ0006", "EZ0007"),
    summary: "an operator refused its arguments",
    advice: [CHECK_ARGUMENTS],
    source: ERROR_CODES,
  }),
  blockRule({
    id: "ascend/operator-tiling",
    category: "launch-config",
    triggers: ["do tiling failed"],
    pattern: /(?<kernel>\w+) do tiling failed/,
    summary: "`{kernel}` found no tiling for these shapes",
    advice: ["The check that failed is named just before this message, here or in the plog.", CHECK_ARGUMENTS],
    source: "https://github.com/vllm-project/vllm-ascend/issues/4051",
  }),
  blockRule({
    id: "ascend/atb-setup",
    category: "launch-config",
    precedence: 0,
    triggers: ["Operation setup failed"],
    pattern: /(?<kernel>\w+Operation) setup failed/,
    summary: "the ATB operator `{kernel}` could not be set up for its arguments",
    advice: [
      "ATB's own log names the check that failed: set ASDOPS_LOG_LEVEL=ERROR and ASDOPS_LOG_TO_STDOUT=1.",
      CHECK_ARGUMENTS,
    ],
    source: "https://github.com/vllm-project/vllm-ascend/issues/2658",
  }),
  blockRule({
    id: "ascend/operator-failed",
    category: "launch-config",
    precedence: -1,
    namesOperator: true,
    triggers: ["call aclnn"],
    pattern: /call (?<name>aclnn\w+) failed/,
    summary: "`{name}` could not be launched",
    advice: ["After a device error every launch fails, so look for an earlier one.", READ_PLOGS],
    source: "torch_npu, op_api_common.h",
  }),
  blockRule({
    id: "ascend/queue-failed",
    category: "launch-config",
    role: "ordinary",
    triggers: ["The Inner error is reported as above"],
    summary: "an operator failed in torch_npu's task queue, and the reason is not in this log",
    advice: [READ_PLOGS],
    source: "torch_npu, NPUQueue.cpp",
  }),
];
