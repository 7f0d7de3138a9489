/** What a run's folder holds. */
export const FILES = {
  waves: "waves",
  codeObjects: "code-objects",
  core: "gpucore",
  scaleDump: "scale-crash-dump",
  /** Followed by a pid: what probe/rocm did in that process. */
  outcome: "process-",
};
