/** The codes that CANN's calls return, from `rt_error_codes.h`, `acl_base.h` and the operator library. */
import { RECORDING_ADVICE } from "../../../../model/advice.js";
import type { Category } from "../../../../model/report.js";

export interface RuntimeCode {
  category: Category;
  /** A sentence without its full stop. */
  text: string;
  advice: string;
  /** The runtime's own words, for the codes of a failed kernel. */
  words?: string;
  /** It may only be the effect of a failure on another rank. */
  waiting?: boolean;
}

export const RECORD = RECORDING_ADVICE.ascend;
export const READ_PLOGS =
  "The reason is in the process's plog: give its folder to `faultscene explain` (`~/ascend/log`, unless ASCEND_PROCESS_LOG_PATH or ASCEND_WORK_PATH is set).";
export const CHECK_HEALTH =
  "This is the hardware's fault, not the program's: drain the node, and check `npu-smi info -t health -i ID` and `npu-smi info -t ecc -i ID`.";
export const FREE_MEMORY =
  "Use a smaller batch, sequence or cache, or more devices. `npu-smi info` shows whether another process holds memory.";
export const MATCH_VERSIONS =
  "Install the driver, CANN toolkit, operator package (kernels or ops) and framework plug-in that are released together for this chip, and source CANN's `set_env.sh`. `faultscene doctor` lists what is installed.";
export const FIND_PEER =
  "Look for an earlier error on the other ranks, or a collective that not all of them call. If one rank is only slow, raise HCCL_EXEC_TIMEOUT.";
export const FEWER_STREAMS =
  "Each captured graph takes streams: capture fewer sizes (in vLLM, `cudagraph_capture_sizes`), set HCCL_OP_EXPANSION_MODE=AIV, or run eagerly.";
export const CHECK_DEVICE =
  "Check that `npu-smi info` works here, that ASCEND_RT_VISIBLE_DEVICES names a device that is present, and that a container has /dev/davinci*, /dev/davinci_manager and the driver's folder.";
export const CHECK_COPY =
  "A device copy fails on a bad or freed address, a size past the buffer, or devices that cannot reach each other. If it fails with any program, check `npu-smi info -t health -i ID`.";
export const CHECK_CALL = "Check the arguments of the call that is named, and that its thread has set the device.";
const NO_SYNC =
  "Move whatever waits for the device (`.item()`, a copy to the host, a synchronise) out of the captured region, or run eagerly.";
const CHECK_LINK =
  "Look for an earlier error on the other ranks. If there is none, check the links with `hccn_tool -i ID -link -g`.";

type RuntimeCodeRow = [codes: number[], Category, text: string, advice: string, more?: Partial<RuntimeCode>];

/** Only the plog says more of these. */
const FAILED_TASKS: [codes: number[], Category, text: string, words: string][] = [
  [[507015], "trap", "a kernel failed on an AI Core", "aicore exception"],
  [[507035], "trap", "a kernel failed on a vector core", "vector core exception"],
  [[507014], "hang", "a kernel timed out on an AI Core", "aicore timeout"],
  [[507034], "hang", "a kernel timed out on a vector core", "vector core timeout"],
  [[507016, 507036, 507050], "trap", "a kernel trapped", "trap exception"],
  [[507042, 507044], "memory-fault", "a kernel trapped on a read out of bounds", "trap read overflow"],
  [[507043, 507045], "memory-fault", "a kernel trapped on a write out of bounds", "trap write overflow"],
  [[507011], "trap", "a task of a graph failed on the device", "the model stream execute failed"],
  [[507049], "trap", "a fused task failed on the device", "fftsplus exception"],
];

