/** HCCL, the collectives library. */
import type { LogRule } from "../../../logs/rule.js";
import { FIND_PEER, READ_PLOGS } from "../dump/errors/runtime-codes.js";
import { CONNECT_TRIGGERS, ROCE_TRIGGERS, TIMEOUT_TRIGGERS } from "../hccl/lines.js";
import { type BlockRuleFields, blockRule, coded } from "./error-block.js";

export const CHECK_NETWORK =
  "Check the devices' own network with `hccn_tool -i ID -link -g` and `-net_health -g`, and that `-tls -g` is the same on all of them.";
/** `HcclResult`, from hccl_types.h. */
const RESULTS = [
  "",
  "a bad argument",
  "a null pointer",
  "a memory error",
  "an internal error",
  "not supported",
  "a resource was not found",
  "a resource is unavailable",
  "a system call failed",
  "a timeout",
  "a file could not be opened",
  "a TCP connection failed",
  "a RoCE connection failed",
  "a TCP transfer failed",
  "a RoCE transfer failed",
  "the runtime failed",
  "the driver failed",
  "the profiler failed",
  "the compiler failed",
  "a network error",
];

const hcclRule = (fields: Omit<BlockRuleFields, "category" | "source"> & Partial<LogRule>) =>
  blockRule({ category: "communication", source: "CANN runtime, error_code.json", ...fields });

const PLOG_WAITS: (Pick<LogRule, "id" | "triggers" | "summary" | "advice"> & Partial<LogRule>)[] = [
  {
    id: "ascend/hccl-plog-connect",
    triggers: CONNECT_TRIGGERS,
    pattern: /HCCL\(\d|\(\d+\) +\|.*\| +(?:server|client) +\|/,
    summary: "HCCL could not connect to a peer in time",
    advice: [CHECK_NETWORK],
  },
  {
    id: "ascend/hccl-plog-timeout",
    category: "hang",
    triggers: TIMEOUT_TRIGGERS,
    pattern: /HCCL\(\d/,
    summary: "an HCCL collective timed out, waiting for another rank",
    advice: [FIND_PEER],
  },
  {
    id: "ascend/hccl-plog-roce",
    triggers: ROCE_TRIGGERS,
    summary: "a device got no answer over RoCE",
    advice: [CHECK_NETWORK],
  },
];

export const hcclRules: LogRule[] = [
  hcclRule({
    id: "ascend/hccl-start",
    triggers: coded("EJ0001"),
    summary: "HCCL could not start its network process on the device",
    advice: [
      "An earlier job may still hold the device: end the processes that `npu-smi info` lists, wait 10 seconds and start again.",
    ],
  }),
  hcclRule({
    id: "ascend/hccl-port",
    triggers: [...coded("EJ0003"), "Failed to bind the IP port", "whether the port is being used"],
    summary: "HCCL could not listen on its port, which another process holds",
    advice: [
      "Give each job its own HCCL_IF_BASE_PORT. For several processes on one device, set HCCL_NPU_SOCKET_PORT_RANGE and HCCL_HOST_SOCKET_PORT_RANGE.",
    ],
    source: "https://github.com/vllm-project/vllm-ascend/issues/405",
  }),
  hcclRule({
    id: "ascend/hccl-link",
    triggers: coded("EJ0002", "EJ0004", "EI0010", "EI0012", "EI0013"),
    summary: "a link between devices is down, or failed during a collective",
    advice: ["If the peer that the message names logged an error first, that is the cause.", CHECK_NETWORK],
  }),
  hcclRule({
    id: "ascend/hccl-mismatch",
    triggers: coded("EI0005"),
    summary: "the ranks called a collective with different arguments",
    advice: [
      "Every rank must call the same collectives in the same order, with the same count and dtype, and the same HCCL settings.",
    ],
  }),
  hcclRule({
    id: "ascend/hccl-configuration",
    triggers: coded("EI0001", "EI0003", "EI0004", "EI0014", "EI0016", "EI0017"),
    summary: "HCCL refused its rank table, a variable or an argument",
    advice: ["The message names the value. Check too that no two ranks use one device."],
  }),
  hcclRule({
    id: "ascend/hccl-version",
    category: "install",
    triggers: coded("EI0008"),
    summary: "the ranks have different versions of HCCL",
    advice: ["Install the same CANN on every host."],
  }),
  hcclRule({
    id: "ascend/hccl-connect",
    role: "aftermath",
    triggers: [...coded("EI0006", "EI0009", "EI0015"), "Getting socket times out", "Transport init error"],
    summary: "HCCL could not connect to a peer in time",
    advice: [
      "Look for a rank that failed or started late; HCCL_CONNECT_TIMEOUT, 120 seconds by default, sets how long the others wait.",
      CHECK_NETWORK,
    ],
  }),
  hcclRule({
    id: "ascend/hccl-timeout",
    category: "hang",
    role: "aftermath",
    triggers: [...coded("EI0002"), "hccl fftsplus task timeout", "notify wait timeout"],
    summary: "an HCCL collective timed out, waiting for another rank",
    advice: [FIND_PEER],
    source: "https://github.com/InternLM/lmdeploy/issues/3354",
  }),
  // The reader follows these from process to process, and its finding takes their place.
  ...PLOG_WAITS.map((fields) => hcclRule({ role: "aftermath", precedence: 0, source: "cann/hcomm", ...fields })),
  hcclRule({
    id: "ascend/hccl-call",
    role: "aftermath",
    precedence: -1,
    triggers: ["HCCL function error", "HCCL error in", "HcclCommInit", "call hccl api failed", "HCCL_SUCCESS"],
    pattern:
      /HCCL function error: (?:\w+::)*(?<call>\w+)|HCCL error in|(?<init>HcclCommInit\w*) fail|call hccl api failed|Check failed: .*HCCL_SUCCESS/,
    summary: "an HCCL call failed",
    advice: [READ_PLOGS],
    source: "torch_npu, HCCLUtils.hpp",
    describe({ line, before, groups }) {
      if (
        line.text.includes("call hccl api failed") &&
        before.slice(-3).some(({ text }) => /HCCL (?:function )?error/.test(text))
      )
        return undefined;
      const [call, result] = [
        groups.call ?? groups.init,
        RESULTS[Number(/error(?: code is |:)(\d{1,2})\b/.exec(line.text)?.[1])],
      ];
      return call ? { summary: `\`${call}\` failed${result ? `: ${result}` : ""}` } : {};
    },
  }),
  hcclRule({
    id: "ascend/hccl-watchdog",
    role: "noise",
    triggers: ["HCCL watchdog thread terminated"],
    summary: "HCCL's watchdog ended the process",
    advice: [],
    source: "torch_npu, ProcessGroupHCCL.cpp",
  }),
];
