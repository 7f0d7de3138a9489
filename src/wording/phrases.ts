/** How the terminal, Markdown and the page word the parts of a finding. Plain text: each view escapes it. */
import type { Dim3, Frame } from "../model/common.js";
import type { RankEvent } from "../model/job.js";
import { type Access, type Argument, briefKernelName, type Kernel, type RecentLaunch } from "../model/kernel.js";
import type { Category, Consequence, Evidence, Finding, Report } from "../model/report.js";
import type { BufferInfo } from "../model/tensor.js";
import { groupBy } from "../util/lists.js";
import { baseName } from "../util/paths.js";
import { describeRanks } from "../util/ranks.js";
import { formatBytes, plural } from "../util/units.js";
import { joined } from "../util/words.js";
import { clip } from "./safe-text.js";

export const NO_FAULT = "no fault found";
export const FAILED = "failed";
export const NO_FAULT_DETAIL = "nothing here shows an accelerator or compiler fault";

export const CATEGORY_NAMES: Record<Category, string> = {
  "memory-fault": "memory fault",
  "misaligned-address": "misaligned address",
  "illegal-instruction": "illegal instruction",
  "device-assert": "device assert",
  trap: "trap",
  hang: "hang",
  "out-of-memory": "out of memory",
  hardware: "hardware fault",
  "launch-config": "bad launch configuration",
  "compiler-crash": "compiler crash",
  "compile-error": "compile error",
  "missing-api": "missing API",
  install: "broken install",
  communication: "communication failure",
  accuracy: "wrong result",
  unknown: "failure of unknown kind",
  host: "failure on the host",
};

export const VENDOR_NAMES = { nvidia: "NVIDIA", ascend: "Ascend", amd: "AMD", none: "" };

export const BASIS_NAMES = { dump: "from a dump", launches: "from recorded launches", log: "from a log" };

const BUFFER_STATES = {
  freed: "already freed",
  host: "host memory",
  "other-device": "on another device",
  unreadable: "could not be read",
};

const SHORT_PATH_LENGTH = 24;
const MAX_VALUE_LENGTH = 40;

/** The ending is among the notes too, for those who read only them. */
export function otherNotes({ ending, notes }: Report): string[] {
  return notes.filter((note) => !ending || !note.includes(ending.summary));
}

export function dim3(value: Dim3): string {
  return `(${value.join(", ")})`;
}

/** A package's file by its import path, a short relative path as it is, and any other by its name. */
function shortPath(file: string): string {
  const inPackage = /[\\/](?:site|dist)-packages[\\/](.+)/.exec(file)?.[1];
  const isShort = file.length <= SHORT_PATH_LENGTH && !/^(?:<path>)?\//.test(file);
  return inPackage ?? (isShort ? file : baseName(file));
}

/** "faults.py:30". */
export function placeOf({ file, line }: Pick<Frame, "file" | "line">): string {
  return file === undefined ? "" : joined([shortPath(file), line !== undefined && String(line)], ":");
}

/** "faults.py:54 in triton_bad_page". */
export function describeFrame(frame: Frame): string {
  const place = placeOf(frame);
  return joined([place, briefKernelName(frame.function ?? "")], " in ") || frame.pc || "an unknown frame";
}

function describeKernel(kernel: Kernel): string {
  return joined([
    briefKernelName(kernel.name),
    kernel.operator && kernel.operator !== kernel.name && `operator ${kernel.operator}`,
    kernel.grid && `grid ${dim3(kernel.grid)}`,
    kernel.blockDim && `block size ${dim3(kernel.blockDim)}`,
    !!kernel.sharedBytes && `${formatBytes(kernel.sharedBytes)} of shared memory`,
    kernel.inGraph && "in a captured graph",
  ]);
}

/** Triton's users think in programs, and never see its threads. */
export function unitName({ kernel }: Finding): "program" | "block" {
  return kernel?.language === "triton" ? "program" : "block";
}

