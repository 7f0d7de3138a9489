/** Pairs each fault of the logs with its dump, its kernel's metadata and its object file. */
import { dirname } from "node:path";
import type { ReaderInputs } from "../../../platform/reader.js";
import { InputError } from "../../../util/errors.js";
import { sole } from "../../../util/lists.js";
import { baseName } from "../../../util/paths.js";
import { errorOfCore } from "../dump/core-registers.js";
import { type AiCoreFault, agree, fill, leadCore, newFault, type TensorArgument } from "../dump/fault.js";
import type { KernelJson } from "../dump/kernel-json.js";
import type { KernelObject } from "../dump/kernel-object.js";
import { applyLaunchLine } from "../dump/plog/launch-lines.js";
import { faultsInLogs } from "../dump/plog/read.js";
import { type AscendFiles, type DumpFile, openFiles } from "./files.js";
import { operandsOf } from "./operands.js";

export interface FailedLaunch {
  fault: AiCoreFault;
  dump?: DumpFile;
  info?: KernelJson;
  objects: KernelObject[];
  /** Whether a log tells of it. Only a log says which tensors could not be read. */
  logged: boolean;
}

const BRIEF_NAME = /^exception_info\.(?<stream>\d{1,10})\.(?<task>\d{1,10})\.\d+/;
const CORE_NAME = /^(?<kernel>.+)\.(?<stream>\d{1,10})\.(?<task>\d{1,10})\.\d+\.core$/;
const NORM_NAME = /^(?<operator>[^.]+)\.(?<node>.+?)\.(?<task>\d{1,10})\.\d{16,}$/;
const LOCAL_TIME = /\.(20\d\d)(\d\d)(\d\d)(\d\d)(\d\d)(\d\d)(\d{3})(?:\.core)?$/;
const HOST_OBJECT = /_host\.o$/;
/** Newer releases name a dump with the whole task number, of which the log prints the low half and how often that has wrapped. */
const TASKS_PER_FLIP = 1 << 16;

/** CANN saves the tensors of healthy operators in the same format, and names those with a task and a stream. */
export function isHealthyDump({ name, tensors }: DumpFile): boolean {
  return tensors?.log === "" && !BRIEF_NAME.test(name) && /\.\d+\.\d+\.\d{16,}$|\.custom\.\d+$/.test(name);
}

function faultInName({ name, path }: DumpFile): Partial<AiCoreFault> {
  const { stream, task, kernel, operator, node } =
    (BRIEF_NAME.exec(name) ?? CORE_NAME.exec(name) ?? NORM_NAME.exec(name))?.groups ?? {};
  const [, ...parts] = LOCAL_TIME.exec(name) ?? [];
  const device = /data-dump[\\/](\d{1,5})[\\/][^\\/]+$/.exec(path)?.[1];
  return {
    process: device ? { device: Number(device) } : {},
    time: parts.length > 0 ? `${parts.slice(0, 3).join("-")}T${parts.slice(3, 6).join(":")}.${parts[6]}` : undefined,
    stream: stream ? Number(stream) : undefined,
    task: task ? Number(task) % TASKS_PER_FLIP : undefined,
    kernel: kernel === "unknow_kernel" ? undefined : kernel,
    operator,
    node,
    dumpPath: path,
  };
}

/** All that a dump says by itself. */
function faultInDump(dump: DumpFile): AiCoreFault {
  const fault = newFault(faultInName(dump));
  const { tensors, core } = dump;
  if (tensors) {
    for (const line of tensors.log.split("\n")) applyLaunchLine(fault, line.slice(0, 1 << 14));
    const attributes = tensors.attributes.map((pair) => pair.join("=")).join(", ");
    const node = tensors.operator === "exception_info" ? undefined : tensors.operator;
    return fill(fault, { node, attributes: attributes || undefined });
  }
  fault.process.device ??= core.device;
  const cores = core.cores.flatMap((stalled) => errorOfCore(stalled, core.family) ?? []);
  return Object.assign(fault, {
    kernel: fault.kernel ?? core.kernel,
    alias: core.kernel,
    cores,
    argumentsAfter: core.arguments,
    killed: true,
  });
}