const ROWS: RuntimeCodeRow[] = [
  ...FAILED_TASKS.map(
    ([codes, category, text, words]): RuntimeCodeRow => [codes, category, text, READ_PLOGS, { words }],
  ),
  [
    [507057],
    "hardware",
    "the runtime suspects a fault on a peer device",
    CHECK_LINK,
    { words: "suspect remote error", waiting: true },
  ],
  [[507053, 507055], "hardware", "the device's memory has a fault", CHECK_HEALTH, { words: "device memory error" }],
  [
    [507054],
    "hardware",
    "the device's HBM has an uncorrectable ECC error",
    CHECK_HEALTH,
    { words: "HBM multi-bit ECC error" },
  ],
  [[507010], "hardware", "the device stopped answering: its heartbeat was lost", CHECK_HEALTH],
  [[507056, 507914], "communication", "a link between devices failed", CHECK_LINK],
  [[507018], "trap", "an operator failed on the device's AI CPU", READ_PLOGS],
  [[507017], "hang", "an operator timed out on the device's AI CPU", FIND_PEER, { waiting: true }],
  [
    [507048, 507915],
    "hang",
    "a task, as a rule an HCCL collective, timed out on the device",
    FIND_PEER,
    { waiting: true },
  ],
  [[507046, 507047, 107019, 107020, 507012], "hang", "a wait for the device timed out", FIND_PEER, { waiting: true }],
  [[507013], "memory-fault", "a copy by the device's DMA engine failed", CHECK_COPY],
  [[507001], "trap", "a task failed in the device's scheduler", READ_PLOGS],
  [[207001, 207018, 200000], "out-of-memory", "device memory could not be allocated", FREE_MEMORY],
  [
    [207005, 207007, 207008, 207009, 207010],
    "out-of-memory",
    "the device ran out of streams, events or notifies",
    FEWER_STREAMS,
  ],
  [[107000, 100000, 107008, 107017], "launch-config", "the runtime refused an argument", CHECK_CALL],
  [[107002, 107003, 107004], "launch-config", "the call was made without a context, or in the wrong one", CHECK_CALL],
  [
    [107024, 107025, 107026, 107027, 107028, 107030, 107031, 507903],
    "launch-config",
    "the call is not allowed while a graph is being captured",
    NO_SYNC,
  ],
  [
    [161001, 161002],
    "launch-config",
    "the operator refused its arguments",
    "Check the shapes, dtypes and formats against the operator's documentation for this chip.",
  ],
  [
    [561002],
    "launch-config",
    "the operator found no tiling for these shapes",
    "Check the shapes against the operator's limits; the lines after the error name the one that failed.",
  ],
  [
    [561003, 561103, 561112],
    "install",
    "the operator has no usable kernel for this chip and these arguments",
    MATCH_VERSIONS,
  ],
  [[207000], "install", "this chip or driver does not support the call", MATCH_VERSIONS],
  [
    [500001],
    "install",
    "CANN's graph compiler could not start",
    "It needs CANN's `set_env.sh` sourced and its Python packages (decorator, attrs, psutil, scipy, sympy, and NumPy 1 before CANN 8.3).",
  ],
  [[507008], "install", "the runtime could not tell which chip this is", CHECK_DEVICE],
  [[107001, 207004], "install", "the device that was asked for is not there", CHECK_DEVICE],
  [[507033], "install", "the device could not be opened", CHECK_DEVICE],
  [[507899], "install", "the driver returned an error", CHECK_DEVICE],
];

export const RUNTIME_CODES = new Map<number, RuntimeCode>(
  ROWS.flatMap(([codes, category, text, advice, more]) =>
    codes.map((code) => [code, { category, text, advice, ...more }]),
  ),
);

/** A core task's own result, and what the host's call then returns. */
export const CORE_TASK_CODES = new Map([
  [0x25, 507014],
  [0x26, 507015],
  [0x30, 507034],
  [0x31, 507035],
]);

export const HOST_CODE =
  /(?:error code(?: is)?|runtime result|ErrCode|[eE]rror ?(?:number|[cC]ode|No)|errno|aclnnStatus|aclError|ret(?:urn|code)?|result|failed)(?: ?[=:[] ?| )(?<code>[1-5][06]\d{4})\b/;

export function hostCodeIn(text: string): number | undefined {
  const code = Number(HOST_CODE.exec(text)?.groups?.code);
  return RUNTIME_CODES.has(code) ? code : undefined;
}

export function isKernelFailure(code: number): boolean {
  return RUNTIME_CODES.get(code)?.words !== undefined;
}
