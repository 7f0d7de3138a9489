/** Names and headers that a build could not find. */
import { evidenceOf } from "../../../logs/describe.js";
import { type LogRule, rulesWith } from "../../../logs/rule.js";
import { SCALE_TRACKER } from "./describe.js";
import { describeAbsence } from "./finding.js";
import { absenceAt, MISSING_NAME_TRIGGERS, messageIn, missingMemberIn, toolchainIn } from "./messages.js";

const MAX_QUOTED = 4;
const SOURCE = "https://docs.scale-lang.com/stable/contact/report-a-bug/";
/** Every toolkit has these, or they come in a package of their own, so the install is at fault. */
const MAIN_HEADER =
  /^(?:cuda|cuda_runtime(?:_api)?|cublas(?:_v2)?|cudnn|cufft|curand(?:_kernel)?|cusolverDn|cusparse|nccl|nvrtc|nvml)\.h$/;

export const missingNameRule: LogRule = {
  id: "api/missing-name",
  vendor: "nvidia",
  category: "missing-api",
  role: "cause",
  // Outranks the rule for any compile error.
  precedence: 1,
  triggers: MISSING_NAME_TRIGGERS,
  pattern: /(?<![a-zA-Z])(?:cu|CU|nv|NV|npp|nccl|__|atomic|libcu)/,
  summary: "a CUDA name is missing",
  advice: [],
  source: SOURCE,
  context: { before: 40, after: 120 },
  describe(match) {
    const { absence, lines = [] } = absenceAt(match) ?? {};
    const evidence = lines.slice(0, MAX_QUOTED).map((line) => evidenceOf(match.file, line));
    return absence && { ...describeAbsence(absence), evidence };
  },
};

export const missingApiRules = rulesWith({ vendor: "nvidia", category: "missing-api" }, [
  missingNameRule,
  {
    id: "api/missing-rocm-name",
    vendor: "amd",
    role: "symptom",
    triggers: MISSING_NAME_TRIGGERS,
    pattern: /(?<![a-zA-Z])(?:hip|roc|hsa_|miopen)/,
    summary: "a ROCm name is missing",
    advice: [
      "Build and run with one ROCm release, the one that the code expects, and link the library that has the name.",
    ],
    source: "https://rocm.docs.amd.com/en/latest/compatibility/compatibility-matrix.html",
    describe({ line }) {
      const { name = "", stage } = messageIn(line.text) ?? {};
      if (
        !/^(?:(?:__)?hip(?:blas|fft|rand|rtc|solver|sparse)?[A-Z]|roc(?:blas|fft|rand|solver|sparse)_|hsa_|miopen[A-Z])/.test(
          name,
        )
      ) {
        return undefined;
      }
      return { summary: `ROCm's ${name} was not found at ${stage} time` };
    },
  },
  {
    id: "api/missing-member",
    role: "symptom",
    triggers: ["has no member", "no member named", "is not a member of"],
    pattern: /error.*(?:cuda[A-Z]|CU[a-z]|cub|thrust|nvcuda|cooperative_groups)/,
    summary: "one of CUDA's types or namespaces lacks a member",
    advice: ["Build with the CUDA release that the code was written for, or change the code to suit this one."],
    source: "https://github.com/NVIDIA/cuda-samples/issues/382",
    describe({ line }) {
      const { owner, member } = missingMemberIn(line.text) ?? {};
      return owner ? { summary: `this toolkit's ${owner} has no member \`${member}\`` } : undefined;
    },
  },
  {
    id: "api/missing-header",
    role: "cause",
    precedence: 1,
    triggers: ["' file not found", ".h: No such file", "cannot open source file"],
    pattern:
      /error:? (?:cannot open source file )?['"]?(?<header>cuda\/[\w/.]+|cooperative_groups[\w/.]*|mma\.h|(?:cuda|cublas|cudnn|cufft|curand|cusolver|cusparse|nccl|nvrtc|nvml)\w*\.h)(?:"|' file not found|: No such file)/,
    summary: "the compiler cannot find the header {header}",
    advice: ["It may be newer than this toolkit, or the toolkit's include folder may not be on the compiler's path."],
    source: SOURCE,
    context: { before: 20, after: 20 },
    describe({ groups: { header = "" }, before, line, after }) {
      if (toolchainIn([...before, line, ...after]) === "scale") {
        return { vendor: "amd", advice: [`If SCALE does not ship it, name it in a report at ${SCALE_TRACKER}.`] };
      }
      const advice = [
        "Install the CUDA toolkit or that library's development package, and point `CUDA_HOME` or `-I` at it.",
      ];
      return MAIN_HEADER.test(header) ? { category: "install", advice } : {};
    },
  },
]);
