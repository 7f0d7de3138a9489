/** A driver, a library or a build that does not fit the machine. */
import { isSourceCode, quote, wasSurvived } from "../../../logs/quote.js";
import { type Description, type LogMatch, type LogRule, rulesWith } from "../../../logs/rule.js";
import * as say from "./advice.js";

const PYTORCH = "pytorch/pytorch, torch/cuda/__init__.py and c10/cuda/CUDAFunctions.cpp";
const LIBRARIES =
  "cuda|cudart|cublas|cudnn|cufft|curand|cusolver|cusparse|cupti|cufile|nvrtc|nvJitLink|nvToolsExt|nccl|nvinfer|nvshmem|nvidia-ml|torch_cuda|c10_cuda";

const BROKEN = {
  vendor: "nvidia",
  category: "install",
  role: "cause",
  describe: ({ line }) => (isSourceCode(line.text) ? undefined : {}),
} satisfies Partial<LogRule>;

function unlessSurvived({ line }: LogMatch): Description | undefined {
  if (isSourceCode(line.text)) return undefined;
  return wasSurvived(line) ? { role: "warning" } : {};
}

/** TensorFlow and bitsandbytes try many libraries, and run without them. */
function unlessOnlyTried({ line }: LogMatch): Description | undefined {
  return wasSurvived(line) || line.text.includes("dlerror") ? undefined : {};
}

