import { attempt } from "../../../execution/fault-inputs.js";
import { openRecord } from "../../../execution/record.js";
import type { KernelFinding } from "../../../execution/resolved-launch.js";
import type { ByteSource } from "../../../formats/bytes.js";
import { withOrigins } from "../../../frameworks/pytorch/origins.js";
import { FRAMEWORK_SIGNATURES } from "../../../frameworks/signatures.js";
import type { Finding } from "../../../model/report.js";
import type { Explanation, ReaderInputs } from "../../../platform/reader.js";
import type { Scene } from "../../../scene/open.js";
import { InputError } from "../../../util/errors.js";
import { formatBytes } from "../../../util/units.js";
import { Core } from "../dump/core.js";
import { findFaults } from "../dump/fault.js";
import type { Cubin } from "../isa/cubin.js";
import type { CoreInputs } from "./core-facts.js";
import { faultFinding } from "./fault-finding.js";
import { withGuard } from "./guard.js";
import { hangFinding } from "./hang-finding.js";
import { launchFinding } from "./launch-finding.js";
import { replayedFinding } from "./replayed-finding.js";
import { withWriters } from "./writers/writers.js";

function damageNotes(core: Core): string[] {
  if (core.whole) return [];
  const { source, promisedBytes, salvaged, devices } = core;
  const state = promisedBytes
    ? `${source.name} was cut short: it has ${formatBytes(source.size)} of at least ${formatBytes(promisedBytes)}.`
    : `${source.name} is damaged.`;
  if (devices.length === 0) {
    return [
      `${state} The tables that say what faulted are lost. A dump stops like this when the disk fills, when the ` +
        "process is killed, or when the driver stalls, which skip_constbank_memory in " +
        "CUDA_COREDUMP_GENERATION_FLAGS prevents. `faultscene run` sets that.",
    ];
  }
  return [
    `${state} ${salvaged ? "Its blocks, threads, registers and memory are lost." : "Some of its tables are lost."}`,
  ];
}

function coreFinding(inputs: CoreInputs): KernelFinding<Cubin> | undefined {
  const { core } = inputs;
  const [fault, ...others] = findFaults(core);
  if (fault) return faultFinding(inputs, [fault, ...others]);
  // In a core that has lost a part, the lack of a fault does not show that there was none.
  const hang = core.whole || inputs.record?.trigger === "hang" ? hangFinding(inputs) : undefined;
  if (!hang && core.whole) inputs.notes.push(`${core.source.name} holds no fault and no running kernel.`);
  return hang;
}

/** An unknown field is absent, so that it cannot hide what a log knows when the two are merged. */
function withoutUnknowns(finding: Finding): Finding {
  return JSON.parse(JSON.stringify(finding));
}

export interface FaultExplanation extends Partial<KernelFinding<Cubin>> {
  notes: string[];
  /** Whether the core had any table left to read. */
  readable: boolean;
}

/** One core, with the scene that it is in; or a scene that has no core. */
export function explainFault(
  source: ByteSource | undefined,
  scene: Scene | undefined,
  logFindings: Finding[],
): FaultExplanation {
  const notes: string[] = [];
  const record = scene && attempt({ notes }, () => openRecord(scene));
  const core = source && attempt({ notes }, () => new Core(source));
  const inputs = { core, scene, record, logFindings, frameworks: FRAMEWORK_SIGNATURES, notes };
  const replay = record?.replay;
  const found =
    (replay
      ? attempt(inputs, () => replayedFinding(inputs, record, replay, core))
      : core && attempt(inputs, () => coreFinding({ ...inputs, core }))) ??
    (record && attempt(inputs, () => launchFinding(inputs, record)));
  if (found) found.finding = attempt(inputs, () => withWriters(inputs, found)) ?? found.finding;
  if (found) found.finding = attempt(inputs, () => withOrigins(inputs, found)) ?? found.finding;
  return {
    ...(found && { ...found, finding: withoutUnknowns(withGuard(record, found.finding)) }),
    readable: core !== undefined && core.devices.length > 0,
    notes: [...(core ? damageNotes(core) : []), ...notes],
  };
}

export function explainCores({ files, scene, logFindings }: ReaderInputs): Explanation {
  const sources = files.length > 0 ? files.map((file) => file.source) : [undefined];
  const parts = sources.map((source) => explainFault(source, scene, logFindings));
  const notes = parts.flatMap((part) => part.notes);
  if (!scene && !parts.some((part) => part.readable)) throw new InputError(notes.join(" "));
  return { findings: parts.flatMap((part) => part.finding ?? []), notes };
}
