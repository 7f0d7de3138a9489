/** Broken installs of Triton, and of PyTorch's companions. */
import { evidenceOf } from "../../logs/describe.js";
import { type Description, HARMLESS, type LogMatch, type LogRule } from "../../logs/rule.js";
import { signatureOf } from "../../model/finding.js";

export const RUN_DOCTOR = "`faultscene doctor` finds the packages at fault, and prints the commands that fix them.";
const MATCH_TORCH = "Each PyTorch release works with one Triton release, the one that its own metadata requires.";
/** Libraries that try an import, print its traceback and go on. */
const TOLERATED =
  /A matching Triton is not available|optimizations will not be enabled|[Ff]alling back|Skipping import/;
const TRITON_FRAME = /[\\/]triton[\\/]|[\\/]_inductor[\\/]/;

type InstallRuleFields = Pick<LogRule, "id" | "triggers" | "pattern" | "summary" | "advice" | "source"> &
  Partial<LogRule>;

/** Programs often catch these errors and run on, so each gives way to any other fault in the log. */
export function installRule(fields: InstallRuleFields): LogRule {
  return {
    vendor: "none",
    category: "install",
    role: "symptom",
    precedence: -1,
    context: { before: 12 },
    ...fields,
    describe: (match) => (wasTolerated(match) ? HARMLESS : fields.describe ? fields.describe(match) : {}),
  };
}

function wasTolerated({ before, line }: LogMatch): boolean {
  const start = before.findLastIndex(({ text }) => text.startsWith("Traceback"));
  return [before[start - 1], line].some((near) => near && TOLERATED.test(near.text));
}

/** For messages that other programs print too: quotes the nearby line that ties this one to Triton. */
function onlyNear(pattern: RegExp) {
  return ({ file, line, before, after }: LogMatch): Description | undefined => {
    const tie = [line, ...before.toReversed(), ...after].find(({ text }) => pattern.test(text));
    return tie && { evidence: [...new Set([line, tie])].map((quoted) => evidenceOf(file, quoted)) };
  };
}

