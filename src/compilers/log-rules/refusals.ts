/** A GPU compiler that refuses its input in an orderly way. */
import { isSourceCode } from "../../logs/quote.js";
import type { Description, LogMatch, LogRule } from "../../logs/rule.js";
import { TRACEBACK_LINES } from "../../logs/traceback.js";
import { factsOf } from "../../model/facts.js";
import { signatureOf } from "../../model/finding.js";
import { launchSite } from "../triton/launch-site.js";
import { RECORD_IT, REPORT_IT } from "./crashes.js";
import { targetIn } from "./toolchain.js";

const NEWER_PTXAS = "Use a newer CUDA toolkit. Triton brings its own ptxas: upgrade Triton, or set TRITON_PTXAS_PATH.";

/** The first match is used. */
const PTXAS_ADVICE: [RegExp, string][] = [
  [
    /requires \.target (sm_\w+)/,
    "The GPU that it was compiled for lacks this. Compile for $1 or newer, or use another type or instruction (float16 for bfloat16).",
  ],
  [
    /not supported on \.target '?(sm_\w+)/,
    "$1 lacks this instruction. Check the target: some need its `a` variant, such as sm_90a.",
  ],
  [
    /Value '(\w+)' is not defined/,
    `This ptxas does not know $1: it is older than the GPU, or has dropped it. ${NEWER_PTXAS}`,
  ],
  [
    /Unsupported \.version|requires PTX ISA|does not support \.target/,
    `The PTX is newer than this ptxas. ${NEWER_PTXAS}`,
  ],
  [
    /Register allocation failed|Insufficient registers/,
    "Each thread needs more registers than it may have. Use smaller blocks or fewer warps, or raise the limit (`maxnreg`, -maxrregcount).",
  ],
];

const TRITON_HEADING = /PTXAS error|PTX codegen error|`ptxas` (?:raised|failed)/;

function ptxasRefusal({ groups, before, after }: LogMatch): Description | undefined {
  const { reason = "" } = groups;
  const isSequel = before
    .slice(reason.includes("assembly aborted") ? -6 : -1)
    .some(({ text }) => /ptxas .*(?:error|fatal) *:/.test(text));
  // A missing function is a missing API. After its first error ptxas lists every other.
  if (isSequel || /Unresolved extern|Internal [Cc]ompiler|[Ii]nternal error/.test(reason)) return undefined;
  const heading = before.slice(-6).find(({ text }) => TRITON_HEADING.test(text));
  const advice = PTXAS_ADVICE.flatMap(([pattern, text]) => pattern.exec(reason)?.[0].replace(pattern, text) ?? []);
  return {
    ...(heading && launchSite(before.slice(0, before.indexOf(heading)))),
    ...(/Unsupported \.version/.test(reason) && { category: "install" }),
    signature: signatureOf("ptxas", reason.replace(/'[%_$][^']*'/g, "")),
    compiler: { name: "ptxas" },
    facts: factsOf({ target: targetIn(after.map(({ text }) => text).join("\n")) }),
    advice: advice.slice(0, 1),
  };
}

export const refusalRules: LogRule[] = [
  {
    id: "compilers/ptxas",
    vendor: "nvidia",
    category: "compile-error",
    role: "cause",
    triggers: ["ptxas error", "ptxas fatal", "; error ", "; fatal "],
    pattern: /ptxas (?:[^;]{1,400}, line \d+; )?(?:error|fatal) *: (?<reason>(?:(?!\\n).)+)/,
    summary: "ptxas refused the code: {reason}",
    advice: [],
    source: "ptxas 13; Triton, third_party/nvidia/backend/compiler.py",
    context: { before: TRACEBACK_LINES, after: 8 },
    describe: ptxasRefusal,
  },
  {
    id: "compilers/ptxas-crash",
    vendor: "nvidia",
    category: "compiler-crash",
    role: "cause",
    triggers: ["`ptxas` raised SIGSEGV", "`ptxas` failed with error code"],
    pattern: /`ptxas` (?:raised SIGSEGV|failed with error code (?:-(?:4|6|7|8|11)|13[2459])\b)/,
    summary: "ptxas crashed on a Triton kernel",
    advice: [
      REPORT_IT,
      "TRITON_PTXAS_PATH chooses another ptxas, and DISABLE_PTXAS_OPT=1 turns its optimiser off.",
      RECORD_IT,
    ],
    source: "Triton, third_party/nvidia/backend/compiler.py",
    context: { before: TRACEBACK_LINES },
    describe: ({ line, before }) =>
      isSourceCode(line.text) ? undefined : { ...launchSite(before), compiler: { name: "ptxas" } },
  },
  {
    id: "compilers/nvcc-architecture",
    vendor: "nvidia",
    category: "compile-error",
    role: "cause",
    triggers: ["Unsupported gpu architecture", "invalid value for --gpu-architecture"],
    pattern:
      /(?<tool>nvcc|nvrtc)\W+(?:fatal|error) *: (?:Unsupported gpu architecture '(?<target>[^']+)'|invalid value for --gpu-architecture)/,
    summary: "{tool} does not know the GPU architecture {target}",
    advice: [
      "The toolkit is older than the GPU, or has dropped it. Use another toolkit, or choose from `nvcc --list-gpu-arch` (TORCH_CUDA_ARCH_LIST, CMAKE_CUDA_ARCHITECTURES).",
    ],
    source: "nvcc 13; NVRTC, Supported Compile Options",
    describe: ({ groups }) => ({ compiler: { name: groups.tool ?? "" } }),
  },
  {
    id: "compilers/nvcc-fatal",
    vendor: "nvidia",
    category: "compile-error",
    role: "symptom",
    // The host compiler may have said why.
    precedence: -1,
    triggers: ["nvcc fatal"],
    pattern: /nvcc fatal *: (?<reason>.+)/,
    summary: "nvcc refused the command: {reason}",
    advice: ["If a build system wrote the command, check that the nvcc on the PATH is the release that it expects."],
    source: "nvcc 13",
    describe: () => ({ compiler: { name: "nvcc" } }),
  },
  {
    id: "compilers/host-memory",
    vendor: "none",
    category: "out-of-memory",
    role: "cause",
    triggers: ["out of memory allocating", "virtual memory exhausted"],
    pattern: /(?:cc1|cc1plus|lto1): out of memory allocating|^virtual memory exhausted: /,
    summary: "gcc ran out of the host's memory",
    advice: ["Build with fewer jobs, or raise the limit on memory (`ulimit -v`)."],
    source: "GCC, libiberty/xmalloc.c and gcc/ggc-page.cc",
  },
];
