/** A HIP error by its text or its name, as PyTorch, llama.cpp, a check macro or SCALE words it. */
import { groupsIn, isSourceCode, quote, wasSurvived } from "../../../logs/quote.js";
import type { Description, LogMatch, LogRule, RuleRole } from "../../../logs/rule.js";
import { noticedAt, raisedAt, TRACEBACK_LINES } from "../../../logs/traceback.js";
import { factsOf } from "../../../model/facts.js";
import { signatureOf } from "../../../model/finding.js";
import type { Category } from "../../../model/report.js";
import * as say from "./advice.js";

type HipError = [
  name: string,
  texts: string[],
  category: Category,
  role: RuleRole,
  meaning: string,
  ...advice: string[],
];

const LATE = [say.REPORTED_LATE, say.RECORD_A_SCENE];

function noCode(name: string, texts: string[], meaning = "the program has no code for this GPU"): HipError {
  return [name, texts, "install", "cause", meaning, say.BUILD_FOR_THIS_GPU, say.CHECK_THE_INSTALL];
}

/** From `hipGetErrorString`. HIP copied CUDA's words, and older releases printed the name alone. */
const HIP_ERRORS: HipError[] = [
  [
    "IllegalAddress",
    ["an illegal memory access was encountered"],
    "memory-fault",
    "symptom",
    "a kernel touched an invalid address",
    ...LATE,
  ],
  ["Assert", ["device-side assert triggered"], "device-assert", "symptom", "an assertion failed in a kernel", ...LATE],
  [
    "LaunchFailure",
    ["unspecified launch failure"],
    "memory-fault",
    "symptom",
    "a kernel faulted, or the GPU was reset",
    say.READ_THE_KERNEL_LOG,
    ...LATE,
  ],
  ["LaunchTimeOut", ["the launch timed out"], "hang", "symptom", "a kernel ran too long", say.AFTER_A_HANG],
  [
    "ECCNotCorrectable",
    ["uncorrectable ECC error"],
    "hardware",
    "cause",
    "the GPU's memory failed",
    say.DRAIN_THE_NODE,
  ],
  ["OutOfMemory", ["out of memory"], "out-of-memory", "cause", "the GPU could not allocate", say.FREE_SOME_MEMORY],
  [
    "InvalidConfiguration",
    ["invalid configuration argument"],
    "launch-config",
    "cause",
    "a launch was refused",
    say.CHECK_THE_LAUNCH,
  ],
  [
    "LaunchOutOfResources",
    ["too many resources requested for launch"],
    "launch-config",
    "cause",
    "a launch was refused",
    say.FEWER_REGISTERS,
  ],
  noCode("InvalidDeviceFunction", ["invalid device function"]),
  noCode("NoBinaryForGpu", ["no kernel image is available", "Unable to find code object for all current devices"]),
  noCode("InvalidImage", ["device kernel image is invalid"], "the program's code does not suit this GPU"),
  noCode(
    "SharedObjectInitFailed",
    ["shared object initialization failed"],
    "the program's code could not be loaded on this GPU",
  ),
  [
    "NoDevice",
    ["no ROCm-capable device is detected", "No HIP GPUs are available"],
    "install",
    "symptom",
    "ROCm sees no GPU",
    "The user must be able to open /dev/kfd and /dev/dri, in a container too.",
    say.CHECK_THE_INSTALL,
  ],
];

const SPEAKS_OF_HIP = /\b(?:HIP|ROCm|ROCM)\b|\bhip[A-Z]|redscale::/;
/** Ports keep printing "CUDA error", so only the lines around it show whose GPU it was. */
const ON_AMD =
  /found \d+ ROCm devices|\bROCm(?:\d|_Host)\b|^\s*hip[A-Z]\w+\(|, gfx[0-9a-f]{3,4}\b|AMD_SERIALIZE_KERNEL|TORCH_USE_HIP_DSA|redscale::/;
const WHERE_CAUGHT =
  /^\s*current device: |^Exception raised from |^ggml_\w+: .*failed|failed to allocate|^\s+(?:hip|ggml_)\w+\(/;
/** HIP's own trace shows every error that a call returned, and programs handle many. */
const TRACE_LINE = /^:[1-4]:\w+\.cpp/;

function describeError([name, , , role]: HipError, match: LogMatch): Description | undefined {
  const { line, before, after } = match;
  const ported = () =>
    /CUDA error|cudaMalloc failed/.test(line.text) && [...before, ...after].some(({ text }) => ON_AMD.test(text));
  // The runtime prints its own fatal errors in quotes.
  const isQuoted = (isSourceCode(line.text) && !line.text.startsWith('"hipError')) || /Search for `hip/.test(line.text);
  if (isQuoted || !(SPEAKS_OF_HIP.test(line.text) || ported())) return undefined;
  const late = role === "symptom";
  const { device } = groupsIn(after.slice(0, 2), /current device: (?<device>\d+)/);
  const listed = before.findLast(
    ({ text }) => device !== undefined && text.trimStart().startsWith(`Device ${device}: `),
  );
  const { deviceName, target } = groupsIn(listed ? [listed] : [], /: (?<deviceName>[^,]+)(?:, (?<target>gfx\w+))?/);
  const caught = [...before.slice(-2), ...after].filter(({ text }) => WHERE_CAUGHT.test(text)).slice(0, 3);
  return {
    ...(!late && (wasSurvived(line) || TRACE_LINE.test(line.text)) && { role: "warning" }),
    signature: signatureOf("hip-error", name),
    process: { ...(late ? {} : raisedAt(before).process), ...(device && { device: Number(device), deviceName }) },
    facts: [...factsOf({ error: `hipError${name}`, target }), ...(late ? noticedAt(before) : [])],
    evidence: quote(match, ...caught, listed),
  };
}

export const hipErrorRules: LogRule[] = HIP_ERRORS.map((error) => {
  const [name, texts, category, role, meaning, ...advice] = error;
  return {
    id: `amd/hip-${name}`,
    vendor: "amd",
    category,
    role,
    // Outranks NVIDIA's rules for the same words, but not the runtime's own message.
    precedence: 0.5,
    triggers: [...texts, `hipError${name}`],
    pattern: new RegExp([...texts, `hipError${name}\\b`].join("|")),
    summary: `${meaning}: ${texts[0]}`,
    advice,
    source: "HIP runtime API, enum hipError_t",
    context: { before: TRACEBACK_LINES, after: 8 },
    describe: (match) => describeError(error, match),
  };
});
