/** A CUDA error by its text or its name, in whatever words PyTorch, JAX, CuPy, llama.cpp or a macro wrapped it. */
import { factsOf, groupsIn, isSourceCode, quote, wasSurvived } from "../../../logs/quote.js";
import type { Description, LogLine, LogMatch, LogRule } from "../../../logs/rule.js";
import { noticedAt, raisedAt, TRACEBACK_LINES } from "../../../logs/traceback.js";
import { signatureOf } from "../../../model/finding.js";
import { CUDA_ERRORS, type CudaError } from "./error-table.js";

const SPEAKS_OF_CUDA = /cuda|\bcu[A-Z]\w|cublas|cudnn|cutlass|cupy|\.cuh?\b|GPUassert|nvidia|\bTRT\b/i;
/** Other runtimes copied CUDA's wording. */
const OTHER_RUNTIME = /\b(?:HIP|ROCm|ROCM|MUSA|NPU|SYCL|XPU|Vulkan)\b|\bhip[A-Z]|hipError|HIP_ERROR/;
/** PyTorch's pointer to the manual, the sanitizer's list of calls that libraries expect to fail, and a retry. */
const NOT_AN_ERROR =
  /Search for `cuda|Program hit (?:cudaError|CUDA_ERROR_)(?!Illegal|ILLEGAL|Launch|LAUNCH|Misal|Assert)/;
/** Lines around an error that say where it was caught, or how much was asked for. */
const WHERE_CAUGHT =
  /^\s*current device: |^Exception raised from |Failed to CUDA \w+ \d+ bytes|^ggml_\w+: .*failed|failed to allocate|(?:Free|Requested) memory: |^\s*(?:at|in file|File:|Line:) .*\d|\.cu:\d+: CUDA error$/;

export const cudaErrorRules: LogRule[] = CUDA_ERRORS.map((error) => ({
  id: `nvidia/error-${error.code}`,
  vendor: "nvidia",
  category: error.category,
  role: error.role,
  precedence: error.vague ? -1 : 0,
  triggers: [...error.texts, ...error.names, ...byNumber(error)],
  pattern: new RegExp(
    [
      ...error.texts.map(escaped),
      ...error.names.map((name) => `${name}\\b`),
      ...byNumber(error).map((words) => `(?:CUDA|[Cc]uda|\\bcu[A-Z]).{0,60}${words}\\b`),
    ].join("|"),
  ),
  summary: `${error.meaning}: ${error.texts[0]}`,
  advice: error.advice,
  source: "CUDA Runtime API, enum cudaError; CUDA Driver API, enum CUresult",
  context: { before: TRACEBACK_LINES, after: 8 },
  describe: (match) => describeError(error, match),
}));

/** Some programs print only the code. The low ones were renumbered in CUDA 10.1, and are too common as numbers. */
function byNumber({ code, role }: CudaError): string[] {
  return code >= 700 && role === "symptom"
    ? ["rror ", "rror: ", "ailure ", "code ", "code=", "code: "].map((word) => word + code)
    : [];
}

function escaped(text: string): string {
  return text.replace(/[()]/g, "\\$&");
}

function describeError(error: CudaError, match: LogMatch): Description | undefined {
  const { line, before, after } = match;
  const isCuda = SPEAKS_OF_CUDA.test(line.text);
  if (OTHER_RUNTIME.test(line.text) || NOT_AN_ERROR.test(line.text) || isSourceCode(line.text)) return undefined;
  if (error.common && !namesCudaError(error, line.text)) return undefined;
  const late = error.role === "symptom";
  const { device, caller } = groupsIn(after.slice(0, 2), /current device: (?<device>\d+), in function (?<caller>\w+)/);
  return {
    // Whatever the code, a failure of the very first call is the machine's set-up.
    ...(error.role === "ordinary" &&
      /\bcuInit\b|cudaGetDeviceCount/.test(line.text) && { role: "aftermath", category: "install" }),
    ...(!late && wasSurvived(line) && { role: "warning" }),
    vendor: isCuda || [...before.slice(-3), ...after].some(({ text }) => SPEAKS_OF_CUDA.test(text)) ? "nvidia" : "none",
    signature: signatureOf("cuda-error", error.code),
    process: { ...(late ? {} : raisedAt(before).process), ...(device && { device: Number(device) }) },
    facts: [
      ...factsOf({ error: `${error.names[0]} (${error.code})` }),
      ...factsOf({ "noticed in": caller }, "symbols"),
      ...(late ? noticedAt(before) : []),
    ],
    evidence: quote(match, ...whereCaught(match)),
    suspects: error.suspect ? [error.suspect] : [],
  };
}

/** Everyday words count only beside CUDA's name, and not when a path in the line is all that has it. */
function namesCudaError({ names }: CudaError, text: string): boolean {
  const words = text.replace(/\S*\/\S*(?<!\.cuh?\S{0,8})(?=\s|$)/g, "");
  return names.some((name) => text.includes(name)) || SPEAKS_OF_CUDA.test(words);
}

function whereCaught({ before, after }: LogMatch): LogLine[] {
  const lines = [...before.slice(-2), ...after].filter(({ text }) => WHERE_CAUGHT.test(text)).slice(0, 3);
  // llama.cpp prints the failing statement under the place.
  const place = after.findIndex(({ text }) => text.includes("current device: "));
  return place < 0
    ? lines
    : [...lines, ...after.slice(place + 1, place + 2).filter(({ text }) => /^\s*\w+\(/.test(text))];
}
