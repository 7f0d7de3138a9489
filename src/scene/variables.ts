/** Which environment variables a scene may hold. */

/** Settings that change how kernels are built, launched or dumped. */
const ALLOWED_PREFIX =
  /^(?:CUDA|CUBLAS|CUDNN|NCCL|NVIDIA|PYTORCH|TORCH|TORCHINDUCTOR|TRITON|MLIR|XLA|JAX|CUPY|HIP|HSA|ROCR|ROCM|AMD|RCCL|SCALE|REDSCALE|ASCEND|NPU|HCCL|ACL|FAULTSCENE)_/;
const ALLOWED_NAMES = ["LD_PRELOAD", "LD_LIBRARY_PATH", "WORLD_SIZE", "LOCAL_RANK", "RANK", "TASK_QUEUE_ENABLE"];
/** A vendor's prefix can also head a credential, as in NVIDIA_API_KEY. */
const SECRET_NAME = /KEY|TOKEN|SECRET|PASS(?:WORD|WD|PHRASE)?(?:_|$)|CREDENTIAL|AUTH|COOKIE|URL|URI|DSN|PROXY/;
const MAX_VALUE_LENGTH = 2000;

export function allowedVariables(env: Readonly<NodeJS.ProcessEnv>, alsoAllowed: string[] = []): Record<string, string> {
  const allowed = (name: string): boolean =>
    ALLOWED_NAMES.includes(name) ||
    alsoAllowed.includes(name) ||
    (ALLOWED_PREFIX.test(name) && !SECRET_NAME.test(name));
  const names = Object.keys(env).filter(allowed).sort();
  return Object.fromEntries(names.map((name) => [name, (env[name] ?? "").slice(0, MAX_VALUE_LENGTH)]));
}

/** From "NAME=value" entries, as a process holds them. */
export function variablesIn(entries: string[]): Record<string, string> {
  const pairs = entries.map((entry) => ({ entry, at: entry.indexOf("=") })).filter(({ at }) => at > 0);
  return Object.fromEntries(pairs.map(({ entry, at }) => [entry.slice(0, at), entry.slice(at + 1)]));
}