/** "program (37, 0, 0) on GPU 0, NVIDIA H100". */
function describeSite(finding: Finding): string {
  const { block, thread, process = {}, vendor } = finding;
  const unit = joined([
    block && `${unitName(finding)} ${dim3(block)}`,
    thread && unitName(finding) === "block" && `thread ${dim3(thread)}`,
  ]);
  const id = process.device ?? process.deviceId;
  const device = id !== undefined && `${vendor === "ascend" ? "NPU" : "GPU"} ${String(id).replace(/^GPU-/, "")}`;
  return joined([unit, joined([device, process.deviceName])], " on ");
}

/** "rank 3, pid 4711 on node7, job 1234". */
export function describeProcess({ process = {} }: Pick<Finding, "process">): string {
  const who = joined([
    process.rank !== undefined && `rank ${process.rank}`,
    process.pid !== undefined && `pid ${process.pid}`,
  ]);
  return joined([joined([who, process.host && `on ${process.host}`], " "), process.job && `job ${process.job}`]);
}

/** "read of 4 bytes at 0x9da1f5800000 in global memory". */
function describeAccess({ kind, bytes, address, space }: Access): string {
  const what = joined(
    [kind === "atomic" ? "atomic update" : kind, bytes !== undefined && plural(bytes, "byte")],
    " of ",
  );
  return joined([what, address && `at ${address}`, space && space !== "generic" && `in ${space} memory`], " ");
}

function describeCompiler({ compiler, kernel }: Finding): string {
  if (!compiler) return "";
  const { name, version, pass, operation } = compiler;
  return joined([
    version?.includes(name) ? version : joined([name, version], " "),
    pass && `pass ${pass}`,
    operation && `operation ${operation}`,
    compiler.function !== kernel?.name && compiler.function && `compiling ${briefKernelName(compiler.function)}`,
  ]);
}

/** What ran, where, and what it touched, as labels and texts. */
export function particulars(finding: Finding): [string, string][] {
  const { kernel, access } = finding;
  const process = describeProcess(finding);
  const time = finding.time?.replace("T", " ").replace(/(?:\.000)?Z$/, " UTC");
  const all: [string, string][] = [
    ["kernel", kernel ? describeKernel(kernel) : ""],
    ["compiler", describeCompiler(finding)],
    ["where", describeSite(finding)],
    ["access", access ? describeAccess(access) : ""],
    [process ? "process" : "time", joined([process, time], ", at ")],
  ];
  return all.filter(([, text]) => text !== "");
}

/** What the host stack is the stack of. */
export function hostStackLabel({ kernel, compiler, nonFinite, category, basis }: Finding): string {
  if (nonFinite) return "at";
  if (compiler) return "compiled from";
  if (!kernel && basis === "dump" && category === "host") return "called from";
  if (!kernel && basis === "dump" && category === "hang") return "stuck at";
  if (!kernel) return "raised at";
  return kernel.inGraph ? "captured from" : "launched from";
}

/** "backward of", or "backward of Embedding". */
export function forwardLabel({ backwardOf }: Finding): string {
  return joined(["backward of", backwardOf?.operator], " ");
}

export interface NamedBuffer {
  name: string;
  /** Of the argument. */
  index: number;
  /** The argument is the pointer, and not a struct that holds it. */
  whole: boolean;
  pointer?: string;
  buffer?: BufferInfo;
}

/** Each argument and each pointer inside one, with the buffer that it points into where that is known. */
export function buffersOf(finding: Finding): NamedBuffer[] {
  return (finding.arguments ?? []).flatMap((argument, index) => {
    const name = argumentName(argument, index);
    const inner = (argument.pointers ?? []).map(({ offset, value, buffer }) => {
      return { name: buffer?.name ?? `${name}, byte ${offset}`, index, whole: false, pointer: value, buffer };
    });
    return [{ name, index, whole: true, pointer: argument.value, buffer: argument.buffer }, ...inner];
  });
}

/** A struct's bytes can run to kilobytes. */
export function clipValue(value: string): string {
  return clip(value, MAX_VALUE_LENGTH);
}

export const LAUNCH_COLUMNS = ["kernel", "grid", "block size", "launched from", ""];

export function launchCells({ kernel, grid, blockDim, from, faulted }: RecentLaunch): string[] {
  return [
    briefKernelName(kernel),
    grid ? dim3(grid) : "",
    blockDim ? dim3(blockDim) : "",
    from ? describeFrame(from) : "",
    faulted ? "faulted" : "",
  ];
}

