/** What the runtime and the driver report, apart from AI Core errors. */
import { type Description, HARMLESS, type LogMatch, type LogRule } from "../../../logs/rule.js";
import { hint } from "../../../model/cause.js";
import { signatureOf } from "../../../model/finding.js";
import {
  CHECK_CALL,
  CHECK_COPY,
  CHECK_HEALTH,
  FEWER_STREAMS,
  FREE_MEMORY,
  HOST_CODE,
  hostCodeIn,
  READ_PLOGS,
  RECORD,
  RUNTIME_CODES,
} from "../dump/errors/runtime-codes.js";
import { blockRule, coded, describeBlock } from "./error-block.js";

const ERROR_CODES = "CANN runtime, error_code.json";
const FROM_CANN =
  /NPU|ACL|acl[A-Zrnm]|\brt[A-Z]|CANN|[Aa]scend|runtime result|launch failed for |\b(?:RUNTIME|GE|TORCHAIR)\b/;
const IN_PLOG = /\[ERROR\] [A-Z_]+\(\d+,/;
/** Frameworks probe for features and contexts, and the plog of a healthy run has these refusals. */
const PROBED = new Set([100000, 107000, 107002, 107003, 207000]);
/** The runtime adds this to other errors, when it fails to fetch the device's own message. */
const NO_CONTEXT = /GetDevMsg|context pointer null|ctx is NULL/;
const LATE =
  "The Python traceback is where the error was noticed, not where it happened. ASCEND_LAUNCH_BLOCKING=1 makes them the same.";
/** These say that a task failed, and not how. */
const ANY_TASK = new Set([507001, 507011, 507049]);
const ANY_FAILURE = "A bad address, a failed check and a task that timed out waiting for data all give this code.";
/** The driver gives this for any failure. It points to the machine's set-up only as a device is opened. */
const DRIVER_FAILED = 507899;
const STARTS_DEVICE = /[Ii]nit|[SG]etDevice/;
const CODE_OF_WORDS = new Map([
  ["aicore exception", 507015],
  ["vector core exception", 507035],
  ["aicore timeout", 507014],
  ["vector core timeout", 507034],
  ["aicpu exception", 507018],
  ["aicpu timeout", 507017],
  ["lost heartbeat", 507010],
]);

function describeCode(match: LogMatch, code: number | undefined): Description | undefined {
  const known = RUNTIME_CODES.get(code ?? 0);
  if (!code || !known) return undefined;
  if (PROBED.has(code) && IN_PLOG.test(match.line.text)) return HARMLESS;
  const { category, text, advice, words, waiting } = known;
  const isRefusal = category === "launch-config" || category === "install";
  const isLate = code === DRIVER_FAILED && !STARTS_DEVICE.test(match.line.text);
  const block = describeBlock(match, isRefusal);
  return {
    ...block,
    // The host's stack is that of a later call, which only reported the error.
    process: isRefusal ? block.process : { ...block.process, stack: undefined },
    category: isLate ? "unknown" : category,
    role: waiting ? "aftermath" : "symptom",
    summary: `a call returned ${code}: ${text}`,
    signature: signatureOf("ascend/code", code, block.kernel?.name),
    advice: words && !waiting && category !== "hardware" ? [LATE, advice, RECORD] : [isLate ? READ_PLOGS : advice],
    ...(ANY_TASK.has(code) && { causes: hint(ANY_FAILURE) }),
  };
}

export const runtimeRules: LogRule[] = [
  blockRule({
    id: "ascend/return-code",
    category: "trap",
    precedence: 0,
    triggers: [
      "error code",
      "runtime result",
      "ErrCode=",
      "aclnnStatus",
      "error number",
      "rrorCode",
      "retcode: ",
      ...["10", "16", "20", "50", "56"].flatMap((start) => [
        `failed: ${start}`,
        `failed:${start}`,
        `errno:${start}`,
        `ret = ${start}`,
        `return ${start}`,
        `result[${start}`,
      ]),
    ],
    pattern: HOST_CODE,
    summary: "a call returned {code}",
    advice: [],
    source: "CANN runtime, rt_error_codes.h",
    describe: (match) =>
      FROM_CANN.test(match.line.text) ? describeCode(match, hostCodeIn(match.line.text)) : undefined,
  }),
  blockRule({
    id: "ascend/task-result",
    category: "trap",
    precedence: 0,
    triggers: [...CODE_OF_WORDS.keys()],
    pattern: new RegExp(
      String.raw`(?:reason=\[?|retCode=\w+, \[|RTS_HWTS: )(?<words>${[...CODE_OF_WORDS.keys()].join("|")})`,
    ),
    summary: "a task ended with {words}",
    advice: [],
    source: "CANN runtime, stream.cc",
    describe: (match) => describeCode(match, CODE_OF_WORDS.get(match.groups.words ?? "")),
  }),
  blockRule({
    id: "ascend/torch-out-of-memory",
    category: "out-of-memory",
    role: "cause",
    isException: true,
    triggers: ["NPU out of memory"],
    pattern:
      /NPU out of memory\. Tried to allocate (?<size>[\w. ]+? [KMGTE]i?B|\d+ bytes)(?:.{0,3}\(NPU (?<device>\d+))?/,
    summary: "NPU out of memory: PyTorch could not allocate {size}",
    advice: [
      FREE_MEMORY,
      "If far more is reserved than allocated, set PYTORCH_NPU_ALLOC_CONF=expandable_segments:True.",
    ],
    source: "torch_npu, NPUCachingAllocator.cpp",
  }),
  blockRule({
    id: "ascend/out-of-memory",
    category: "out-of-memory",
    triggers: [...coded("EL0004", "EI0011"), "NPU out of memory", "Call rtMalloc fail", "driver error:out of memory"],
    summary: "device memory could not be allocated",
    advice: [
      FREE_MEMORY,
      "CANN and HCCL allocate outside the framework's pool, so leave them room: in vLLM, lower `--gpu-memory-utilization`.",
    ],
    source: ERROR_CODES,
  }),
  blockRule({
    id: "ascend/mindspore-out-of-memory",
    category: "out-of-memory",
    triggers: [
      "memory isn't enough",
      "Memory not enough",
      "Malloc device memory failed",
      "Out of Memory. Request memory size",
    ],
    pattern:
      /Device\(id:\d+\) memory isn't enough|Memory not enough[:,]|Malloc device memory failed|Out of Memory\. Request/,
    summary: "MindSpore could not allocate device memory",
    advice: [FREE_MEMORY, "`max_device_memory` sets how much of the device MindSpore takes."],
    source: "MindSpore, ascend_memory_adapter.cc",
    describe: ({ line, before, after }) =>
      [line, ...before, ...after].some(({ text }) => /ascend/i.test(text)) ? {} : undefined,
  }),
  blockRule({
    id: "ascend/out-of-streams",
    category: "out-of-memory",
    triggers: [...coded("EL0006", "EL0008", "EL0009", "EL0010", "EI0007"), "Alloc sq cq fail"],
    summary: "the device ran out of streams, events or another resource",
    advice: [FEWER_STREAMS],
    source: "https://github.com/vllm-project/vllm-ascend/issues/2629",
  }),
  blockRule({
    id: "ascend/too-many-blocks",
    category: "launch-config",
    role: "cause",
    triggers: ["coreDim", "BlockDim: [", "grid should be less than 65536"],
    pattern:
      /grid should be less than 65536|coreDim\W.{0,80}(?:invalid|greater than|65535)|[Ii]nvalid.{0,80}coreDim|(?:Kernel: \[(?<kernel>\w+)\].{0,60})?BlockDim: \[(?:6553[6-9]|655[4-9]\d|65[6-9]\d\d|6[6-9]\d{3}|[7-9]\d{4}|\d{6,})\] kernel launch failure/,
    summary: "a kernel was launched with more than 65535 blocks, or with none",
    advice: [
      "The limit is on the product of the grid. Use larger blocks or a loop in the kernel; Triton-Ascend adds that loop with TRITON_ALL_BLOCKS_PARALLEL=1.",
    ],
    source: "https://github.com/vllm-project/vllm-ascend/pull/10138",
  }),
  blockRule({
    id: "ascend/invalid-argument",
    category: "launch-config",
    precedence: -1,
    triggers: [...coded("EE1001"), "CANN error: The argument is invalid"],
    pattern: /Reason: ?(?<reason>[^[\\]{1,200})/,
    summary: "the runtime refused an argument: {reason}",
    advice: [CHECK_CALL, READ_PLOGS],
    source: ERROR_CODES,
    describe: ({ line }) => (IN_PLOG.test(line.text) || NO_CONTEXT.test(line.text) ? HARMLESS : {}),
  }),
  blockRule({
    id: "ascend/ai-cpu",
    category: "trap",
    triggers: ["during AICPU execution", "Aicpu kernel execute failed", "AI CPU kernel execution failed"],
    summary: "an operator failed on the device's AI CPU",
    advice: [
      "AI CPU operators check their inputs, most often indices and shapes. The reason is in the device's own log, under `debug/device-N/` beside the plogs.",
      LATE,
    ],
    source: "CANN runtime, device_error_core_proc.cc",
    describe({ line, after }) {
      const name = [line, ...after]
        .map(({ text }) => /(?:fault op_name|kernelName|kernel_name)=(\w[\w/.-]*\w)/.exec(text)?.[1])
        .find(Boolean);
      return name ? { kernel: { name } } : {};
    },
  }),
  blockRule({
    id: "ascend/copy-failed",
    category: "memory-fault",
    triggers: ["sdma error", "Memory async copy failed"],
    pattern: /there is a (?:fftsplus )?sdma error|RTS_HWTS: hwts sdma error|Memory async copy failed/,
    summary: "a copy by the device's DMA engine failed",
    advice: [CHECK_COPY, READ_PLOGS],
    source: "https://github.com/vllm-project/vllm-ascend/issues/116",
  }),
  blockRule({
    id: "ascend/hardware",
    category: "hardware",
    precedence: 3,
    triggers: ["lost heartbeat", "UCE ERROR", "HBM MULTI BIT ECC ERROR"],
    pattern: /Device\[(?<device>\d+)\] lost heartbeat|UCE ERROR|HBM MULTI BIT ECC ERROR/,
    summary: "the device's memory has an uncorrectable error",
    advice: [CHECK_HEALTH],
    source: "torch_npu, NPUException.h",
    describe: ({ groups }) =>
      groups.device ? { summary: "the device stopped answering: its heartbeat was lost" } : {},
  }),
  blockRule({
    id: "ascend/wait-timeout",
    category: "hang",
    role: "aftermath",
    triggers: [...coded("EE1002"), "event wait timeout occurred"],
    summary: "a wait for the device timed out",
    advice: ["Look for an earlier error on the other ranks, or a kernel that does not finish.", READ_PLOGS],
    source: ERROR_CODES,
  }),
];
