/** Joins what the runtime printed with wave dumps, launch logs, code objects and cores. */

import { attempt, type FaultInputs } from "../../../execution/fault-inputs.js";
import type { ByteSource } from "../../../formats/bytes.js";
import { ElfType, elfHeader } from "../../../formats/elf/elf.js";
import { FRAMEWORK_SIGNATURES } from "../../../frameworks/signatures.js";
import { logLinesOf } from "../../../logs/prefix.js";
import type { Table } from "../../../model/common.js";
import { tableOf } from "../../../model/facts.js";
import type { Category, Finding } from "../../../model/report.js";
import type { Explanation, InputFile, ReaderInputs } from "../../../platform/reader.js";
import { InputError } from "../../../util/errors.js";
import { explainLookup } from "../api/capture.js";
import { isLookup } from "../api/lookup-file.js";
import { PRECISE_FACT } from "../capture/arming.js";
import { explainCore } from "../dump/core.js";
import { addLaunches, readLaunches } from "../dump/launch-log.js";
import { readStops } from "../dump/waves.js";
import { CodeObject } from "../isa/code-object.js";
import { fatBinaryOf, isAmdgpuElf, unbundle } from "../isa/offload-bundles.js";
import { explainWaves } from "./finding.js";

const KERNEL_FAULTS: Category[] = ["memory-fault", "illegal-instruction", "device-assert", "trap", "hardware", "hang"];
const MAX_CODE_OBJECTS = 200;
const MAX_KERNEL_ROWS = 2000;
const CHUNK_BYTES = 1 << 20;
const NO_BUFFERS = "ROCm lets no other process read a faulted program's memory, so this report has no tensor contents.";

/** Far quicker than reading lines, for the many logs that hold neither a dump nor a trace. */
function mentions(source: ByteSource, text: string): boolean {
  for (let at = 0; at < source.size; at += CHUNK_BYTES) {
    const chunk = source.read(at, Math.min(CHUNK_BYTES + 2 * text.length, source.size - at));
    if (chunk.includes(text) || chunk.includes(text, 0, "utf16le")) return true;
  }
  return false;
}

function codeObjectsIn({ head, source }: InputFile): CodeObject[] {
  const objects: CodeObject[] = [];
  for (const part of isAmdgpuElf(head) ? [source] : unbundle(fatBinaryOf(source) ?? source)) {
    objects.push(new CodeObject(part));
    if (objects.length === MAX_CODE_OBJECTS) break;
  }
  if (objects.length === 0) {
    throw new InputError(`${source.name} holds no AMDGPU code that can be read: it may be compressed`);
  }
  return objects;
}

function kernelTable(objects: CodeObject[]): Table[] {
  const rows = objects.flatMap(({ metadata, target = "" }) =>
    metadata.map(({ name, parameters, sharedBytes, scratchBytes, vectorRegisters, scalarRegisters }) => [
      name,
      target,
      ...[sharedBytes, scratchBytes, vectorRegisters, scalarRegisters].map(String),
      parameters.map((each) => [each.type ?? `${each.bytes} bytes`, each.name].filter(Boolean).join(" ")).join(", "),
    ]),
  );
  const columns = ["kernel", "target", "LDS", "scratch", "VGPRs", "SGPRs", "parameters"];
  return tableOf("AMDGPU kernels", columns, rows.slice(0, MAX_KERNEL_ROWS), "symbols", true);
}

function fromWaves(
  logs: InputFile[],
  inputs: FaultInputs,
  codeObjects: CodeObject[],
  logged?: Finding,
): Finding | undefined {
  const precise = inputs.scene?.manifest.environment.some(({ label }) => label === PRECISE_FACT) ?? false;
  const dump = logs.find(({ source }) => mentions(source, "(stopped, reason: "));
  if (!dump) return undefined;
  return explainWaves({
    ...inputs,
    file: dump.name,
    stops: readStops(logLinesOf(dump.source)),
    codeObjects,
    logged,
    precise,
  });
}

function withLaunches({ logs, scene }: ReaderInputs, finding: Finding, logged: Finding | undefined): Finding {
  const { file, line = Number.POSITIVE_INFINITY } = logged?.evidence[0] ?? {};
  const trace = logs.find(({ name, source }) => name === file && mentions(source, "ShaderName : "));
  if (!trace) return finding;
  const { AMD_SERIALIZE_KERNEL, HIP_LAUNCH_BLOCKING } = scene?.manifest.variables ?? {};
  const serialised = AMD_SERIALIZE_KERNEL === "3" || HIP_LAUNCH_BLOCKING === "1";
  const facts = finding.facts === logged?.facts ? finding.facts : [...(finding.facts ?? []), ...(logged?.facts ?? [])];
  return addLaunches(
    { ...finding, facts, consequences: [] },
    readLaunches(logLinesOf(trace.source), line, logged?.process),
    serialised,
  );
}

/** A core says less than the runtime's own line does, so with both it adds only the GPU. */
function withCore(finding: Finding | undefined, core: Finding | undefined): Finding | undefined {
  if (!finding || !core) return finding ?? core;
  const facts = [...(finding.facts ?? []), ...(core.facts ?? [])];
  return { ...finding, process: { ...core.process, ...finding.process }, facts, consequences: [] };
}

export function explainAmd(inputs: ReaderInputs): Explanation {
  const { files, logs, logFindings, scene } = inputs;
  const problems: string[] = [];
  const faultInputs = { scene, logFindings, frameworks: FRAMEWORK_SIGNATURES, notes: problems };
  const isCore = ({ head }: InputFile) => elfHeader(head)?.type === ElfType.core;
  const each = <Result>(chosen: InputFile[], read: (file: InputFile) => Result[]) =>
    chosen.flatMap((file) => attempt(faultInputs, () => read(file)) ?? []);
  const sources = logs.map(({ source }) => source);
  const missing = each(
    files.filter(({ head }) => isLookup(head)),
    ({ source }) => explainLookup(source, sources, scene?.manifest.command),
  );
  const cores = each(files.filter(isCore), ({ source }) => [explainCore(source)]);
  const codeObjects = each(
    files.filter((file) => !isCore(file) && !isLookup(file.head)),
    codeObjectsIn,
  );
  if (files.length > 0 && problems.length === files.length && logFindings.length === 0) {
    throw new InputError(problems.join("; "));
  }

  const printed = logFindings.filter(({ vendor, category }) => vendor === "amd" && KERNEL_FAULTS.includes(category));
  const logged = printed.find(({ category }) => category === "device-assert") ?? printed[0];
  const dumped = attempt(faultInputs, () => fromWaves(logs, faultInputs, codeObjects, logged)) ?? logged;
  const fault = withCore(dumped && withLaunches(inputs, dumped, logged), cores.find(({ finding }) => finding)?.finding);
  const isNew = fault !== undefined && fault !== logged;
  return {
    findings: [...missing, ...(isNew ? [fault] : [])],
    notes: [...problems, ...cores.map(({ note }) => note), ...(fault && (isNew || scene) ? [NO_BUFFERS] : [])],
    tables: fault ? [] : kernelTable(codeObjects),
  };
}