export function argumentName(argument: Argument | undefined, index: number): string {
  return argument?.name ?? `argument ${index}`;
}

/** "bfloat16[16, 1024]", or as much of that as is known. */
export function describeShape({ dtype, shape, bytes, format, pooled }: BufferInfo): string {
  if (pooled && bytes !== undefined) return `a pool's ${formatBytes(bytes)}`;
  return joined([shape ? `${dtype ?? ""}[${shape.join(", ")}]` : describeExtent(dtype, bytes), format], " ");
}

/** Its shape, or where in it the pointer is: a pool holds many tensors. */
export function describeTarget(pointer: string | undefined, buffer: BufferInfo): string {
  const offset = Number(pointer) - Number(buffer.address);
  const isInside = !buffer.shape && offset > 0 && offset < Number(buffer.bytes);
  if (buffer.pooled && offset === 0) return `at the start of ${describeShape(buffer)}`;
  return isInside ? `at byte ${offset} of ${describeShape(buffer)}` : describeShape(buffer);
}

/** The kernel's whole name, where the views show a part of it. */
export function wholeKernelName({ kernel }: Finding): string {
  return kernel && briefKernelName(kernel.name) !== kernel.name ? kernel.name : "";
}

/** "64 × int64", which claims no shape. */
function describeExtent(dtype: string | undefined, bytes: number | undefined): string {
  const bits = /^(?:b?float|u?int|complex)(8|16|32|64|128)(?:_e\w+)?$/.exec(dtype ?? "")?.[1];
  const count = (8 * Number(bytes)) / Number(bits);
  return Number.isInteger(count) ? `${count} × ${dtype}` : joined([dtype, bytes !== undefined && formatBytes(bytes)]);
}

/** What there is to say of a buffer besides its shape. */
export function bufferRemarks(buffer: BufferInfo, argumentName?: string): string {
  return joined(
    [
      buffer.state && BUFFER_STATES[buffer.state],
      buffer.name !== argumentName && buffer.name && `is \`${buffer.name}\``,
      buffer.role,
      buffer.summary?.text,
    ],
    "; ",
  );
}

/** "read out of bounds", for the argument that the faulting address came from. */
export function describeBlame({ access, arguments: all, category }: Finding, index: number): string {
  if (access?.argument !== index) return "";
  const verb = { read: "read", write: "written", atomic: "updated", none: "accessed" }[access.kind ?? "none"];
  if (category === "misaligned-address") return `${verb} at a misaligned address`;
  const offset = offsetOf(access);
  const size = all?.[index]?.buffer?.bytes;
  const outside =
    offset !== undefined && size !== undefined && (offset < 0n || offset + BigInt(access.bytes ?? 1) > size);
  return outside ? `${verb} out of bounds` : "";
}

function offsetOf({ offset }: Access): bigint | undefined {
  return offset !== undefined && /^-?\d{1,40}$/.test(offset) ? BigInt(offset) : undefined;
}

export interface RankGroup {
  who: string;
  state: RankEvent["state"];
  text: string;
  events: RankEvent[];
}

/** Ranks that did the same thing, as one. */
export function foldRanks(events: RankEvent[]): RankGroup[] {
  const groups = groupBy(events, ({ state, text }) => `${state} ${text?.replace(/\d+/g, "")}`);
  return [...groups.values()].map((group) => {
    const hosts = [...new Set(group.flatMap((event) => event.host ?? []))];
    const where = hosts.length > 1 ? plural(hosts.length, "host") : hosts[0];
    const who = joined([describeRanks(group.flatMap((event) => event.rank ?? [])), where], " on ");
    const [{ state, text = "" }] = group;
    return {
      who: who || "a process",
      events: group,
      state,
      text: group.every((event) => event.text === text) ? text : text && `such as: ${text}`,
    };
  });
}

export function describeConsequence({ summary, ranks = [], count = 1 }: Consequence): string {
  const scope = joined([describeRanks(ranks), count > 1 && `${count} times`], "; ");
  return scope ? `${summary} (${scope})` : summary;
}

export function quoteEvidence({ text, repeats = 1 }: Evidence): string {
  return repeats > 1 ? `${text}  (×${repeats})` : text;
}
