/** Broken installs of ROCm and SCALE. */
import { quote } from "../../../logs/quote.js";
import { type LogRule, rulesWith } from "../../../logs/rule.js";
import * as say from "./advice.js";

const SCALE_HELP = "SCALE's manual, Troubleshooting";
const ACTIVATE_SCALE = "Run `source /opt/scale/bin/scaleenv gfx1100` first, with your GPU's target.";
const LIBRARIES =
  "amdhip64|hsa-runtime64|hip(?:blas|fft|rand|rtc|solver|sparse)|roc(?:blas|fft|rand|solver|sparse|tx64|tracer64|m_smi64)|MIOpen|rccl|amd_comgr";

const BROKEN = { vendor: "amd", category: "install", role: "cause", precedence: 1 } satisfies Partial<LogRule>;

export const installRules = rulesWith(BROKEN, [
  {
    id: "amd/rocblas-kernels",
    triggers: ["TensileLibrary"],
    pattern:
      /(?:BLAS(?:Lt)? error|[Cc]annot read|Could not load).*TensileLibrary[\w.]*(?:.*GPU arch ?: (?<target>gfx\w+))?/,
    summary: "rocBLAS has no kernels for this GPU",
    advice: [say.BUILD_FOR_THIS_GPU],
    source: "https://github.com/ROCm/legacy-rocm-build/issues/2719",
    describe: ({ groups: { target } }) =>
      target ? { summary: `rocBLAS has no kernels for this GPU (${target})` } : {},
  },
  {
    id: "amd/debug-agent-aborted",
    triggers: ["rocm-debug-agent: error: "],
    pattern: /rocm-debug-agent: error: (?<reason>.{1,200})/,
    summary: "ROCm's debug agent aborted the program: {reason}",
    advice: ["Run the program without the agent: unset HSA_TOOLS_LIB, or give `faultscene run` the flag `--no-probe`."],
    source: "ROCm/rocr_debug_agent, src/debug.h and src/debug_agent.cpp",
  },
  {
    id: "amd/no-device-code",
    role: "symptom",
    triggers: ["No device code available", "No compatible code objects found", "Cannot find Symbol with name"],
    pattern: /No device code available for function|No compatible code objects found|Cannot find Symbol with name/,
    summary: "the program has no code for this GPU",
    advice: [say.BUILD_FOR_THIS_GPU],
    source: "https://github.com/ROCm/hip/issues/499; HIP's hip_fatbin.cpp and hip_global.cpp",
  },
  {
    id: "amd/no-driver",
    role: "symptom",
    triggers: [
      "ROCk module is NOT loaded",
      "Unable to open /dev/kfd",
      "Could not open KFD",
      "No usable CUDA devices found",
      "hsa api call failure",
    ],
    pattern:
      /ROCk module is NOT loaded|Unable to open \/dev\/kfd|Could not open KFD|No usable CUDA devices found|hsa api call failure at.*rocminfo/,
    summary: "the runtime cannot open an AMD GPU",
    advice: [
      "The amdgpu module must be loaded and recent, and the user in the group that owns /dev/kfd: `sudo usermod -aG render,video $USER`.",
    ],
    source: `rocminfo.cc; ${SCALE_HELP}`,
    context: { after: 2 },
    describe: (match) => ({
      evidence: quote(match, ...match.after.filter(({ text }) => /HSA_STATUS|member of/.test(text))),
    }),
  },
  {
    id: "amd/missing-library",
    role: "symptom",
    triggers: ["cannot open shared object file"],
    pattern: new RegExp(String.raw`(?<library>lib(?:${LIBRARIES})[\w-]*\.so[\d.]*): cannot open shared`),
    summary: "ROCm's {library} cannot be found",
    advice: ["Install the ROCm release with that library version, and put its lib folder on LD_LIBRARY_PATH."],
    source: "https://rocm.docs.amd.com/projects/install-on-linux/en/latest/install/post-install.html",
  },
  {
    id: "amd/mixed-releases",
    role: "symptom",
    triggers: ["version `hip_", "version `ROCR_"],
    pattern: /(?<library>lib[\w-]+\.so[\d.]*): version `(?<version>(?:hip|ROCR)_[\d.]+)' not found/,
    summary: "the {library} that was loaded is older than its caller needs ({version})",
    advice: [
      "Two ROCm releases are mixed, often PyTorch's own and the system's. `LD_DEBUG=libs` shows which copy is loaded.",
    ],
    source: "HIP's hip_hcc.map.in",
  },
  {
    id: "amd/device-libraries",
    triggers: ["cannot find ROCm device library", "cannot find HIP runtime"],
    pattern: /error: cannot find (?<what>ROCm device library|HIP runtime)/,
    summary: "the compiler cannot find the {what}",
    advice: ["Install rocm-device-libs and HIP of the compiler's own release, or name them with `--rocm-path`."],
    source: "clang's DiagnosticDriverKinds.td",
  },
  {
    id: "amd/hip-headers",
    triggers: ["hip/hip_runtime"],
    pattern: /error: '?(?<header>hip\/hip_runtime\w*\.h)(?:' file not found|: No such file)/,
    summary: "the compiler cannot find the header {header}",
    advice: ["Install HIP's development package (hip-dev), and point ROCM_PATH at it."],
    source: "https://rocm.docs.amd.com/projects/HIP/en/latest/install/install.html",
  },
  {
    id: "amd/scale-library",
    triggers: ["libredscale.so: cannot open"],
    pattern: /libredscale\.so: cannot open shared/,
    summary: "SCALE's runtime, libredscale.so, is not on the library path",
    advice: [ACTIVATE_SCALE],
    source: SCALE_HELP,
  },
  {
    id: "amd/scale-rtc",
    triggers: ["Could not find clang-nvcc or nvcc"],
    pattern: /Could not find clang-nvcc or nvcc/,
    summary: "SCALE's NVRTC cannot find its compiler, since libredscale.so was not loaded from a target's folder",
    advice: [ACTIVATE_SCALE],
    source: SCALE_HELP,
  },
  {
    id: "amd/scale-no-target",
    triggers: ["cannot find libdevice for"],
    pattern: /\bnvcc: error: cannot find libdevice for/,
    summary: "SCALE's nvcc has no GPU to compile for",
    advice: [`${ACTIVATE_SCALE} Or pass \`-arch gfx1100\`.`],
    source: SCALE_HELP,
  },
  {
    id: "amd/c++-headers",
    triggers: ["' file not found"],
    pattern: /error: '(?<header>cstddef|cmath|cstdlib)' file not found/,
    summary: "the GPU compiler cannot find the C++ library's header {header}",
    advice: ["clang takes its headers from the newest gcc that is installed. Install that version's g++ too."],
    source: SCALE_HELP,
    context: { before: 12, after: 12 },
    describe: ({ line, before, after }) =>
      [line, ...before, ...after].some(({ text }) => /gfx\d|redscale|rocm|__clang_hip/.test(text)) ? {} : undefined,
  },
  {
    id: "amd/scale-glibc",
    triggers: ["function 'rsqrt"],
    pattern: /__host__ function 'rsqrtf?' cannot overload/,
    summary: "the C library declares rsqrt, as glibc does from 2.41, and the GPU compiler's headers clash with it",
    advice: ["Use a newer SCALE, or build in a container with an older glibc."],
    source: "https://github.com/spectral-compute/scale-validation/issues/62",
  },
  {
    id: "amd/rocblas-start",
    role: "aftermath",
    triggers: ["Could not initialize Tensile"],
    pattern: /error: Could not initialize Tensile/,
    summary: "rocBLAS could not load its kernels",
    advice: ["Its `library` folder must be whole and of the same release. ROCBLAS_TENSILE_LIBPATH names another."],
    source: "https://github.com/ROCm/rocm-libraries/issues/9459",
    context: { after: 1 },
    describe: (match) => ({ evidence: quote(match, ...(match.line.text.endsWith(":") ? match.after : [])) }),
  },
]).map((rule) => ({ ...rule, advice: [...rule.advice, say.CHECK_THE_INSTALL] }));
