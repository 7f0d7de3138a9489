/** Status codes of cuBLAS, cuDNN and their kin. Most only pass on an earlier failure, so they give way to any other. */

import { isSourceCode, quote, wasSurvived } from "../../../logs/quote.js";
import type { Description, LogMatch, LogRule } from "../../../logs/rule.js";
import { noticedAt, TRACEBACK_LINES } from "../../../logs/traceback.js";
import { hint } from "../../../model/cause.js";
import type { Category } from "../../../model/report.js";
import * as say from "./advice.js";
import { whereCaught } from "./caught.js";

const PREFIXES = [
  "CUBLAS_STATUS_",
  "CUDNN_STATUS_",
  "CUSPARSE_STATUS_",
  "CUSOLVER_STATUS_",
  "CURAND_STATUS_",
  "CUFFT_",
];
const BEFORE_A_CODE = ["cuBLAS error ", "cuBLAS API failed with status ", "CUBLAS failure "];

interface Status {
  id: string;
  pattern: string;
  /** How frameworks put it when they do not print the status. */
  wordings?: string[];
  /** What `cublasGetStatusString` gives, which llama.cpp and ONNX Runtime print. It is everyday English. */
  texts: string[];
  /** cuBLAS's numbers for it. */
  codes: string;
  category: Category;
  meaning: string;
  suspect?: string;
  advice: string[];
}

const STATUSES: Status[] = [
  {
    id: "no-memory",
    pattern: String.raw`\w*ALLOC(?:ATION)?_FAILED`,
    wordings: ["cublas runtime error : resource allocation failed"],
    texts: ["the resource allocation failed"],
    codes: "3",
    category: "out-of-memory",
    meaning: "could not allocate its workspace",
    suspect: "The GPU may be full. An earlier kernel's fault gives the same status.",
    advice: [say.FREE_SOME_MEMORY, say.RECORD_A_SCENE],
  },
  {
    id: "not-started",
    pattern: String.raw`NOT_INITIALIZED|ARCH_MISMATCH|\w*VERSION_MISMATCH|SUBLIBRARY_LOADING_FAILED`,
    wordings: [
      "cublas runtime error : library not initialized",
      "Failed to get convolution algorithm",
      "was unable to find an engine to execute",
      "dnn != nullptr",
    ],
    texts: ["the library was not initialized", "the function requires an architectural feature"],
    codes: "1|8",
    category: "install",
    meaning: "could not start",
    suspect:
      "The library may not match the driver, the GPU or the framework. A full GPU or an earlier fault can do this too.",
    advice: [say.CHECK_THE_INSTALL, say.RECORD_A_SCENE],
  },
  {
    id: "failed",
    pattern: String.raw`EXECUTION_FAILED\w*|EXEC_FAILED|MAPPING_ERROR|INTERNAL_ERROR\w*|LAUNCH_FAILURE`,
    wordings: [
      "cublas runtime error : the GPU program failed to execute",
      "stream did not block host until done; was already in an error state",
    ],
    texts: [
      "the function failed to launch on the GPU",
      "an access to GPU memory space failed",
      "an internal operation failed",
    ],
    codes: "11|13|14",
    category: "memory-fault",
    meaning: "could not run its kernel",
    suspect:
      "Most often an earlier kernel has faulted, and this was the next call. A full GPU or a wrong build can do this too.",
    advice: [say.REPORTED_LATE, say.RECORD_A_SCENE],
  },
  {
    id: "refused",
    pattern: String.raw`NOT_SUPPORTED\w*|INVALID_VALUE|BAD_PARAM\w*|INVALID_SIZE`,
    wordings: [
      "Failed to initialize the TMA descriptor",
      "Failed to launch the CUTLASS kernel",
      "Failed to initialize the CUTLASS kernel",
    ],
    texts: ["the requested functionality is not supported", "an unsupported value or parameter was passed"],
    codes: "7|15",
    category: "launch-config",
    meaning: "refused a call's arguments",
    advice: ["Check the call's dtypes, shapes, strides and alignment against what this GPU and this version support."],
  },
];

/** No kernel runs as a handle or a cuFFT plan is made, so an internal error there is no kernel's. */
const MAKING_A_HANDLE =
  /create (?:cudnn|cublas) handle|cu(?:dnn|blas|solverDn|sparse)Create(?:_v2)?\(|CUFFT_INTERNAL_ERROR/;

export const libraryRules: LogRule[] = STATUSES.map((status) => ({
  id: `nvidia/library-${status.id}`,
  vendor: "nvidia",
  category: status.category,
  role: "symptom",
  precedence: -2,
  triggers: [
    ...PREFIXES.slice(0, -1),
    ..."AEI".split("").map((letter) => `CUFFT_${letter}`),
    ...(status.wordings ?? []),
    ...status.texts,
    ...BEFORE_A_CODE,
  ],
  pattern: new RegExp(
    String.raw`\b(?<name>${[`(?:${PREFIXES.join("|")})(?:${status.pattern})`, ...(status.wordings ?? []), ...status.texts, `(?:${BEFORE_A_CODE.join("|")})(?:${status.codes})`].join("|")})\b`,
  ),
  summary: "",
  advice: [],
  source: "The status codes in the cuBLAS, cuDNN, cuSPARSE, cuSOLVER, cuRAND and cuFFT manuals",
  context: { before: TRACEBACK_LINES, after: 4 },
  describe: (match) => describeStatus(status, match),
}));

function describeStatus(status: Status, match: LogMatch): Description | undefined {
  const { line, before, groups } = match;
  if (status.texts.includes(groups.name ?? "") && !/cuda|cublas/i.test(line.text)) return undefined;
  // PyTorch warns when one cuDNN plan fails, and tries the next.
  if (isSourceCode(line.text) || wasSurvived(line)) return undefined;
  const evidence = quote(match, ...whereCaught(match));
  const atStart = status.id === "failed" && evidence.some(({ text }) => MAKING_A_HANDLE.test(text));
  const { category, meaning, advice, suspect } = (atStart && STATUSES.find(({ id }) => id === "not-started")) || status;
  return {
    category,
    summary: `a CUDA library ${meaning}: ${groups.name}`,
    advice,
    evidence,
    facts: noticedAt(before),
    causes: hint(suspect),
  };
}
