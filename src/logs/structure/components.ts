/** Whose an error is, by the package that raised it or the component that it names. */
import type { Vendor } from "../../model/common.js";

export interface Component {
  name: string;
  vendor: Vendor;
  /** A `driver` writes to the kernel log. A `framework` also runs on the host, and most of its errors are ordinary ones. */
  kind: "compiler" | "collectives" | "kernels" | "driver" | "framework";
}

type Row = [name: string, vendor: Vendor, kind: Component["kind"], packages: string, words: string];

/** The first row that fits is taken, so a component stands before those that it is built on, or borrows words from. */
// biome-ignore format: one component a line reads as the table that it is
const ROWS: Row[] = [
  ["NVIDIA's driver", "nvidia", "driver", "kernel-open", "NVRM: "],
  ["HCCL", "ascend", "collectives", "hccl", String.raw`HCC[LP]|\b[Hh]ccl`],
  ["RCCL", "amd", "collectives", "rccl", "RCCL"],
  ["NCCL", "none", "collectives", "nccl|pynccl", String.raw`NCCL|\bnccl[A-Z]`],
  ["Gloo", "none", "collectives", "gloo", String.raw`\b[Gg]loo\b`],
  ["the transport", "none", "collectives", "nvshmem|deep_ep|nixl|mooncake|c10d|torch/distributed/(?:elastic/)?rendezvous|custom_all_reduce", String.raw`NVSHMEM|nvshmem|DeepEP|NIXL|\bUCX\b|c10d|TCPStore|\bDist[A-Z]\w+Error|\bibv_|\bP?MPI_(?:ERR|[A-Z][a-z])`],
  ["Ascend's compiler", "ascend", "compiler", "tbe|te_fusion|torchair|bishengir", String.raw`[Bb]i[Ss]heng|\bccec\b|\bATC\b|\bTBE\b|AscendC`],
  ["CuTe DSL", "nvidia", "compiler", "cutlass/(?:base_dsl|cutlass_dsl|_mlir)|nvidia_cutlass_dsl", String.raw`\bDSL\w*Error`],
  ["TileLang", "none", "compiler", "tilelang", "TileLang"],
  ["TVM", "none", "compiler", "tvm(?!/ffi)", String.raw`\bTVM`],
  ["XLA's compiler", "none", "compiler", "xla/(?:service|hlo|codegen|mlir\\w*|shape\\w*|layout\\w*|literal)", String.raw`\bHLO\b|\bHlo[A-Z]|\b[ms]\w*hlo\.`],
  ["TensorRT's builder", "nvidia", "compiler", "onnx2trt|onnx_tensorrt", String.raw`IBuilder::|ModelImporter|UffParser|Myelin|[Bb]uild\w* (?:\w+ ){0,2}(?:TensorRT|TRT|CUDA) [Ee]ngine`],
  ["Triton's runtime", "none", "kernels", "triton/runtime/(?!build)\\w+|triton_kernels", "OutOfResources"],
  ["Triton", "none", "compiler", "triton|libtriton", String.raw`\bTriton(?! ?(?:Inference|[Ss]erver))|\b(?:tt|ttg|ttng|triton_gpu)\.\w|PassManager|__triton_launcher`],
  ["torch.compile", "none", "compiler", "torch/_(?:inductor|dynamo)(?!/(?:runtime|output_code|utils|cudagraph))", String.raw`\bInductor|[Dd]ynamo`],
  ["the kernel compiler", "none", "compiler", "mlir|iree|taichi|numba/cuda(?!/cudadrv)|pallas|mosaic|helion|cpp_extension|warp/build", String.raw`MLIR|\bmlir\b|Mosaic|SPIR-?V|LLVM|\bllvm\b|[Ii]nternal compiler error|error in backend|\b(?:clBuildProgram|cuda mode pipeline)|\berror: '\w+\.[\w.]+' op |\.\w*Compil(?:e|er|ation)(?:Error|Exception)`],
  ["AMD's compiler", "amd", "compiler", "comgr", String.raw`\bhipcc\b|hiprtc|HIPRTC|amdgcn|amdclang|\b[Cc]omgr|\.hip[:(]`],
  ["NVIDIA's compiler", "nvidia", "compiler", "nvrtc|nvvm", String.raw`\b(?:nvcc|ptxas|cicc|nvlink(?= +(?:error|fatal))|fatbinary|cudafe|NVCC|PTX)\b|nvrtc|NVRTC|NVVM|nvJitLink|NVPTX`],
  ["CANN", "ascend", "kernels", "torch_npu|vllm_ascend/ops|ascend-toolkit|op_plugin|atb|acl", String.raw`\bNPUs?\b|CANN|[Aa]scend(?!ing)|\bACL\b|\bacl(?:nn|rt|mdl|op|[A-Z])|\bATB\b|torch[_.]npu|\b[Aa][Ii] ?(?:[Cc]ore|[Cc][Pp][Uu]|vec)\b|\bE[A-Z\d]\d{4}(?::|\[PID)|\[FUNC:\w|\] (?:RUNTIME|GE|DRV|ASCENDCL|OP)\(\d`],
  ["ROCm", "amd", "kernels", "aiter|composable_kernel|rocblas|hipblaslt|miopen|amdsmi|rocm", String.raw`\bHIP|\bhip(?:[A-Z]|blas|fft|sparse)|ROC[mM]|\broc(?:BLAS|blas|FFT|fft|solver|sparse|r\b)|MIOpen|miopen|\bHSA|\bhsa_|amdgpu|AMDGPU|\bkfd\b|\bgfx\d{3}|Tensile|GPU [Nn]ode`],
  ["FlashAttention", "nvidia", "kernels", "flash[-_]att(?:n|ention)\\w*|vllm_flash_attn|flash_mla", "Flash ?Attention|flash[-_]att(?:n|ention)"],
  ["TensorRT-LLM", "nvidia", "kernels", "tensorrt_llm/(?:kernels|common|thop|plugins)|libtensorrt_llm", "TensorRT-LLM|TRT-LLM"],
  ["TensorRT", "nvidia", "kernels", "tensorrt|torch_tensorrt", String.raw`TensorRT|\[TRT\]|nvinfer|\bI[A-Z]\w+::\w+: Error Code \d|\] (?:\d+: \[\w+\.cpp::|Error\[\d+\]: )`],
  ["the kernel library", "none", "kernels", "flashinfer|xformers|deep_gemm|[Dd]eep[Gg][Ee][Mm][Mm]|bitsandbytes|transformer_engine|apex|sgl[-_]kernel|sageattention|liger_kernel|mamba_ssm/ops|causal_conv1d|fbgemm_gpu|natten|spconv|_custom_ops|deepspeed/ops|cutlass|exllamav?\\d?", "[Ff]lash[Ii]nfer|x[Ff]ormers|DeepGEMM|deep_gemm|bitsandbytes|transformer_engine|sgl_kernel|[Ss]age[Aa]ttention|CUTLASS|[Cc]utlass|[Mm]arlin|No available kernel"],
  ["CUDA", "nvidia", "kernels", "torch/cuda|cupy\\w*|pycuda|numba/cuda|cuda/bindings|cudarc[\\w-]*|pynvml|cudf|cuml|rmm|ggml-cuda|ATen/(?:native/)?cud(?:a|nn)|c10/cuda|stream_executor/cuda", String.raw`CUDA(?!_VISIBLE|_LAUNCH_BLOCKING)|\bCuda|\bCuPy\b|\w_(?:cuda|cudnn|cublas)\w*"|"(?:cuda|cudnn|cublas)_|\w_cuda\w* failed|is_sm\d|\bBlas \w+ launch|\bcuda(?:[A-Z]|rt| (?:error|runtime|driver|failure|graph|kernel))|\bcu(?:DNN|BLAS|FFT|SOLVER|SPARSE|dnn|blas|fft|solver|sparse|[A-Z][a-z]+[A-Z(])|\bCU(?:DNN|BLAS|FFT|SOLVER|SPARSE|DBG|PTI|RAND)|(?:\blib| -l)(?:cu(?!rl|ps)|nv)\w+|NVRM|NVML|\bnvml|NVIDIA|nvidia-|\.cuh?\b|\bsm_?\d\d|[Cc]ompute capability|__global__|thrust::`],
  ["the device's runtime", "none", "kernels", "torch/(?:xpu|mps)|torch_(?:musa|mlu|xla)|habana_frameworks|ggml-(?:vulkan|sycl|metal|opencl)|pyopencl|(?:cubecl|wgpu|burn-(?:jit|cubecl|wgpu))[\\w-]*|gpu/\\w+\\.(?:cc|cpp|h)", String.raw`\b(?:XPU|MUSA|MLU|HPU|TPU|MPS|SYCL|Vulkan|Metal|OpenCL)\b|\bvk::|\b(?:vk|cl|ze)(?:[A-Z][a-z]+){2}|\bGPU \w* ?(?:error|assert|kernel|fault|fail|hang|HANG)|\bDNN (?:library|support)|\bGPU (?:device|has|is|was|will)\b|SyncStream|[Ss]tream ?[Ss]ynchroniz|[Ll]aunch(?:ing)? (?:the )?kernel|[Kk]ernel (?:launch|execution)|suitable kernel|\bggml_(?:metal|vulkan|sycl|opencl)|\bwgpu\b|\b(?:VK_ERROR|CL|UR_RESULT|ZE_RESULT|PI_ERROR)_[A-Z]|(?:Xla|Jax)RuntimeError|\bXLA\b`],
  ["the framework", "none", "framework", "mindspore|paddle|onnxruntime|jaxlib", String.raw`\b(?:GPU|gpu)s?\b|VRAM|\btriton\b|\bcuda\b(?![:'])|ResourceExhausted`],
];

