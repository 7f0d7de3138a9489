/** Tells the words of vendors and tools, which are public, from the names that a user made up. */
import { readFileSync } from "node:fs";
import { packagePath } from "../host/installation.js";
import { platforms } from "../inputs/platforms.js";

export const WORD = /[\p{L}\d_]+/gu;

const VENDOR_WORD = new RegExp(
  `^(?:${[
    "(?:cuda|cu|hip|nccl|[Hh]ccl|nvrtc|nvml|aclrt|aclnn|rt|cublas|cudnn|cufft|cusolver|cusparse|curand)[A-Z]\\w*",
    "(?:CU|CUDA|CUDBG|CUBLAS|CUDNN|NCCL|HIP|HSA|AMD|ROCR|ACL|ASCEND|HCCL|TRITON|MLIR|TORCH|PYTORCH|SCALE|REDSCALE|FAULTSCENE)_[A-Z\\d_]+",
    "lib(?:cu|nv|nccl|hip|roc|amd|hsa|ascend|hccl|atb|opapi|ge_|torch|c10|triton|redscale|LLVM|clang)\\w*",
    "gfx[\\da-f]+|(?:sm|compute)_\\d+[a-z]?|Ascend\\d\\w*|SIG[A-Z]{2,5}|E[A-Z\\d]\\d{4}|ERR\\d{5}|x86_64|aarch64",
    "(?:\\d+x)+b?[if]\\d+",
    "(?:b?float|u?int|complex)\\d+(?:_e\\dm\\d\\w*|_t)?|[KMGTPE]iB|0x[\\da-fA-Fx]{1,32}|[\\da-f]{1,4}|\\d{1,20}[A-Za-z]{0,3}|[A-Za-z]\\d{1,4}|\\d+(?:x\\d+)+|\\d+e\\d+|\\d+T\\d+|0{4}[\\da-f]{4,12}",
  ].join("|")})$`,
);

/** Words of our own messages, and of languages, that no log rule has. */
const OWN_WORDS = `faultscene run explain replay reduce bundle doctor group tensors compare level brief norm detail share
  minimal symbols code data json html out debug interpret sanitize hang path host user token address value name id source
  withheld python python3 PyTorch triton tl to nvcc clang gcc lineinfo cu cuh py cpp cc hpp so log txt true false void int
  float double bool char long unsigned const RuntimeError ValueError ImportError AssertionError TypeError AcceleratorError`;

/** Names of public packages and of their folders, beyond those that assets/public-words.txt was made from. */
const PACKAGE_WORDS = `vllm sglang transformers deepspeed megatron accelerate lightning jax jaxlib tensorflow keras cupy numba ray
  diffusers peft trl torchvision torch_npu mindspore ggml llama xformers flashinfer bitsandbytes apex model_executor srt csrc
  python3 lib64 linux gnu rocm miniconda3 anaconda3 conda envs venv aten err`;

/** Words of vendors' messages that lie between the parts that the rules match. */
const MESSAGE_WORDS = `ProcessGroupNCCL WorkNCCL SeqNum OpType NumelIn NumelOut broadcast allreduce allgather reduce_scatter
  _allgather_base _reduce_scatter_base alltoall alltoall_base coalesced barrier max_split_size_mb expandable_segments
  __global__ __shared__ __local__ __device__ __host__ memcheck mssanitizer tool chipId dieId errorStr fixp_error0
  fixp_error1 fsmId subErrType device_id stream_id report_stream_id task_id flip_num RankID numRanks rootInfo deviceId sqId
  UTCL2 gfxhub0 gfxhub1 mmhub0 VM_L2_PROTECTION_FAULT_STATUS GCVM_L2_PROTECTION_FAULT_STATUS REMOVE_QUEUE ADD_QUEUE
  num_stages num_warps multibuffer OutOfResources GIMPLE RTL builtin dot_op opIdx kWidth sizePerThread threadsPerWarp
  warpsPerCTA instrShape versionMajor versionMinor nvidia_mma amd_mfma amd_wmma swizzled_shared pasid vmid GPC TPC ESR
  all_reduce all_gather all_to_all _all_gather_base fragmentation conf ch aivec HCCP fftsplus aivector aicore aicpu blkdim ICE execvp PYTHONPATH LD_LIBRARY_PATH LD_PRELOAD`;

export function wordsOf(text: string): string[] {
  return text.match(WORD) ?? [];
}

/** A word that no sentence would have: `page_table`, `readPages`, `layer42`, `SECRET`. */
export function looksLikeName(word: string): boolean {
  return /_|[a-z][A-Z]|[A-Z]{2}[a-z]{2}|[A-Z]{6}|^(?=.*\d)(?=.*[A-Za-z]).{5}|.{20}/.test(word);
}

export class Vocabulary {
  readonly #words = new Set<string>();
  readonly #everyday = new Set(wordsOf(readFileSync(packagePath("assets", "public-words.txt"), "utf8")));

  /** Starts with the words of public messages, and every word that the log rules match or say. */
  static async load(): Promise<Vocabulary> {
    const vocabulary = new Vocabulary();
    vocabulary.add(`${OWN_WORDS} ${PACKAGE_WORDS} ${MESSAGE_WORDS}`);
    const rules = await Promise.all(platforms.flatMap((platform) => platform.logRules?.() ?? []));
    for (const { triggers, pattern, summary, advice } of rules.flat()) {
      vocabulary.add([...triggers, pattern.source.replace(/\\[a-z]/gi, " "), summary, ...advice].join(" "));
    }
    return vocabulary;
  }

  add(text: string): void {
    for (const word of wordsOf(text)) this.#words.add(word.toLowerCase());
  }

  /** Whether it is a term of a vendor, a tool or ours, and so public even where it is written as code. */
  isTerm(word: string): boolean {
    const isException = /^(?:[A-Z][a-z]+){2,6}$/.test(word) && /(?:Error|Exception)$/.test(word);
    if (isException && word.split(/(?=[A-Z])/).every((part) => this.has(part))) return true;
    return this.#words.has(word.toLowerCase()) || VENDOR_WORD.test(word);
  }

  /** Whether any public message has it. Users choose such words as names too: `weight`, `training`. */
  has(word: string): boolean {
    return this.#everyday.has(word.toLowerCase()) || this.isTerm(word);
  }

  /** Whether it is public, or put together from public words: `model_runner`, `getDeviceCount`. */
  hasPartsOf(word: string): boolean {
    if (this.has(word)) return true;
    const parts = word.split(/_+|(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])/).filter(Boolean);
    // Any random text falls into parts that are short enough.
    const long = parts.filter((part) => part.length > 2);
    return long.length * 2 >= parts.length && long.length > 0 && parts.every((part) => this.has(part));
  }
}
