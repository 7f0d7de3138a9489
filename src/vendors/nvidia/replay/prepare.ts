/** Turns a scene into a plan for one launch. */

import { describeArguments } from "../../../execution/arguments.js";
import { agreed } from "../../../execution/matching.js";
import { argumentBytes, type KernelRun } from "../../../execution/resolved-launch.js";
import { gunzip, isGzip } from "../../../formats/archive/gzip.js";
import { headOf } from "../../../formats/bytes.js";
import type { Finding } from "../../../model/report.js";
import { filesWithRole, type Scene } from "../../../scene/open.js";
import { InputError } from "../../../util/errors.js";
import { hex } from "../../../util/units.js";
import { investigate } from "../explain/findings.js";
import { parseEdit } from "./edits.js";
import { planMemory } from "./memory-plan.js";
import { planVariables, recordedModule, replacementModule } from "./module-plan.js";
import type { Plan } from "./plan.js";

export interface Changes {
  /** A cubin or PTX to run in place of the recorded code. */
  kernel?: string;
  /** Assignments such as "page_table[37]=3". */
  set?: string[];
}

export interface Preparation {
  finding: Finding;
  image: Buffer;
  plan: Omit<Plan, "moduleFile" | "timeoutSeconds">;
  notes: string[];
}

async function recordedFault(scene: Scene): Promise<{ finding: Finding; run: KernelRun; notes: string[] }> {
  const stored = filesWithRole(scene, "core")[0]?.source;
  const source = stored && isGzip(headOf(stored, 4)) ? (await gunzip(stored)).source : stored;
  const { finding, run, likeliest, notes } = investigate(source, scene, []);
  if (finding && likeliest) {
    return {
      finding,
      run: likeliest,
      notes: ["Several launches may be the one that faulted. This is the first of them."],
    };
  }
  if (finding && run) return { finding, run, notes: [] };
  throw new InputError(
    [`${scene.folder} does not show which kernel faulted, so there is nothing to replay.`, ...notes].join(" "),
  );
}

function launchShape(
  run: KernelRun,
): Pick<Plan, "grid" | "blockDim" | "cluster" | "cooperative" | "dynamicSharedBytes"> {
  const { grid, blockDim, launches } = run;
  if (launches.length === 0) {
    throw new InputError("this scene has no record of the launch or its buffers: record it with the probe on");
  }
  const shape = agreed(launches, ({ cluster, cooperative, dynamicSharedBytes }) => ({
    cluster,
    cooperative,
    dynamicSharedBytes,
  }));
  if (!grid || !blockDim || !shape) {
    throw new InputError(`${launches.length} different launches may be the one that faulted, so none can be replayed`);
  }
  return { grid, blockDim, ...shape };
}

function recordedArguments(run: KernelRun): Buffer[] {
  const known = run.parameters.flatMap((_, at) => argumentBytes(run, at) ?? []);
  if (known.length === run.parameters.length && (known.length > 0 || !run.parameterBytes?.length)) return known;
  throw new InputError("the arguments of the launch that faulted are not known for sure, so it cannot be replayed");
}

export async function prepareReplay(scene: Scene, { kernel, set = [] }: Changes): Promise<Preparation> {
  const { finding, run, notes: doubts } = await recordedFault(scene);
  const shape = launchShape(run);
  const { image, symbol } = kernel === undefined ? recordedModule(run) : replacementModule(kernel, run);
  const parameters = recordedArguments(run);
  const edits: Plan["edits"] = [];
  for (const text of set) {
    const edit = parseEdit(text, describeArguments(run) ?? []);
    if ("address" in edit) edits.push({ address: hex(edit.address), content: edit.content.toString("hex") });
    else if (edit.content.length === parameters[edit.argument]?.length) parameters[edit.argument] = edit.content;
    else
      throw new InputError(
        `${text}: that argument has ${parameters[edit.argument]?.length} bytes, not ${edit.content.length}`,
      );
  }
  const memory = planMemory(scene, run, finding);
  const { variables, notes } = planVariables(run);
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
