/** Puts the records of a run's processes into a scene. */
import { statSync } from "node:fs";
import { join } from "node:path";
import { listFolder } from "../../../host/files.js";
import type { SceneWriter } from "../../../scene/writer.js";
import { RECORD_ROLE } from "./file.js";
import { readRing } from "./ring.js";

const MAX_PROCESSES = 32;
const SHARE_OF_BUDGET = 1 / 8;

export function saveRecords(scene: SceneWriter, folder: string, budget: number): void {
  const { pid: own } = scene.manifest.process;
  const processes = listFolder(folder).flatMap((name) => {
    const pid = Number(/^(\d+)\.jsonl$/.exec(name)?.[1]);
    const changed = pid ? statSync(join(folder, name), { throwIfNoEntry: false })?.mtimeMs : undefined;
    return changed === undefined ? [] : { pid, changed };
  });
  processes.sort((a, b) => Number(b.pid === own) - Number(a.pid === own) || b.changed - a.changed);
  const limit = scene.bytes + budget * SHARE_OF_BUDGET;
  for (const { pid } of processes.slice(0, MAX_PROCESSES)) {
    const text = JSON.stringify(readRing(join(folder, String(pid)), pid));
    scene.write({ path: `triton/record-${pid}.json`, role: RECORD_ROLE, share: "data" }, text);
    if (scene.bytes > limit) return;
  }
}
