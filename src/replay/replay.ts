import { writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { findingsInLog } from "../explain/explain.js";
import { fileSource, headOf } from "../formats/bytes.js";
import { decodeText } from "../formats/text/encoding.js";
import { makeTemporary, removeTemporary } from "../host/temporary.js";
import { type FaultSketch, REPLAY_SCHEMA, type Replay } from "../model/replay.js";
import type { Finding } from "../model/report.js";
import { sceneFolderOf } from "../scene/bundle.js";
import { findScene } from "../scene/find.js";
import type { Scene } from "../scene/open.js";
import { isOwnScene } from "../scene/trust.js";
import { InputError } from "../util/errors.js";
import { plural } from "../util/units.js";
import { explainFault } from "../vendors/nvidia/explain/findings.js";
import { categoryOfError } from "../vendors/nvidia/explain/launch-finding.js";
import type { ChildResult } from "../vendors/nvidia/replay/child.js";
import { type Changes, prepareReplay } from "../vendors/nvidia/replay/prepare.js";
import { findSanitizer, launch } from "./launch.js";

export interface ReplayOptions extends Changes {
  /** Runs it under compute-sanitizer. */
  sanitize?: boolean;
  /** Allows a scene that this user did not record on this machine. */
  trust?: boolean;
  /** How long the kernel may run before it counts as hung. */
  timeoutSeconds?: number;
  onProgress?: (text: string) => void;
}

const TIMEOUT_SECONDS = { hang: 5, plain: 60, sanitized: 600 };
const MAX_OUTPUT_BYTES = 16 << 10;
/** What a trap gives, among other faults. */
const LAUNCH_FAILED = 719;

async function openReplayable(path: string, trust: boolean): Promise<Scene> {
  const scene = findScene(await sceneFolderOf(path, "data"));
  if (scene.manifest.vendor !== "nvidia") {
    throw new InputError(`${path} is not a scene of an NVIDIA kernel, and only those can be replayed`);
  }
  if (trust || isOwnScene(scene)) return scene;
  throw new InputError(
    `${path} was not recorded by you on this machine, or has been copied. It holds machine code, which replay would ` +
      "load into the driver and run. Pass --trust if you trust its sender.",
  );
}

function sketchOf({ category, summary, stack, block, thread }: Finding): FaultSketch {
  return { category, summary, frame: stack?.[0], block, thread };
}

/** The replay's fault, from its core, or else from what the sanitizer printed, or else from the driver's status. */
async function faultOf(
  { outcome, output, coreFile }: ChildResult,
  timeoutSeconds: number,
): Promise<{ sketch?: FaultSketch; signature?: string }> {
  const dumped = coreFile && explainFault(fileSource(coreFile, "the replay's core"), undefined, []).finding;
  if (dumped) return { sketch: sketchOf(dumped), signature: dumped.signature };
  const [logged] = await findingsInLog(output);
  if (logged) return { sketch: sketchOf(logged) };
  const { status, statusName } = outcome;
  if (status === undefined) return { sketch: { category: "hang", summary: `still running after ${timeoutSeconds} s` } };
  return statusName ? { sketch: { category: categoryOfError(status), summary: statusName } } : {};
}

function addressNotes({ outcome: { shifts, movedInBuffers } }: ChildResult): string[] {
  if (shifts.length === 0) return [];
  const inside = movedInBuffers > 0 ? `, and ${plural(movedInBuffers, "pointer")} inside the buffers,` : "";
  return [
    `The driver would not give the old addresses, so the buffers were moved and the arguments${inside} changed to match.`,
  ];
}

/** Launches the kernel of a scene or a bundle alone, and says whether its fault came back. */
export async function replay(path: string, options: ReplayOptions = {}): Promise<Replay> {
  const scene = await openReplayable(path, options.trust === true);
  const sanitizer = options.sanitize ? findSanitizer() : undefined;
  const { finding, image, plan, notes } = await prepareReplay(scene, options);
  const timeoutSeconds =
    options.timeoutSeconds ?? TIMEOUT_SECONDS[finding.category === "hang" ? "hang" : sanitizer ? "sanitized" : "plain"];
  const folder = makeTemporary("replay");
  try {
    const moduleFile = join(folder, "module");
    writeFileSync(moduleFile, image);
    const { mapped, unmapped, ...planned } = plan;
    const launches = [{ ...planned, moduleFile }];
    const result = await launch({ mapped, unmapped, launches, timeoutSeconds }, folder, sanitizer, options.onProgress);
    const { sketch, signature } = await faultOf(result, timeoutSeconds);
    const trapped =
      finding.category === "trap" && sketch?.category === undefined && result.outcome.status === LAUNCH_FAILED;
    // Other code has its instructions elsewhere.
    const samePlace =
      options.kernel !== undefined ||
      finding.basis !== "dump" ||
      (signature ?? finding.signature) === finding.signature;
    return {
      schema: REPLAY_SCHEMA,
      kernel: finding.kernel?.name ?? plan.symbol,
      reproduced: (sketch?.category === finding.category || trapped) && samePlace,
      recorded: sketchOf(finding),
      replayed: sketch,
      changes: [
        ...(options.set ?? []),
        ...(options.kernel === undefined ? [] : [`code from ${basename(options.kernel)}`]),
      ],
      addresses: result.outcome.shifts.length > 0 ? "moved" : "original",
      output: decodeText(headOf(result.output, MAX_OUTPUT_BYTES)).trimEnd() || undefined,
      notes: [...notes, ...addressNotes(result)],
    };
  } finally {
    removeTemporary(folder);
  }
}
