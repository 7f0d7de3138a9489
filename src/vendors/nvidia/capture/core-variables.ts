/** The variables that say where the driver writes a core, and what it leaves out. Each driver warns of another's. */
import type { Level } from "../../../model/common.js";
import { driverBranch } from "./driver-version.js";

const FIRST_WITH_FLAGS = 550;
/** CUDA 12.6. */
const FIRST_TO_SKIP_CONSTANTS = 560;

/**
 * `env` is that of the process that will load the driver. An unknown driver is taken to be a recent one.
 * Only a replay may live on after its core, since the driver can then report success for the work that faulted.
 */
export function coreVariables(
  level: Level,
  path: string,
  env: Readonly<NodeJS.ProcessEnv> = process.env,
  isReplay = false,
): Record<string, string> {
  const armed = { CUDA_ENABLE_COREDUMP_ON_EXCEPTION: "1", CUDA_COREDUMP_FILE: path };
  const branch = driverBranch(env) ?? Number.POSITIVE_INFINITY;
  // That leaves out shared and local memory too, but the only other core holds all of the GPU's memory.
  if (branch < FIRST_WITH_FLAGS)
    return {
      ...armed,
      CUDA_ENABLE_LIGHTWEIGHT_COREDUMP: "1",
      ...(isReplay && { CUDA_ENABLE_CPU_COREDUMP_ON_EXCEPTION: "0" }),
    };
  const flags = [
    "skip_global_memory",
    // Without this, the dump of a module that holds an `assert` stalls for ever.
    branch >= FIRST_TO_SKIP_CONSTANTS && "skip_constbank_memory",
    // Every thread's stack is four fifths of a busy kernel's core, and only the `detail` level shows it.
    level !== "detail" && "skip_local_memory",
    isReplay && "skip_abort",
    // A second copy of the module, which only cuda-gdb needs.
    isReplay && level !== "detail" && "skip_nonrelocated_elf_images",
  ];
  return { ...armed, CUDA_COREDUMP_GENERATION_FLAGS: flags.filter(Boolean).join(",") };
}
