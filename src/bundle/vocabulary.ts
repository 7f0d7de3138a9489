/** Tells the words of vendors and tools, which are public, from the names that a user made up. */
import { platforms } from "../inputs/platforms.js";

export const WORD = /[\p{L}\d_]+/gu;

const VENDOR_WORD = new RegExp(
  `^(?:${[
    "(?:cuda|cu|hip|nccl|[Hh]ccl|nvrtc|nvml|aclrt|aclnn|rt|cublas|cudnn|cufft|cusolver|cusparse|curand)[A-Z]\\w*",
    "(?:CU|CUDA|CUDBG|CUBLAS|CUDNN|NCCL|HIP|HSA|AMD|ROCR|ACL|ASCEND|HCCL|TRITON|MLIR|TORCH|PYTORCH|SCALE|REDSCALE|FAULTSCENE)_[A-Z\\d_]+",
    "lib(?:cu|nv|nccl|hip|roc|amd|hsa|ascend|hccl|atb|opapi|ge_|torch|c10|triton|redscale|LLVM|clang)\\w*",
    "gfx[\\da-f]+|(?:sm|compute)_\\d+[a-z]?|Ascend\\d\\w*|SIG[A-Z]{2,5}|E[A-Z\\d]\\d{4}|ERR\\d{5}|x86_64|aarch64",
    "(?:\\d+x)+b?[if]\\d+",
    "(?:b?float|u?int|complex)\\d+(?:_e\\dm\\d\\w*|_t)?|[KMGTPE]iB|0x[\\da-fA-Fx]+|[\\da-f]{1,4}|\\d+[A-Za-z]{0,3}",
  ].join("|")})$`,
);

/** Words of our own messages, and of languages, that no log rule has. */
const OWN_WORDS = `faultscene run explain replay reduce bundle doctor group tensors compare level brief norm detail share
  minimal symbols code data json html out debug interpret sanitize hang path host user token address value name id source
  withheld python python3 PyTorch triton tl to nvcc clang gcc lineinfo cu cuh py cpp cc hpp so log txt true false void int
  float double bool char long unsigned const RuntimeError ValueError ImportError AssertionError TypeError AcceleratorError`;

/** Words of vendors' messages that lie between the parts that the rules match. */
const MESSAGE_WORDS = `ProcessGroupNCCL WorkNCCL SeqNum OpType NumelIn NumelOut broadcast allreduce allgather reduce_scatter
  _allgather_base _reduce_scatter_base alltoall alltoall_base coalesced barrier max_split_size_mb expandable_segments
  __global__ __shared__ __local__ __device__ __host__ memcheck mssanitizer tool chipId dieId errorStr fixp_error0
  fixp_error1 fsmId subErrType device_id stream_id report_stream_id task_id flip_num RankID numRanks rootInfo deviceId sqId
  UTCL2 gfxhub0 gfxhub1 mmhub0 VM_L2_PROTECTION_FAULT_STATUS GCVM_L2_PROTECTION_FAULT_STATUS REMOVE_QUEUE ADD_QUEUE
  num_stages num_warps multibuffer OutOfResources GIMPLE RTL builtin dot_op opIdx kWidth sizePerThread threadsPerWarp
  warpsPerCTA instrShape versionMajor versionMinor nvidia_mma amd_mfma amd_wmma swizzled_shared`;

export function wordsOf(text: string): string[] {
  return text.match(WORD) ?? [];
}

/** A word that no sentence would have: `page_table`, `readPages`, `layer42`, `SECRET`. */
export function looksLikeName(word: string): boolean {
  return /_|[a-z][A-Z]|[A-Z]{2}[a-z]{2}|[A-Z]{6}|^(?=.*\d)(?=.*[A-Za-z]).{5}|.{20}/.test(word);
}

export class Vocabulary {
  readonly #words = new Set<string>();

  /** Starts with every word that the log rules match or say. */
  static async load(): Promise<Vocabulary> {
    const vocabulary = new Vocabulary();
    vocabulary.add(`${OWN_WORDS} ${MESSAGE_WORDS}`);
    const rules = await Promise.all(platforms.flatMap((platform) => platform.logRules?.() ?? []));
    for (const { triggers, pattern, summary, advice } of rules.flat()) {
      vocabulary.add([...triggers, pattern.source.replace(/\\[a-z]/gi, " "), summary, ...advice].join(" "));
    }
    return vocabulary;
  }

  add(text: string): void {
    for (const word of wordsOf(text)) this.#words.add(word.toLowerCase());
  }

  has(word: string): boolean {
    return this.#words.has(word.toLowerCase()) || VENDOR_WORD.test(word);
  }
}