const COMPONENTS = ROWS.map(([name, vendor, kind, packages, words]) => ({
  component: { name, vendor, kind },
  packages: new RegExp(`(?:^|/)(?:${packages})(?=[/.]|$)`),
  words: new RegExp(words),
}));

/** A folder's name says nothing of whose an error is, unless it is a package's. */
const PATH = /(?:[A-Z]:)?(?:[\w.~@+-]*[\\/]){2,}/g;
/** Nor do the options of a command that it quotes. */
const OPTIONS = /, '--[^\]]*/g;
const SOURCE_PLACE = /[\w./\\@+-]+\.(?:c|cc|cpp|cuh?|h|hpp|inl|rs|so)\b/g;
const USERS_OWN = /\/(?:examples?|tests?|testing|benchmarks?|tutorials)\//;

/** The component that a file, or a dotted module, belongs to. */
export function componentAt(path: string): Component | undefined {
  const inPackage = path.replaceAll("\\", "/").replace(/^.*\/(?:site|dist)-packages\//, "");
  return USERS_OWN.test(inPackage) ? undefined : COMPONENTS.find(({ packages }) => packages.test(inPackage))?.component;
}

/** The components that a message names, or in whose source it says it was raised. */
export function componentsIn(text: string): Component[] {
  const words = text.replace(OPTIONS, "").replace(PATH, " ");
  const places = (text.match(SOURCE_PLACE) ?? []).map(componentAt);
  return COMPONENTS.filter((row) => places.includes(row.component) || row.words.test(words)).map(
    (row) => row.component,
  );
}
