/** Failures that PyTorch's allocator and ROCm's maths libraries word themselves. */
import { outOfMemoryRule } from "../../../frameworks/pytorch/out-of-memory.js";
import { isSourceCode, quote, wasSurvived } from "../../../logs/quote.js";
import { type Description, type LogMatch, type LogRule, rulesWith } from "../../../logs/rule.js";
import { raisedAt, TRACEBACK_LINES } from "../../../logs/traceback.js";
import type { Category } from "../../../model/report.js";
import * as say from "./advice.js";

interface Status {
  id: string;
  /** Endings of hipBLAS's, rocBLAS's and MIOpen's names for it. */
  names: string;
  /** rocBLAS's numbers for it. */
  codes: string;
  category: Category;
  meaning: string;
  advice: string[];
}

const STATUSES: Status[] = [
  {
    id: "allocation",
    names: "ALLOC_FAILED|memory_error|AllocFailed",
    codes: "5",
    category: "out-of-memory",
    meaning: "could not allocate its workspace",
    advice: [say.FREE_SOME_MEMORY],
  },
  {
    id: "refused",
    names: String.raw`NOT_SUPPORTED|INVALID_\w+|not_implemented|invalid_\w+|BadParm|InvalidValue|NotImplemented|UnsupportedOp`,
    codes: "[1-4]|11",
    category: "launch-config",
    meaning: "refused a call's arguments",
    advice: ["Check the call's dtypes, shapes and strides against what this GPU and this ROCm support."],
  },
  {
    id: "failed",
    names: "NOT_INITIALIZED|INTERNAL_ERROR|ARCH_MISMATCH|internal_error|InternalError|UnknownError|NotInitialized",
    codes: "6",
    category: "install",
    meaning: "failed, most often for want of kernels for this GPU",
    advice: ["The library's own reason is in the lines before, or with MIOPEN_LOG_LEVEL=4.", say.CHECK_THE_INSTALL],
  },
];

/** A status says little, and the library has often printed why before it returned. */
const LIBRARY_REASON = /MIOpen(?:\(HIP\))?:? (?:Error|Warning)|roc(?:BLAS|blaslt) (?:error|warning)/;

function statusRule({ id, names, codes, category, meaning, advice }: Status): LogRule {
  return {
    id: `amd/library-${id}`,
    vendor: "amd",
    category,
    role: "symptom",
    // Outranks NVIDIA's rule, since llama.cpp prints hipBLAS's statuses under cuBLAS's names.
    precedence: -1.5,
    triggers: ["HIPBLAS_STATUS_", "rocblas_status_", "miopenStatus", "ROCm error: CUBLAS", "rocBLAS call failed"],
    pattern: new RegExp(
      String.raw`[Ee]rror.{0,200}\b(?<name>(?:(?:HIP|CU)BLAS_STATUS_|rocblas_status_|miopenStatus)(?:${names}))\b|rocBLAS call failed with (?<code>status (?:${codes}))\b`,
    ),
    summary: `a ROCm library ${meaning}: {name}{code}`,
    advice,
    source: "hipBLAS, hipblasStatus_t; rocBLAS, rocblas_status; MIOpen, miopenStatus_t",
    context: { before: TRACEBACK_LINES },
    describe: describeStatus,
  };
}

function describeStatus(match: LogMatch): Description | undefined {
  const { line, before } = match;
  if (isSourceCode(line.text) || wasSurvived(line)) return undefined;
  const reasons = before.filter(({ text }) => LIBRARY_REASON.test(text)).slice(-3);
  return { ...raisedAt(before), evidence: quote(match, ...reasons) };
}

export const libraryRules = rulesWith({ vendor: "amd", role: "symptom" }, [
  outOfMemoryRule("amd", "HIP", say.FREE_SOME_MEMORY),
  ...STATUSES.map(statusRule),
  {
    id: "amd/miopen-build",
    category: "compile-error",
    triggers: ["Code object build failed"],
    pattern: /MIOpen Error.*Code object build failed\. Source: (?<file>\S+)/,
    summary: "MIOpen could not compile its kernel {file}",
    advice: [
      "MIOpen compiles kernels at run time, so it needs C++ headers (`libstdc++-dev`) and a GPU that this ROCm supports.",
      say.CHECK_THE_INSTALL,
    ],
    source: "https://github.com/ROCm/legacy-rocm-build/issues/2355",
  },
  {
    id: "amd/miopen-cache",
    category: "install",
    triggers: ["sqlite_db.cpp"],
    pattern: /MIOpen Error.*sqlite_db\.cpp:\d+: (?<reason>.*)/,
    summary: "MIOpen cannot use its kernel database: {reason}",
    advice: ["Point MIOPEN_USER_DB_PATH and MIOPEN_CUSTOM_CACHE_DIR at an empty folder on a local disk."],
    source: "https://github.com/ROCm/MIOpen/issues/1010",
  },
]);