/** By the name in the log; else by its task, since a log may end before the name and a file may be renamed. */
function loggedFaultOf(own: AiCoreFault, faults: AiCoreFault[], isOnlyDump: boolean): AiCoreFault | undefined {
  const named = faults.filter(({ dumpPath = "" }) => baseName(dumpPath) === baseName(own.dumpPath ?? ""));
  const possible = faults.filter(
    (fault) => agree(fault, own, ["stream", "task"]) && agree(fault.process, own.process, ["device"]),
  );
  if (named.length > 0) return named.find((fault) => possible.includes(fault)) ?? named[0];
  if (own.task === undefined) return isOnlyDump ? sole(possible) : undefined;
  return possible.find(({ dumpPath }) => !dumpPath);
}

function kernelFiles(
  fault: AiCoreFault,
  dump: DumpFile | undefined,
  files: AscendFiles,
): Pick<FailedLaunch, "info" | "objects"> {
  const beside = (path: string) => dump !== undefined && dirname(path) === dirname(dump.path);
  // A brief dump does not name its kernel, but the files that were saved with it do.
  if (!fault.kernel && !fault.alias && files.dumps.filter(({ path }) => beside(path)).length === 1) {
    const images = files.objects
      .map(({ source }) => source.name)
      .filter((path) => beside(path) && HOST_OBJECT.test(path));
    const infos = files.kernels.filter(({ file }) => beside(file));
    if (images.length === 1) fault.kernel = baseName(images[0] ?? "").replace(HOST_OBJECT, "");
    else if (infos.length === 1) fault.kernel = infos[0]?.name;
  }
  const names = [fault.kernel, fault.alias].flatMap((name) => name ?? []);
  const isKernel = (base: string) => names.some((name) => name === base || name.startsWith(`${base}_`));
  const kind = leadCore(fault)?.kind;
  return {
    info: files.kernels.filter(({ name }) => isKernel(name)).sort((a, b) => b.name.length - a.name.length)[0],
    objects: files.objects.filter(
      (object) => object.source.name === dump?.path || names.some((name) => object.entry(name, kind)),
    ),
  };
}

function failuresOf(logged: AiCoreFault[], files: AscendFiles): FailedLaunch[] {
  const dumpOf = new Map<AiCoreFault, DumpFile | undefined>(logged.map((fault) => [fault, undefined]));
  const failed = files.dumps.filter((dump) => !isHealthyDump(dump));
  for (const dump of files.dumps) {
    const own = faultInDump(dump);
    const free = logged.filter((fault) => !dumpOf.get(fault));
    const fault = (failed.includes(dump) && loggedFaultOf(own, free, failed.length === 1)) || own;
    fault.unreadable = [...fault.unreadable, ...own.unreadable];
    fill(fault.process, own.process);
    dumpOf.set(fill(fault, own), dump);
  }
  const known = new Set(logged);
  return [...dumpOf].map(([fault, dump]) => ({
    fault,
    dump,
    ...kernelFiles(fault, dump, files),
    logged: known.has(fault),
  }));
}

export function readFailures({ files, logs }: ReaderInputs): { failures: FailedLaunch[]; notes: string[] } {
  const opened = openFiles(files);
  const failures = failuresOf(faultsInLogs(logs.map(({ source }) => source)), opened);
  const [refusal] = opened.refusals;
  if (refusal && failures.length === 0) throw new InputError(refusal);
  return {
    failures,
    notes: [...opened.refusals, ...opened.dumps.flatMap((dump) => (dump.core ?? dump.tensors).notes)],
  };
}

export function operandsOfFailure({ fault, dump, info }: FailedLaunch): TensorArgument[] {
  return operandsOf(fault, (dump?.core ?? dump?.tensors)?.operands, info);
}
