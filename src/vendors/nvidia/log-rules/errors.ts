/** A CUDA error by its text or its name, in whatever words PyTorch, JAX, CuPy, llama.cpp or a macro wrapped it. */

import { groupsIn, isSourceCode, quote, wasSurvived } from "../../../logs/quote.js";
import type { Description, LogMatch, LogRule } from "../../../logs/rule.js";
import { noticedAt, raisedAt, TRACEBACK_LINES } from "../../../logs/traceback.js";
import { hint } from "../../../model/cause.js";
import { factsOf } from "../../../model/facts.js";
import { signatureOf } from "../../../model/finding.js";
import { whereCaught } from "./caught.js";
import { CUDA_ERRORS, type CudaError } from "./error-table.js";

const SPEAKS_OF_CUDA = /cuda|\bcu[A-Z]\w|cublas|cudnn|cutlass|cupy|\.cuh?\b|GPUassert|nvidia|thrust::|\bTRT\b/i;
/** Other runtimes copied CUDA's wording. */
const OTHER_RUNTIME = /\b(?:HIP|ROCm|ROCM|MUSA|NPU|SYCL|XPU|Vulkan)\b|\bhip[A-Z]|hipError|HIP_ERROR/;
/** PyTorch's pointer to the manual, what NCCL tries and does without, and a compiler's remark on code that names an error. */
const NOT_AN_ERROR = /Search for `cuda|NCCL INFO|\d\)?: (?:warning|note|remark)\b|^\s*\d+ \| /;
/** The sanitizer lists every call that fails, those that libraries expect to as well, and TensorFlow goes on without a GPU. */
const MAY_BE_HANDLED = /=== Program hit |failed call to cuInit/;
const FIRST_CALL = /\bcuInit\b|cudaGetDeviceCount/;

/** What stands before an error's text in a message, and never in a sentence that merely has those words. */
const LEAD_IN = String.raw`(?:[:('"=[,\d-]|\b(?:[Ee]rror|ERROR|[Ff]ailure|failed|with|returned|CUDA|Cuda)) *`;
/** A failed check spells the statuses that it allows, not the one that it got. */
const NOT_COMPARED = "(?<![=!]= ?)";
/** Before CUDA 10.1 these had other codes, which nothing has taken since. */
const OLD_CODES: Record<string, number> = { 48: 209, 59: 710, 73: 715, 74: 716, 77: 700 };
/** The codes under 100 that mean the same in every release, or are known only from recent ones. */
const STABLE_LOW_CODES = [1, 2, 9, 35];

const CUDA_ERROR = {
  vendor: "nvidia",
  source: "CUDA Runtime API, enum cudaError; CUDA Driver API, enum CUresult",
  context: { before: TRACEBACK_LINES, after: 8 },
} satisfies Partial<LogRule>;

function ruleFor(error: CudaError): LogRule {
  const { code, category, role, texts, names, advice } = error;
  const wordings = texts.map((text) => `${error.common ? LEAD_IN : ""}${text.replace(/[()]/g, "\\$&")}`);
  return {
    ...CUDA_ERROR,
    id: `nvidia/error-${code}`,
    category,
    role,
    precedence: error.vague ? -1 : 0,
    triggers: [...texts, ...names],
    pattern: new RegExp([...wordings, ...names.map((name) => `${NOT_COMPARED}${name}\\b`)].join("|")),
    summary: summaryOf(error),
    advice,
    describe: (match) => describeError(error, match),
  };
}

/** Some programs print only the code. The rule is the last to be tried, since a text says more. */
const byNumberRule: LogRule = {
  ...CUDA_ERROR,
  id: "nvidia/error-code",
  category: "memory-fault",
  role: "aftermath",
  precedence: -1,
  triggers: [
    ...["CUDA", "Cuda", "cuda"].flatMap((cuda) =>
      ["err", "Err", "ERR", "fail", "Fail", "driver e", "runtime e", "Runtime E"].map((word) => `${cuda} ${word}`),
    ),
    "cudaError",
    "returned error ",
    "returned code ",
    "failed with error ",
    "== cudaSuccess (",
  ],
  pattern:
    /(?:\bcuda ?(?:driver |runtime )?(?:error|failure)(?: code)?|\bcu(?:da)?[a-z_\d]+(?:\(\))? returned (?:error|code)|\bcuda \w+ failed with error|== cudaSuccess)[:= (]{1,3}(?<code>\d{1,3})(?![\w.:]\w| +(?:time|of\b))\b/i,
  summary: "",
  advice: [],
  describe(match) {
    const printed = Number(match.groups.code);
    const code = OLD_CODES[printed] ?? (printed >= 100 || STABLE_LOW_CODES.includes(printed) ? printed : undefined);
    const error = CUDA_ERRORS.find((known) => known.code === code);
    const described = error && describeError(error, match);
    if (!error || !described) return undefined;
    const { category, role, advice } = error;
    return { category, role, advice, summary: summaryOf(error), ...described };
  },
};

export const cudaErrorRules: LogRule[] = [...CUDA_ERRORS.map(ruleFor), byNumberRule];

function summaryOf({ meaning, texts }: CudaError): string {
  return `${meaning}: ${texts[0]}`;
}

function describeError(error: CudaError, match: LogMatch): Description | undefined {
  const { line, before, after } = match;
  const isCuda = SPEAKS_OF_CUDA.test(line.text);
  if (OTHER_RUNTIME.test(line.text) || NOT_AN_ERROR.test(line.text) || isSourceCode(line.text)) return undefined;
  // C++ prints an exception's type on one line, and its text on the next.
  const thrown = line.text.includes("what():") ? before.slice(-1) : [];
  if (error.common && ![line, ...thrown].some(({ text }) => namesCudaError(error, text))) return undefined;
  // Inside NCCL, a refused call is a transport that could not be set up, and NCCL's own rules tell of that.
  if (error.vague && error.role === "aftermath" && line.text.includes("NCCL WARN")) return undefined;
  const late = error.role === "symptom";
  const { device, caller } = groupsIn(after.slice(0, 2), /current device: (?<device>\d+), in function (?<caller>\w+)/);
  return {
    // That category has a node drained, so a line that does not prove it leaves it to the suspects.
    ...(error.role === "aftermath" && error.category === "hardware" && { category: "unknown" }),
    // Whatever the code, a failure of the very first call is the machine's set-up.
    ...(error.category !== "out-of-memory" && FIRST_CALL.test(line.text) && { category: "install" }),
    ...(error.role === "ordinary" && FIRST_CALL.test(line.text) && { role: "aftermath" }),
    ...(!late && (wasSurvived(line) || MAY_BE_HANDLED.test(line.text)) && { role: "warning" }),
    vendor: isCuda || [...before.slice(-3), ...after].some(({ text }) => SPEAKS_OF_CUDA.test(text)) ? "nvidia" : "none",
    signature: signatureOf("cuda-error", error.code),
    process: { ...(late ? {} : raisedAt(before).process), ...(device && { device: Number(device) }) },
    facts: [
      ...factsOf({ error: `${error.names[0]} (${error.code})` }),
      ...factsOf({ "noticed in": caller }, "symbols"),
      ...(late ? noticedAt(before) : []),
    ],
    evidence: quote(match, ...whereCaught(match)),
    causes: hint(error.suspect),
  };
}

/** Everyday words count only beside CUDA's name, and not when a path in the line is all that has it. */
function namesCudaError({ names }: CudaError, text: string): boolean {
  const words = text.replace(/\S*\/\S*(?<!\.cuh?\S{0,8})(?=\s|$)/g, "");
  return names.some((name) => text.includes(name)) || SPEAKS_OF_CUDA.test(words);
}
