/** Status codes of cuBLAS, cuDNN and their kin. Most only pass on an earlier failure, so they give way to any other. */
import { isSourceCode, wasSurvived } from "../../../logs/quote.js";
import type { LogRule } from "../../../logs/rule.js";
import { noticedAt, TRACEBACK_LINES } from "../../../logs/traceback.js";
import type { Category } from "../../../model/report.js";
import * as say from "./advice.js";

const PREFIXES = [
  "CUBLAS_STATUS_",
  "CUDNN_STATUS_",
  "CUSPARSE_STATUS_",
  "CUSOLVER_STATUS_",
  "CURAND_STATUS_",
  "CUFFT_",
];

interface Status {
  id: string;
  pattern: string;
  category: Category;
  meaning: string;
  suspect?: string;
  advice: string[];
}

const STATUSES: Status[] = [
  {
    id: "no-memory",
    pattern: String.raw`\w*ALLOC(?:ATION)?_FAILED`,
    category: "out-of-memory",
    meaning: "could not allocate its workspace",
    suspect: "The GPU may be full. An earlier kernel's fault gives the same status.",
    advice: [say.FREE_SOME_MEMORY, say.RECORD_A_SCENE],
  },
  {
    id: "not-started",
    pattern: String.raw`NOT_INITIALIZED|ARCH_MISMATCH|\w*VERSION_MISMATCH|SUBLIBRARY_LOADING_FAILED`,
    category: "install",
    meaning: "could not start",
    suspect:
      "The library may not match the driver, the GPU or the framework. A full GPU or an earlier fault can do this too.",
    advice: [say.CHECK_THE_INSTALL, say.RECORD_A_SCENE],
  },
  {
    id: "failed",
    pattern: String.raw`EXECUTION_FAILED\w*|EXEC_FAILED|MAPPING_ERROR|INTERNAL_ERROR\w*|LAUNCH_FAILURE`,
    category: "memory-fault",
    meaning: "could not run its kernel",
    suspect:
      "Most often an earlier kernel has faulted, and this was the next call. A full GPU or a wrong build can do this too.",
    advice: [say.REPORTED_LATE, say.RECORD_A_SCENE],
  },
  {
    id: "refused",
    pattern: String.raw`NOT_SUPPORTED\w*|INVALID_VALUE|BAD_PARAM\w*|INVALID_SIZE`,
    category: "launch-config",
    meaning: "refused a call's arguments",
    advice: ["Check the call's dtypes, shapes, strides and alignment against what this GPU and this version support."],
  },
];

export const libraryRules: LogRule[] = STATUSES.map(({ id, pattern, category, meaning, suspect, advice }) => ({
  id: `nvidia/library-${id}`,
  vendor: "nvidia",
  category,
  role: "symptom",
  precedence: -2,
  triggers: [...PREFIXES.slice(0, -1), ..."AEI".split("").map((letter) => `CUFFT_${letter}`)],
  pattern: new RegExp(String.raw`\b(?<status>(?:${PREFIXES.join("|")})(?:${pattern}))\b`),
  summary: `a CUDA library ${meaning}: {status}`,
  advice,
  source: "The status codes in the cuBLAS, cuDNN, cuSPARSE, cuSOLVER, cuRAND and cuFFT manuals",
  context: { before: TRACEBACK_LINES },
  describe: ({ line, before }) =>
    // PyTorch warns when one cuDNN plan fails, and tries the next.
    isSourceCode(line.text) || wasSurvived(line)
      ? undefined
      : { facts: noticedAt(before), suspects: suspect ? [suspect] : [] },
}));
