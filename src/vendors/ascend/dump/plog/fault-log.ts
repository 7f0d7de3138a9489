/**
 * Follows one log and gathers its lines into faults. The runtime logs each fault as its cores, the task's result, the
 * kernel, then the dumper's lines; it repeats the result and the kernel at every later synchronisation.
 */
import { evidenceOf } from "../../../../logs/describe.js";
import { areDifferent } from "../../../../logs/process.js";
import type { Process } from "../../../../model/common.js";
import type { CoreError } from "../errors/decode.js";
import { CORE_TASK_CODES, hostCodeIn, isKernelFailure } from "../errors/runtime-codes.js";
import { type AiCoreFault, agree, fill, leadCore, newFault } from "../fault.js";
import { withBrief } from "./brief.js";
import { parseCoreLine, parseExtendLine } from "./core-lines.js";
import { applyLaunchLine, LAUNCH_LINES } from "./launch-lines.js";
import { loose, type PlogMessage } from "./message.js";

/** One of these is in a line that proves an AI Core error. */
export const PROOF_TRIGGERS = [
  "error from device(",
  "occurs on the device(",
  "errcode:(",
  "kernel execute failed",
  "kernel execution failed",
  "kernel_name=",
  "[ASSERT]",
  "Assertion `",
];
/** One of these is in every line that adds detail to such an error. */
export const DETAIL_TRIGGERS = [
  ...new Set([
    "retCode=0x",
    "runtime result",
    "error code",
    "ErrCode=",
    "failed: 507",
    ...LAUNCH_LINES.map(({ trigger }) => trigger),
  ]),
];

const MAX_FAULTS = 2000;
const MAX_CORES = 256;
/** How many faults back to look for a process's own, where the lines of many are interleaved. */
const LOOK_BACK = 256;

