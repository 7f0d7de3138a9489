import { attempt, type Evidence } from "../../../execution/fault-inputs.js";
import { openRecording } from "../../../execution/record.js";
import type { Conclusion } from "../../../execution/resolved-launch.js";
import type { ByteSource } from "../../../formats/bytes.js";
import type { Finding } from "../../../model/report.js";
import type { Explanation, ReaderInputs } from "../../../platform/reader.js";
import type { Scene } from "../../../scene/open.js";
import { InputError } from "../../../util/errors.js";
import { formatBytes } from "../../../util/units.js";
import { Core } from "../dump/core.js";
import { findFaults } from "../dump/fault.js";
import { faultFinding } from "./fault-finding.js";
import { hangFinding } from "./hang-finding.js";
import { launchFinding } from "./launch-finding.js";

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

function coreFinding(evidence: Evidence, core: Core): Conclusion | undefined {
  const [fault, ...others] = findFaults(core);
  if (fault) return faultFinding(evidence, [fault, ...others]);
  // In a core that has lost a part, the lack of a fault does not show that there was none.
  const hang = core.whole || evidence.recording?.trigger === "hang" ? hangFinding(evidence, core) : undefined;
  if (!hang && core.whole) evidence.notes.push(`${core.source.name} holds no fault and no running kernel.`);
  return hang;
}

/** An unknown field is absent, so that it cannot hide what a log knows when the two are merged. */
function withoutUnknowns(finding: Finding): Finding {
  return JSON.parse(JSON.stringify(finding));
}

export interface Investigation extends Partial<Conclusion> {
  notes: string[];
  /** Whether the core had any table left to read. */
  readable: boolean;
}

/** One core, with the scene that it is in; or a scene that has no core. */
export function investigate(
  source: ByteSource | undefined,
  scene: Scene | undefined,
  logFindings: Finding[],
): Investigation {
  const evidence: Evidence = { scene, logFindings, notes: [] };
  const recording = scene && attempt(evidence, () => openRecording(scene));
  const core = source && attempt(evidence, () => new Core(source));
  Object.assign(evidence, { core, recording });
  const conclusion =
    (core && attempt(evidence, () => coreFinding(evidence, core))) ??
    (recording && attempt(evidence, () => launchFinding(evidence, recording)));
  return {
    finding: conclusion && withoutUnknowns(conclusion.finding),
    run: conclusion?.run,
    likeliest: conclusion?.likeliest,
    readable: core !== undefined && core.devices.length > 0,
    notes: [...(core ? damageNotes(core) : []), ...evidence.notes],
  };
}

export function explainCores({ files, scene, logFindings }: ReaderInputs): Explanation {
  const sources = files.length > 0 ? files.map((file) => file.source) : [undefined];
  const parts = sources.map((source) => investigate(source, scene, logFindings));
  const notes = parts.flatMap((part) => part.notes);
  if (!scene && !parts.some((part) => part.readable)) throw new InputError(notes.join(" "));
  return { findings: parts.flatMap((part) => part.finding ?? []), notes };
}
