/** The advice to record a scene. `explain` takes it back from a finding that has a dump. */
export const RECORDING_ADVICE = {
  nvidia: "Run it again as `faultscene run -- COMMAND` to get the kernel, line, thread and tensor from the next fault.",
  amd: "Run it again as `faultscene run -- COMMAND`, with ROCm's debug agent installed and kernels built with `-g`, to get the kernel and the line.",
  ascend:
    "Run it again under `faultscene run -- COMMAND`, which saves the failing kernel's error registers and inputs.",
  compiler:
    "`faultscene run -- COMMAND` saves a reproducer, and `faultscene reduce` shrinks it to a few lines with none of your names.",
};