export const installRules = rulesWith(BROKEN, [
  {
    id: "nvidia/unsupported-gpu",
    precedence: -1,
    triggers: ["is not compatible with the current PyTorch"],
    pattern: /CUDA capability (?<target>sm_\d+) is not compatible/,
    summary: "this build of PyTorch has no code for the GPU ({target})",
    advice: [say.BUILD_FOR_THIS_GPU],
    source: PYTORCH,
    context: { after: 1 },
    describe: (match) => ({ evidence: quote(match, ...match.after.filter(({ text }) => text.includes("sm_"))) }),
  },
  {
    id: "nvidia/unknown-gpu",
    triggers: [
      "not supported by this TensorRT release",
      "Unsupported SM",
      "has no device code compatible with",
      "Unknown CUDA arch",
      ", but was built for sm",
      "ERROR: running kernels compiled for",
    ],
    summary: "a library was not built for this GPU's architecture",
    advice: [say.BUILD_FOR_THIS_GPU],
    source: "NVIDIA/TensorRT; ggml-org/llama.cpp, ggml-cuda/common.cuh; pytorch/pytorch, torch/utils/cpp_extension.py",
  },
  {
    id: "nvidia/framework-not-started",
    role: "aftermath",
    triggers: [
      "DNN library initialization failed",
      "Unable to initialize backend 'cuda'",
      "CUDA Setup failed despite",
      "CUDA wasn't able to be loaded",
      "CUDA wasnt able to be loaded",
      "Cuda initialization failure",
      "CUDA initialization failure",
    ],
    summary: "a framework could not load or start its CUDA libraries",
    advice: ["Take other CUDA versions off LD_LIBRARY_PATH. A GPU with no free memory does this too."],
    source: "JAX's installation guide; bitsandbytes, cextension.py; ONNX Runtime's CUDA provider; TensorRT",
    describe: unlessSurvived,
  },
  {
    id: "nvidia/old-driver",
    triggers: ["NVIDIA driver on your system is too old", "unsatisfied condition: cuda>="],
    summary: "the NVIDIA driver is too old for this build",
    advice: [say.UPDATE_THE_DRIVER],
    source: `${PYTORCH}; NVIDIA/libnvidia-container`,
  },
  {
    id: "nvidia/no-driver",
    triggers: [
      "Found no NVIDIA driver",
      "couldn't communicate with the NVIDIA driver",
      "No CUDA GPUs are available",
      "CUDA driver initialization failed",
      "CUDA unknown error - this may be due",
      "only supported with GPUs, no GPUs found",
      "on a CUDA device but torch.cuda.is_available() is False",
      "Failed to initialize NVML: ",
      "NVML Shared Library Not Found",
      "nvml error: driver not loaded",
    ],
    summary: "the program can reach no NVIDIA GPU",
    advice: [
      "Check that `nvidia-smi` works there, that CUDA_VISIBLE_DEVICES names a GPU, and that a container was started with its GPUs.",
    ],
    source: PYTORCH,
    describe: unlessSurvived,
  },
  {
    id: "nvidia/driver-mismatch",
    precedence: 1,
    triggers: ["library version mismatch", "NVRM: API mismatch"],
    pattern: /river\/library version mismatch|NVRM: API mismatch/,
    summary: "the driver's libraries and its loaded kernel module are of different versions",
    advice: ["Reboot, or reload the nvidia modules: the driver was updated while the old one was running."],
    source: "NVML, NVML_ERROR_LIB_RM_VERSION_MISMATCH",
  },
  {
    id: "nvidia/cpu-build",
    triggers: ["Torch not compiled with CUDA enabled"],
    summary: "this build of PyTorch has no CUDA support",
    advice: ["Install a CUDA build of PyTorch, or keep tensors off `cuda` on a machine that has no NVIDIA GPU."],
    source: PYTORCH,
  },
  {
    id: "nvidia/toolkit-mismatch",
    triggers: [
      "mismatches the version that was used to compile",
      "compiled with different CUDA",
      "Loaded runtime CuDNN library",
      "cuDNN version incompatibility",
      "does not match the version torch was compiled with",
      "CUDA version mismatch! DeepSpeed",
    ],
    summary: "two parts of the install were built for different versions of CUDA or cuDNN",
    advice: ["Install matching builds, and check that CUDA_HOME and LD_LIBRARY_PATH do not lead to another version."],
    source: "pytorch/pytorch, torch/utils/cpp_extension.py; openxla/xla, cuda_dnn.cc",
    context: { after: 1 },
    describe: (match) => ({ evidence: quote(match, ...match.after.filter(({ text }) => /^PyTorch \(/.test(text))) }),
  },
  {
    id: "nvidia/missing-library",
    triggers: ["cannot open shared object file", "is not found or cannot be loaded", "Unable to load any of {"],
    pattern: new RegExp(
      String.raw`(?<library>lib(?:${LIBRARIES})[\w-]*\.so[\d.]*)(?:: cannot open shared| is not found|, lib)`,
    ),
    summary: "the program needs {library}, and the loader cannot find it",
    advice: [
      "Install that major version of the library, or a build of the program for the version that you have; then put its folder on LD_LIBRARY_PATH.",
    ],
    source: "ld.so(8)",
    describe: unlessOnlyTried,
  },
  {
    id: "nvidia/missing-dll",
    triggers: ["is not found or cannot be loaded", "Could not locate cu", "Could not load library cu"],
    pattern: new RegExp(String.raw`(?<library>\b(?:${LIBRARIES})\w*\.dll)`),
    summary: "the program needs {library}, and Windows cannot find it",
    advice: ["Install that major version of the library, and put its `bin` folder on PATH."],
    source: "OpenNMT/CTranslate2, src/cuda; cuDNN's loader",
    describe: unlessOnlyTried,
  },
  {
    id: "nvidia/onnx-provider",
    // It falls back to the CPU.
    role: "warning",
    triggers: ["onnxruntime_providers_"],
    pattern: /(?:LoadLibrary failed|Failed to load library).*(?<library>onnxruntime_providers_(?:cuda|tensorrt))/,
    summary: "ONNX Runtime could not load {library}, or a library that it needs",
    advice: ["Install the major versions of CUDA, cuDNN and TensorRT that this release of ONNX Runtime was built for."],
    source: "microsoft/onnxruntime, provider_bridge_ort.cc",
  },
  {
    id: "nvidia/no-toolkit",
    triggers: [
      "CUDA_HOME environment variable is not set",
      "CUDA_HOME does not exist",
      "Cannot find CUDA_HOME",
      "libdevice not found at",
      "nvcc: not found",
      "nvcc: command not found",
      "nvcc: No such file",
      "/bin/nvcc'",
    ],
    pattern:
      /CUDA_HOME|libdevice not found|nvcc: (?:command )?not found|nvcc: No such|No such file or directory: '\S*nvcc'/,
    role: "aftermath",
    summary: "the program compiles code for the GPU, and found no CUDA toolkit",
    advice: [
      "Install the toolkit of the framework's CUDA version, and name it in CUDA_HOME (for XLA, `--xla_gpu_cuda_data_dir`).",
    ],
    source: "pytorch/pytorch, torch/utils/cpp_extension.py; DeepSpeed's op_builder; openxla/xla",
    // A job script may print the toolkit's version as it starts, and go on if there is none.
    describe: (match) => (/: line \d+: nvcc/.test(match.line.text) ? undefined : unlessSurvived(match)),
  },
  {
    id: "nvidia/host-compiler",
    triggers: ["unsupported GNU version!", "unsupported Microsoft Visual Studio version", "required version by CUDA"],
    summary: "this CUDA toolkit does not work with the host's C++ compiler",
    advice: ["Name a compiler that it supports with `-ccbin` or CUDAHOSTCXX, or install a newer toolkit."],
    source: "CUDA's crt/host_config.h; pytorch/pytorch, torch/utils/cpp_extension.py",
    describe: ({ line }) => (/error/i.test(line.text) && !isSourceCode(line.text) ? {} : undefined),
  },
  {
    id: "nvidia/no-container-runtime",
    triggers: ["could not select device driver"],
    pattern: /capabilities: \[\[.*gpu/,
    summary: "Docker cannot give a container a GPU",
    advice: ["Install the NVIDIA Container Toolkit, run `nvidia-ctk runtime configure`, and restart Docker."],
    source: "NVIDIA Container Toolkit, installation guide",
  },
  {
    id: "nvidia/cpu-extension",
    triggers: ["ot compiled with GPU support", "package doesn't have NCCL built in"],
    summary: "a package was built without its GPU code",
    advice: [
      "Install its CUDA build, or build it again where it sees the toolkit (FORCE_CUDA=1). NCCL is for Linux alone: use `gloo` elsewhere.",
    ],
    source: "facebookresearch/detectron2, INSTALL.md; pytorch/pytorch, torch/distributed/distributed_c10d.py",
  },
  {
    id: "nvidia/old-gpu",
    triggers: [
      "only supports Ampere GPUs or newer",
      "only supported on GPUs with compute capability",
      "too old to be supported by the triton",
    ],
    summary: "the GPU is too old for a kernel or a dtype that the program chose",
    advice: ["Choose another attention backend or dtype, or use a newer GPU."],
    source: "Dao-AILab/flash-attention, flash_api.cpp; vllm-project/vllm, platforms/cuda.py",
  },
]).map((rule) => ({ ...rule, advice: [...rule.advice, say.CHECK_THE_INSTALL] }));
