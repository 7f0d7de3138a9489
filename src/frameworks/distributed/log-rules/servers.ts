/** vLLM, SGLang, JAX and TensorFlow, in the words that they use on every vendor. */
import { isSourceCode } from "../../../logs/quote.js";
import { type LogRule, rulesWith } from "../../../logs/rule.js";
import { raisedAt, TRACEBACK_LINES } from "../../../logs/traceback.js";
import { factsOf } from "../../../model/facts.js";
import { FIND_THE_DEAD_PEER } from "./collectives.js";

const SERVERS = "vllm-project/vllm, vllm/v1; sgl-project/sglang, python/sglang/srt/managers";
const FIND_THE_STUCK_KERNEL =
  "Look above for a worker that failed first. If none did, `faultscene run --hang 120 -- COMMAND` shows the kernel that is stuck.";
/** vLLM says this every minute, in healthy servers too. */
const STILL_WAITING = "No available shared memory broadcast block";

const ANYWHERE = {
  vendor: "none",
  source: SERVERS,
  describe: ({ line }) => (isSourceCode(line.text) ? undefined : {}),
} satisfies Partial<LogRule>;

export const serverRules = rulesWith(ANYWHERE, [
  {
    id: "jobs/xla-out-of-memory",
    category: "out-of-memory",
    role: "cause",
    triggers: ["RESOURCE_EXHAUSTED: ", "OOM when allocating tensor"],
    pattern:
      /RESOURCE_EXHAUSTED: .*?(?:[Oo]ut of memory|Failed to allocate)(?:.*?(?:allocate|for) (?<size>[\d.]+ ?(?:[KMGT]i?B|bytes)))?|OOM when allocating tensor/,
    summary: "the device is out of memory",
    advice: [
      "Lower the batch size. JAX and TensorFlow take most of the device as they start, so run one process on it, or set XLA_PYTHON_CLIENT_MEM_FRACTION.",
    ],
    source: "JAX documentation, GPU memory allocation",
    context: { before: TRACEBACK_LINES },
    describe: ({ before, groups }) => ({ ...raisedAt(before), facts: factsOf({ "asked for": groups.size }) }),
  },
  {
    id: "jobs/no-room-for-cache",
    category: "out-of-memory",
    role: "cause",
    triggers: [
      "No available memory for the cache blocks",
      "that can be stored in KV cache",
      "larger than the available KV cache memory",
      "Not enough memory. Please try to increase",
    ],
    summary: "the model's weights leave too little device memory for the KV cache",
    advice: [
      "Shorten the context, raise `--gpu-memory-utilization` (vLLM) or `--mem-fraction-static` (SGLang), or spread the model over more devices.",
    ],
  },
  {
    id: "jobs/device-in-use",
    category: "out-of-memory",
    role: "cause",
    triggers: ["on startup is less than desired"],
    summary: "the device has less free memory than the server was told to take",
    advice: ["End the other processes on the device, or lower `--gpu-memory-utilization`."],
  },
  {
    id: "jobs/server-stuck",
    category: "hang",
    role: "aftermath",
    triggers: [
      "RPC call to ",
      "Engine iteration timed out",
      "atchdog timeout (self",
      "RayChannelTimeoutError: ",
      "DeepEP timeout",
      "DeepEP error: CPU recv timeout",
    ],
    pattern:
      /RPC call to \w+ timed out|Engine iteration timed out|atchdog timeout \(self|RayChannelTimeoutError: System|DeepEP .*timeout/,
    summary: "a server's worker stopped answering",
    advice: [FIND_THE_STUCK_KERNEL],
  },
  {
    id: "jobs/server-waiting",
    category: "hang",
    role: "warning",
    triggers: [STILL_WAITING],
    summary: "vLLM went on waiting for a worker",
    advice: ["At start-up, that may be a long compilation.", FIND_THE_STUCK_KERNEL],
    context: { after: 5 },
    describe: ({ after }) =>
      after.every(({ text }) => text.includes(STILL_WAITING) || !/\w/.test(text)) ? {} : undefined,
  },
  {
    id: "jobs/server-died",
    category: "communication",
    role: "noise",
    failure: { says: "relay", isOwned: false, isFatal: true },
    triggers: [
      "EngineDeadError: ",
      "Engine core initialization failed",
      "died unexpectedly",
      "Received sigquit from a child",
    ],
    summary: "the server shut down after its engine or a worker died",
  },
  {
    id: "jobs/onnx-arena",
    category: "out-of-memory",
    role: "cause",
    precedence: -1,
    triggers: ["Failed to allocate memory for requested buffer"],
    summary: "ONNX Runtime's arena could not grow",
    advice: [
      "Lower the batch or input size, raise `gpu_mem_limit`, or set `arena_extend_strategy` to `kSameAsRequested`.",
    ],
    source: "microsoft/onnxruntime, core/framework/bfc_arena.cc",
  },
  {
    id: "jobs/xla-rendezvous",
    category: "hang",
    role: "aftermath",
    triggers: ["Termination timeout for `"],
    pattern: /Termination timeout for `.*` of (?<seconds>\d+) seconds exceeded/,
    summary: "XLA's devices did not all reach a collective in {seconds} s",
    advice: ["Look above for a device that failed first, often of too little memory."],
    source: "openxla/xla, xla/service/rendezvous.cc",
  },
  {
    id: "jobs/jax-coordinator",
    category: "communication",
    role: "aftermath",
    followsAnyExit: true,
    triggers: ["JAX distributed service detected fatal"],
    summary: "JAX's coordination service lost a process",
    advice: [FIND_THE_DEAD_PEER],
    source: "openxla/xla, xla/pjrt/distributed/client.h",
  },
]);
