/** The advice to record a scene. `explain` takes it back from a finding that has a dump. */
export const RECORDING_ADVICE = {
  nvidia: "Run it again as `faultscene run -- COMMAND` to get the kernel, line, thread and tensor from the next fault.",
  amd: "Run it again as `faultscene run -- COMMAND`, with ROCm's debug agent installed and kernels built with `-g`, to get the kernel and the line.",
  ascend:
    "Run it again under `faultscene run -- COMMAND`, which saves the failing kernel's error registers and inputs.",
  compiler:
    "`faultscene run -- COMMAND` saves a reproducer, and `faultscene reduce` shrinks it to a few lines with none of your names.",
};

/** The advice for a bad element whose writer is not known. `explain` takes it back once it is. */
export const FIND_THE_WRITER = {
  index: "Find what wrote that element, or check the indices before the launch.",
  value: "Find what wrote that element, or check the values before the launch.",
  counter: "Clear the counters before each launch, and test what the atomic returns against the buffer's size.",
  integers: "What wrote that buffer stored int32s in it, and this kernel reads int64s. Give both the same type.",
  floats:
    "The elements around it read as floats too. Check the type of that buffer, and that it was filled before this launch.",
};

export const GUARD_ADVICE =
  "Run it again as `faultscene run --guard -- COMMAND`, which stops the first access that leaves its buffer.";