const KERNEL = loose(String.raw`fault kernel_name=([^\s,[]+)(?:[,[]|\s*$)`);
const ALIAS = loose(String.raw`(?:kernel info ext|func_name)=(?!none\b)([^\s,[]+?)(?:,|\.$)`);
const NODE = /\[AIC_INFO\] node_name:(?<node>[^,]*), node_type:(?<operator>[^,]*),/;
const TASK_RESULT = loose(
  "(?:happen error|in the kernel task|task execution failed|Synchronize failed.{0,40}|Task exception!.{0,120}), retCode=(0x[0-9a-f]+)",
);
const ASSERTION =
  /(?<=^|[\s\]])(?<file>[^\s\]]{1,1000}):(?<line>\d{1,9}):.{0,600}? ?Assertion `(?<condition>.*?)'(?<message>.*)/;
const ASCEND_ASSERTION = /\[ASSERT\]|\[CANN_VERSION|\[AI[CV] Block|\/ascendc\//;

function numberAfter(name: string, text: string): number | undefined {
  const digits = new RegExp(String.raw`\b${name}[=:](\d{1,10})\b`).exec(text)?.[1];
  return digits ? Number(digits) : undefined;
}

const isLaunchKnown = (fault: AiCoreFault) => fault.kernel !== undefined || fault.task !== undefined;

export class FaultLog {
  readonly faults: AiCoreFault[] = [];
  /** Who wrote each fault's lines, by their prefix or header. */
  readonly #writers = new Map<AiCoreFault, Process>();
  /** The core that an extend line would complete. */
  readonly #lastCore = new Map<AiCoreFault, CoreError>();

  constructor(readonly file: string) {}

  add(message: PlogMessage): void {
    const writer = { pid: message.pid, ...message.line.process };
    const current = this.#latest(writer);
    // What a process logs while the runtime kills it says nothing of the fault.
    if (current?.killed || this.faults.length >= MAX_FAULTS) return;
    const fault = this.#place(message, current);
    if (!fault) return;
    fill(this.#writers.get(fault) ?? {}, writer);
    fill(fault.process, { ...message.line.process, pid: message.pid ?? message.line.process?.pid });
    fault.time ??= message.time;
    applyLaunchLine(fault, message.text);
  }

  #latest(writer: Process): AiCoreFault | undefined {
    return this.faults.slice(-LOOK_BACK).findLast((fault) => !areDifferent(this.#writers.get(fault), writer));
  }

  #open(): AiCoreFault {
    const fault = newFault();
    this.faults.push(fault);
    this.#writers.set(fault, {});
    return fault;
  }

  #quote(fault: AiCoreFault, { line, text }: PlogMessage): AiCoreFault {
    fault.evidence.push(withBrief(evidenceOf(this.file, { ...line, text })));
    return fault;
  }

  /** The fault that a message is about, with what the message says of it added. */
  #place(message: PlogMessage, current: AiCoreFault | undefined): AiCoreFault | undefined {
    const { text } = message;
    const [core, extension] = [parseCoreLine(text), parseExtendLine(text)];
    if (core || extension) {
      const fault = core ? this.#addCore(core, message, current) : current;
      return extension ? this.#extend(extension, message, fault) : fault;
    }
    if (KERNEL.test(text) && !/ai ?cpu kernel/i.test(text)) return this.#addKernel(message, current);
    if (NODE.test(text)) return this.#addNode(text, current);
    if (ASCEND_ASSERTION.test(text)) return this.#addAssertion(message, current);
    if (current) this.#addResult(message, current);
    return current;
  }

  #addCore(core: CoreError, message: PlogMessage, current: AiCoreFault | undefined): AiCoreFault {
    const [first] = current?.cores ?? [];
    const joins =
      current && !isLaunchKnown(current) && !current.taskCode && (!first || agree(first, core, ["chip", "die"]));
    const fault = joins ? current : this.#open();
    if (fault.cores.length < MAX_CORES) fault.cores.push(core);
    this.#lastCore.set(fault, core);
    return leadCore(fault) === core ? this.#quote(fault, message) : fault;
  }

  #extend(extension: CoreError, message: PlogMessage, current: AiCoreFault | undefined): AiCoreFault {
    const core = current && this.#lastCore.get(current);
    const fault = current && core ? current : this.#addCore(extension, message, current);
    this.#lastCore.delete(fault);
    if (!core) return fault;
    const { bits, code, text, block, info } = extension;
    Object.assign(core, { bits, code, text, block, info: { ...core.info, ...info } });
    return leadCore(fault) === core && !parseCoreLine(message.text) ? this.#quote(fault, message) : fault;
  }

  #addKernel(message: PlogMessage, current: AiCoreFault | undefined): AiCoreFault {
    const { text } = message;
    const named = {
      kernel: KERNEL.exec(text)?.[1],
      alias: ALIAS.exec(text)?.[1],
      stream: numberAfter("stream_id", text),
      task: numberAfter("task_id", text),
      flip: numberAfter("flip_num", text),
    };
    const device = { device: numberAfter("device_id", text) };
    const joins =
      current &&
      agree<Partial<AiCoreFault>>(current, named, ["kernel", "stream", "task"]) &&
      agree(current.process, device, ["device"]);
    const fault = joins ? current : this.#open();
    if (!fault.kernel) this.#quote(fault, message);
    fill(fault.process, device);
    return fill(fault, named);
  }

  #addNode(text: string, current: AiCoreFault | undefined): AiCoreFault {
    const { node, operator } = NODE.exec(text)?.groups ?? {};
    const named = { node, operator, stream: numberAfter("stream_id", text), task: numberAfter("task_id", text) };
    // Old releases log the block twice, at two levels; the second then merges with the first.
    const joins = current?.described.length === 0 && agree<Partial<AiCoreFault>>(current, named, ["stream", "task"]);
    return fill(joins ? current : this.#open(), named);
  }

  /** A plog has the assertion after the cores; the program's output has it before them. */
  #addAssertion(message: PlogMessage, current: AiCoreFault | undefined): AiCoreFault | undefined {
    const { file, line, condition, message: said = "" } = ASSERTION.exec(message.text)?.groups ?? {};
    if (condition === undefined) return current;
    const fault = current && (message.pid !== undefined || !leadCore(current)?.bits.length) ? current : this.#open();
    if (fault.assertion) return fault;
    fault.assertion = { file, line: Number(line), condition, message: said.trim() };
    fault.cannVersion = /CANN_VERSION ?: ?([\w.]+)/.exec(message.text)?.[1];
    return this.#quote(fault, message);
  }

  #addResult(message: PlogMessage, fault: AiCoreFault): void {
    const taskCode = Number(TASK_RESULT.exec(message.text)?.[1]);
    if (CORE_TASK_CODES.has(taskCode)) fault.taskCode ??= taskCode;
    const hostCode = hostCodeIn(message.text);
    if (hostCode && isKernelFailure(hostCode)) fault.hostCode ??= hostCode;
  }
}