export const pythonInstallRules: LogRule[] = [
  installRule({
    id: "python/triton-name",
    triggers: ["' from 'triton"],
    pattern: /ImportError\W+cannot import name '(?<name>\w+)' from '(?<module>triton(?:\.[\w.]+)?)'/,
    summary:
      "the installed Triton has no `{name}` in `{module}`: it is not the release that its caller was written for",
    advice: [MATCH_TORCH, RUN_DOCTOR],
    source: "https://github.com/pytorch/pytorch/issues/127271",
    // Callers try one module after another for the same name.
    describe: ({ groups }) => ({ signature: signatureOf("triton-name", groups.name) }),
  }),
  installRule({
    id: "python/triton-module",
    triggers: ["No module named 'triton."],
    pattern: /Error\W+No module named '(?<module>triton\.[\w.]+)'/,
    summary:
      "the installed Triton has no module `{module}`: it is another release than its caller needs, or is damaged",
    advice: [MATCH_TORCH, RUN_DOCTOR],
    source: "https://github.com/triton-lang/triton/issues/4250",
    // vLLM logs this one as an error, and goes on.
    describe: ({ line }) => (line.text.includes("Failed to import Triton kernels") ? HARMLESS : {}),
  }),
  installRule({
    id: "python/triton-attribute",
    triggers: ["module 'triton", "'CompiledKernel' has no attribute", "'KernelMetadata' object has no"],
    pattern:
      /AttributeError\W+(?:module|type object)? ?'(?<module>triton(?:\.[\w.]+)?|CompiledKernel|KernelMetadata)'(?: object)? has no attribute '(?<name>\w+)'/,
    summary:
      "`{module}` has no `{name}` in the installed Triton: it is another release than its caller needs, or is damaged",
    advice: [MATCH_TORCH, RUN_DOCTOR],
    source: "https://github.com/woct0rdho/triton-windows/issues/137",
  }),
  installRule({
    id: "python/triton-absent",
    triggers: ["Cannot find a working triton installation", "No module named 'triton'"],
    pattern: /(?:Error|TritonMissing)\W+(?:Cannot find a working triton installation|No module named 'triton')/,
    summary: "Triton is not installed, is too old, or fails to import",
    advice: [
      '`python -c "import triton"` shows which. On Windows the package is `triton-windows`.',
      MATCH_TORCH,
      RUN_DOCTOR,
    ],
    source: "torch/_inductor/exc.py",
  }),
  installRule({
    id: "python/triton-placeholder",
    triggers: ["'function' object is not subscriptable"],
    pattern: /TypeError: 'function' object is not subscriptable/,
    summary: "a Triton kernel is a plain function, since vLLM found no working Triton and used dummy decorators",
    advice: ['`python -c "import triton"` shows why Triton fails.', RUN_DOCTOR],
    source: "https://github.com/vllm-project/vllm-ascend/issues/11681",
    describe: (match) =>
      match.before.some(({ text }) => /File ".*vllm/.test(text))
        ? onlyNear(/\w\[(?:grid\w*|\(.*)\]\(/)(match)
        : undefined,
  }),
  installRule({
    id: "python/triton-drivers",
    triggers: [" active drivers ("],
    pattern: /Error\W+(?<count>\d+) active drivers \(.*There should only be one/,
    summary: "Triton found {count} working back ends for this machine, and needs exactly one",
    advice: [
      "With none, PyTorch sees no GPU, or this Triton is for another vendor's. With two, packages have been mixed.",
      RUN_DOCTOR,
    ],
    source: "triton/runtime/driver.py",
  }),
  installRule({
    id: "python/triton-library",
    triggers: ["libtriton"],
    pattern:
      /(?:ImportError|OSError)\W.*(?:GLIBC(?:XX)?_[\d.]+. not found|undefined symbol|DLL load failed|cannot open shared)/,
    summary: "Triton's native library cannot be loaded",
    advice: [
      "For a missing GLIBCXX version under conda: `conda install -c conda-forge libstdcxx-ng`. On Windows, install the Visual C++ redistributable.",
      RUN_DOCTOR,
    ],
    source: "https://github.com/woct0rdho/triton-windows",
  }),
  installRule({
    id: "python/triton-c-compiler",
    triggers: ["Failed to find C compiler"],
    pattern: /Error\W+Failed to find C compiler/,
    summary: "Triton builds a small C module as it starts, and found no C compiler",
    advice: ["Install one (`sudo apt-get install gcc`), or name it in `CC`."],
    source: "triton/runtime/build.py",
  }),
  installRule({
    id: "python/triton-python-headers",
    triggers: ["Python.h"],
    pattern: /error.*Python\.h(?:'? (?:file )?not found|'?: No such file)/,
    summary: "Triton builds a small C module as it starts, and Python's headers are not installed",
    advice: ["Install them for this Python: `sudo apt-get install python3-dev`."],
    source: "https://github.com/woct0rdho/triton-windows/issues/113",
    context: { before: 12, after: 60 },
    describe: onlyNear(/cuda_utils|hip_utils|npu_utils|[\\/]triton[\\/]/),
  }),
  installRule({
    id: "python/triton-libcuda",
    vendor: "nvidia",
    triggers: ["libcuda.so cannot found", "cannot find -lcuda"],
    pattern: /AssertionError: (?<asserted>libcuda\.so cannot found)|cannot find -lcuda\b/,
    summary: "Triton cannot find the NVIDIA driver's library, libcuda.so, to link with",
    advice: [
      "Refresh the loader's cache with `sudo ldconfig`, or name the folder that holds it in `TRITON_LIBCUDA_PATH`.",
      "Start a container with `--gpus all`.",
    ],
    source: "triton/backends/nvidia/driver.py",
    context: { before: 12, after: 60 },
    describe: (match) => (match.groups.asserted ? {} : onlyNear(TRITON_FRAME)(match)),
  }),
  installRule({
    id: "python/torch-abi",
    triggers: ["undefined symbol: _ZN"],
    pattern:
      /(?:ImportError|OSError)\W.*?(?<library>[\w.+-]+\.so)[\d.]*: undefined symbol: _ZNK?(?:2at|3c10|5torch|6caffe2)/,
    summary: "`{library}` was built against another release of PyTorch than the one installed",
    advice: [
      "Install its build for this PyTorch and CUDA, or build it again with `--no-build-isolation --no-cache-dir`.",
      RUN_DOCTOR,
    ],
    source: "https://pytorch.org/docs/stable/cpp_extension.html",
  }),
  installRule({
    id: "python/torchvision-mismatch",
    triggers: ["operator torchvision::nms does not exist"],
    pattern: /RuntimeError: operator torchvision::nms does not exist/,
    summary: "torchvision was built for another release or build of PyTorch",
    advice: ["Install both in one command, from one index.", RUN_DOCTOR],
    source: "https://github.com/pytorch/vision#installation",
  }),
  installRule({
    id: "python/extension-dll",
    triggers: ["DLL load failed while importing"],
    pattern: /ImportError\W+DLL load failed while importing (?<name>\w*(?:cuda|flash|qattn|cublas|cudnn)\w*)/,
    summary: "Windows cannot load the GPU extension `{name}`, or a library that it needs",
    advice: ["Install its build for this Python, PyTorch and CUDA, or build it again.", RUN_DOCTOR],
    source: "https://github.com/numz/ComfyUI-SeedVR2_VideoUpscaler/issues/376",
  }),
  installRule({
    id: "python/flash-attention-absent",
    triggers: ["has been toggled on, but it cannot be used"],
    pattern: /Error\W+Flash ?Attention ?\d has been toggled on/,
    summary: "the model was told to use FlashAttention, which is not installed or cannot run here",
    advice: ['Install its build for this PyTorch and GPU, or load the model with `attn_implementation="sdpa"`.'],
    source: "huggingface/transformers, modeling_utils.py",
  }),
];
