/** What stops an AMD GPU's queue, by the runtime's status name and by the kernel driver's exception number. */
import type { Category } from "../../../model/report.js";
import * as say from "../log-rules/advice.js";

type Entry = [
  /** After `HSA_STATUS_ERROR_`. */
  status: string,
  code: number,
  /** From kfd_ioctl.h. Exception n is bit n - 1 of a core's masks. */
  exceptions: number[],
  category: Category,
  summary: string | ((kernel: string) => string),
  ...advice: string[],
];

/** From ROCr's amd_aql_queue.cpp. Where a mask has several bits, the first entry is the most telling. */
const ENTRIES: Entry[] = [
  [
    "MEMORY_APERTURE_VIOLATION",
    0x29,
    [6],
    "memory-fault",
    (kernel) => `${kernel} used an address beyond the largest legal one`,
    say.RECORD_A_SCENE,
    say.CHECK_THE_OVERRIDE,
  ],
  [
    "MEMORY_FAULT",
    0x2b,
    [5, 33],
    "memory-fault",
    (kernel) => `${kernel} touched an invalid address`,
    say.RECORD_A_SCENE,
  ],
  [
    "ILLEGAL_INSTRUCTION",
    0x2a,
    [4],
    "illegal-instruction",
    (kernel) => `${kernel} ran an illegal instruction`,
    say.CHECK_THE_OVERRIDE,
    say.RECORD_A_SCENE,
  ],
  [
    "EXCEPTION",
    0x1016,
    [1, 2, 3],
    "trap",
    (kernel) => `the queue was stopped, since ${kernel} trapped or aborted`,
    say.NOT_THE_HARDWARE,
    say.RECORD_A_SCENE,
  ],
  ["INCOMPATIBLE_ARGUMENTS", 0x100d, [16], "launch-config", "a launch has invalid dimensions", say.CHECK_THE_LAUNCH],
  ["INVALID_ARGUMENT", 0x1001, [21], "launch-config", "a launch has an invalid workgroup size", say.CHECK_THE_LAUNCH],
  [
    "INVALID_ALLOCATION",
    0x1003,
    [17],
    "launch-config",
    "a launch asks for more shared memory (LDS) than the GPU has",
    "Use smaller tiles or fewer stages: most AMD GPUs give a workgroup 64 KiB.",
  ],
  [
    "INVALID_ISA",
    0x100f,
    [22],
    "launch-config",
    "a workgroup needs more registers than the GPU has",
    say.FEWER_REGISTERS,
    say.CHECK_THE_OVERRIDE,
  ],
  [
    "OUT_OF_REGISTERS",
    0x2d,
    [],
    "launch-config",
    "a workgroup needs more registers than the GPU has",
    say.FEWER_REGISTERS,
  ],
  [
    "INVALID_PACKET_FORMAT",
    0x1009,
    [20, 23],
    "launch-config",
    "the GPU was given a malformed or unsupported packet",
    say.CHECK_THE_LAUNCH,
    say.CHECK_THE_INSTALL,
  ],
  [
    "INVALID_CODE_OBJECT",
    0x1010,
    [18],
    "install",
    "a kernel's code is not valid for this GPU",
    say.BUILD_FOR_THIS_GPU,
    say.CHECK_THE_INSTALL,
  ],
  [
    "OUT_OF_RESOURCES",
    0x1008,
    [],
    "out-of-memory",
    "the runtime could not allocate what a launch needs, such as scratch memory",
    say.FREE_SOME_MEMORY,
  ],
];

export const QUEUE_ERRORS = ENTRIES.map(([status, code, exceptions, category, text, ...advice]) => {
  const summaryFor = (kernel: string): string => (typeof text === "string" ? text : text(kernel));
  return { status, code, exceptions, category, summary: summaryFor("a kernel"), summaryFor, advice };
});
export type QueueError = (typeof QUEUE_ERRORS)[number];
