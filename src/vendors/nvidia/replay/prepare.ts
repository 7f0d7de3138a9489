/** Turns a scene into a plan for one launch. */

import { describeArguments } from "../../../execution/arguments.js";
import { agreed } from "../../../execution/matching.js";
import { argumentBytes, type ResolvedLaunch } from "../../../execution/resolved-launch.js";
import { decompress, isCompressed } from "../../../formats/archive/compressed.js";
import { headOf } from "../../../formats/bytes.js";
import type { Finding } from "../../../model/report.js";
import { filesWithRole, type Scene } from "../../../scene/open.js";
import { InputError } from "../../../util/errors.js";
import { hex } from "../../../util/units.js";
import { explainFault } from "../explain/findings.js";
import { parseEdit } from "./edits.js";
import { planMemory } from "./memory-plan.js";
import { planVariables, recordedModule, replacementModule } from "./module-plan.js";
import type { MemoryPlan, PlannedLaunch } from "./plan.js";

export interface Changes {
  /** A cubin or PTX to run in place of the recorded code. */
  kernel?: string;
  /** Assignments such as "page_table[37]=3". */
  set?: string[];
}

export interface Preparation {
  finding: Finding;
  image: Buffer;
  plan: Omit<PlannedLaunch, "moduleFile"> & MemoryPlan;
  notes: string[];
}

async function recordedFault(scene: Scene): Promise<{ finding: Finding; launch: ResolvedLaunch; notes: string[] }> {
  const stored = filesWithRole(scene, "core")[0]?.source;
  const source = stored && isCompressed(headOf(stored, 4)) ? (await decompress(stored)).source : stored;
  const { finding, launch, likeliest, notes } = explainFault(source, scene, []);
  if (finding && likeliest) {
    return {
      finding,
      launch: likeliest,
      notes: ["Several launches may be the one that faulted. This is the first of them."],
    };
  }
  if (finding && launch) return { finding, launch, notes: [] };
  throw new InputError(
    [`${scene.folder} does not show which kernel faulted, so there is nothing to replay.`, ...notes].join(" "),
  );
}

function launchShape(
  launch: ResolvedLaunch,
): Pick<PlannedLaunch, "grid" | "blockDim" | "cluster" | "cooperative" | "dynamicSharedBytes"> {
  const { grid, blockDim, candidates } = launch;
  if (candidates.length === 0) {
    throw new InputError("this scene has no record of the launch or its buffers: record it with the probe on");
  }
  const shape = agreed(candidates, ({ cluster, cooperative, dynamicSharedBytes }) => ({
    cluster,
    cooperative,
    dynamicSharedBytes,
  }));
  if (!grid || !blockDim || !shape) {
    throw new InputError(
      `${candidates.length} different launches may be the one that faulted, so none can be replayed`,
    );
  }
  return { grid, blockDim, ...shape };
}

function recordedArguments(launch: ResolvedLaunch): Buffer[] {
  const known = launch.parameters.flatMap((_, at) => argumentBytes(launch, at) ?? []);
  if (known.length === launch.parameters.length && (known.length > 0 || !launch.parameterBytes?.length)) return known;
  throw new InputError("the arguments of the launch that faulted are not known for sure, so it cannot be replayed");
}

export async function prepareReplay(scene: Scene, { kernel, set = [] }: Changes): Promise<Preparation> {
  const { finding, launch, notes: doubts } = await recordedFault(scene);
  const shape = launchShape(launch);
  const { image, symbol } = kernel === undefined ? recordedModule(scene, launch) : replacementModule(kernel, launch);
  const parameters = recordedArguments(launch);
  const edits: PlannedLaunch["edits"] = [];
  for (const text of set) {
    const edit = parseEdit(text, describeArguments(launch) ?? []);
    if ("address" in edit) edits.push({ address: hex(edit.address), content: edit.content.toString("hex") });
    else if (edit.content.length === parameters[edit.argument]?.length) parameters[edit.argument] = edit.content;
    else
      throw new InputError(
        `${text}: that argument has ${parameters[edit.argument]?.length} bytes, not ${edit.content.length}`,
      );
  }
  const memory = planMemory(scene, launch, finding);
  const { variables, notes } = planVariables(launch);
  return {
    finding,
    image,
    plan: {
      symbol,
      ...shape,
      parameters: parameters.map((bytes) => bytes.toString("hex")),
      ...memory.plan,
      edits,
      variables,
    },
    notes: [...doubts, ...memory.notes, ...notes],
  };
}
