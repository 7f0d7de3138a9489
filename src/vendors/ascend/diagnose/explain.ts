/** From plogs, dumps, cores and kernel files to findings. */
import { headOf } from "../../../formats/bytes.js";
import { headText } from "../../../formats/text/lines.js";
import { baseName } from "../../../logs/describe.js";
import { areDifferent } from "../../../logs/process.js";
import { InputError } from "../../../model/errors.js";
import type { Finding } from "../../../model/report.js";
import { plural } from "../../../model/units.js";
import type { Exhibits, Explanation, InputFile } from "../../../platform/reader.js";
import { RECORD } from "../errors/runtime-codes.js";
import type { Operand } from "../fault.js";
import { chipsTable, healthNotes, parseNpuSmi } from "../npu-smi.js";
import { faultsInLogs } from "../plog/read.js";
import { addressTable, findingArguments, isAllZero, type LaunchArgument, launchArguments } from "./arguments.js";
import { coreTables, faultingFrame } from "./code.js";
import { openFiles } from "./exhibits.js";
import { coresTable, fact, tilingTable, untypedTable, wordsTable } from "./facts.js";
import { findingOf } from "./finding.js";
import { type Incident, incidentsOf, isHealthyDump } from "./incidents.js";
import { argumentWords, operandsOf } from "./operands.js";

const NPU_SMI_BYTES = 64 << 10;
const MAX_OTHER_FAULTS = 4;

/** The logs are read a second time, whole, only when something shows that they are an Ascend program's. */
export function readIncidents({ files, logs, logFindings, scene }: Exhibits): {
  incidents: Incident[];
  notes: string[];
} {
  const isAscend =
    files.length > 0 || scene?.manifest.vendor === "ascend" || logFindings.some(({ vendor }) => vendor === "ascend");
  if (!isAscend) return { incidents: [], notes: [] };
  const opened = openFiles(files);
  const incidents = incidentsOf(faultsInLogs(logs.map(({ source }) => source)), opened);
  const [refusal] = opened.refusals;
  if (refusal && incidents.length === 0) throw new InputError(refusal);
  return {
    incidents,
    notes: [...opened.refusals, ...opened.dumps.flatMap((dump) => (dump.core ?? dump.tensors).notes)],
  };
}

export function incidentOperands({ fault, dump, info }: Incident): Operand[] {
  return operandsOf(fault, (dump?.core ?? dump?.tensors)?.operands, info);
}

function fullFinding(incident: Incident, launched: LaunchArgument[]): Finding {
  const { fault, dump, info, objects } = incident;
  fault.attributes ??= info?.attributes.join(", ") || undefined;
  const finding = findingOf(fault, launched);
  const frame = faultingFrame(incident);
  const files = [...objects.map(({ source }) => source.name), info?.file].flatMap((path) =>
    path && path !== dump?.path ? baseName(path) : [],
  );
  const uncleared = info?.needsClearing
    ? ["The kernel adds to its output, which the framework may not have zeroed first."]
    : [];
  return {
    ...finding,
    basis: dump ? "dump" : "log",
    stack: finding.stack ?? (frame && [frame]),
    arguments: launched.length > 0 ? findingArguments(launched, argumentWords(fault)) : undefined,
    facts: [...(finding.facts ?? []), ...fact("kernel files", files.join(", "))],
    suspects: [...finding.suspects, ...uncleared],
    tables: [
      ...coresTable(fault),
      ...addressTable(launched),
      ...wordsTable(fault),
      ...tilingTable(fault, launched),
      ...untypedTable(launched),
      ...coreTables(incident),
    ],
  };
}

/** What is missing, and how to get it. */
function gapsOf(incident: Incident, launched: LaunchArgument[], finding: Finding): string[] {
  const { fault, dump, objects, logged } = incident;
  if (!dump) {
    return fault.dumpPath
      ? [`The log names the dump ${baseName(fault.dumpPath)}. Give its folder too, to see the tensors' values.`]
      : [];
  }
  const tensors = launched.filter(({ operand: { role, data } }) => data && role !== "workspace" && role !== "tiling");
  const zeros = logged || dump.core ? [] : tensors.filter(({ operand }) => isAllZero(operand)).map(({ name }) => name);
  const lacksLine = objects.length > 0 && !finding.stack?.[0]?.line && fault.cores.some(({ bits }) => bits.length > 0);
  return [
    zeros.length > 0 &&
      `All zeros in ${dump.name}: ${zeros.join(", ")}. CANN also writes zeros for memory that it cannot read, and only the plog says which.`,
    tensors.some(({ operand }) => !operand.dtype) &&
      `${dump.name} records no element types. The kernel's .json has them, and so does a dump at \`--level norm\`.`,
    lacksLine &&
      "No source line was found for the failing instruction. Build the kernel with -g, or Triton's with TRITON_DISABLE_LINE_INFO=0.",
  ].filter((note) => note !== false);
}

/** A second fault is easily lost below the first. */
function mentionOthers([first, ...rest]: Finding[]): void {
  const others = rest.slice(0, MAX_OTHER_FAULTS).map(({ summary, process, facts }) => {
    const result = facts?.find(({ label }) => label === "result")?.value;
    return [summary, process?.device !== undefined && `on NPU ${process.device}`, result].filter(Boolean).join(", ");
  });
  first?.facts?.push(...fact("later faults", others.join("\n")));
}

function npuSmiOf(logs: InputFile[]): Pick<Explanation, "notes" | "tables"> {
  const outputs = logs
    .filter(({ head }) => headText(head).includes("npu-smi "))
    .map(({ source }) => parseNpuSmi(headText(headOf(source, NPU_SMI_BYTES))));
  return { notes: outputs.flatMap(healthNotes), tables: outputs.flatMap(chipsTable) };
}

/** What a process logs after its core was exported comes of being killed. */
function isAfterKill(finding: Finding, incidents: Incident[]): boolean {
  return incidents.some(({ fault: { killed, process, time } }) => {
    const isLater = !time || !finding.time || finding.time > time;
    return killed && isLater && ["ascend", "none"].includes(finding.vendor) && !areDifferent(process, finding.process);
  });
}

export function explainAscend(exhibits: Exhibits): Explanation {
  const { incidents, notes } = readIncidents(exhibits);
  const failed = incidents.filter(({ dump }) => !dump || !isHealthyDump(dump));
  if (failed.length < incidents.length) {
    notes.push(
      `${plural(incidents.length - failed.length, "file holds", "files hold")} an Ascend operator's tensors and no error. \`faultscene tensors\` exports them.`,
    );
  }
  const firsts = new Map<string, Finding>();
  const repeats: Finding[] = [];
  for (const incident of failed) {
    const brief = findingOf(incident.fault);
    // Every rank of a job may fail alike, and one rank's tensors are enough to read.
    if (firsts.has(brief.signature)) repeats.push(brief);
    else {
      const launched = launchArguments(incidentOperands(incident), argumentWords(incident.fault));
      const finding = fullFinding(incident, launched);
      if (exhibits.scene) finding.advice = finding.advice.filter((text) => text !== RECORD);
      firsts.set(brief.signature, finding);
      notes.push(...gapsOf(incident, launched, finding));
    }
  }
  mentionOthers([...firsts.values()]);
  const smi = npuSmiOf(exhibits.logs);
  return {
    findings: [...firsts.values(), ...repeats],
    notes: [...notes, ...smi.notes],
    tables: firsts.size + exhibits.logFindings.length === 0 ? smi.tables : [],
    disregards: (finding) => isAfterKill(finding, incidents),
  };
}
