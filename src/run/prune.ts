/** Keeps a crash loop from filling the disk. */

import { readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { readManifest } from "../scene/open.js";
import { uniqueBy } from "../util/lists.js";

interface Listed {
  folder: string;
  created: string;
  signature: string;
}

/** No capture takes this long, so its `run` was killed. */
const ABANDONED_MS = 10 * 60_000;

/** Leaves out scenes that are still being written, and complete ones that show no fault. */
function explainedScenes(folders: string[]): Listed[] {
  return folders.flatMap((folder) => {
    try {
      const { created, complete, verdict } = readManifest(folder);
      const isSettled = complete ? verdict !== undefined : Date.now() - Date.parse(created) > ABANDONED_MS;
      return isSettled ? [{ folder, created, signature: verdict?.signature ?? "unexplained" }] : [];
    } catch {
      return [];
    }
  });
}

/**
 * Past `limit` scenes, removes the oldest repeats. The first of each signature, and `newest`, always stay.
 * Recorders that share the folder must all pick the same scenes, so no other goes in place of `newest`.
 */
export function pruneScenes(parent: string, limit: number, newest: string): void {
  try {
    const folders = readdirSync(parent).map((name) => join(parent, name));
    if (folders.length <= limit) return;
    const scenes = explainedScenes(folders).sort(
      (a, b) => a.created.localeCompare(b.created) || a.folder.localeCompare(b.folder),
    );
    const firsts = new Set(uniqueBy(scenes, ({ signature }) => signature));
    const repeats = scenes.filter((scene) => !firsts.has(scene));
    for (const { folder } of repeats.slice(0, Math.max(0, scenes.length - limit))) {
      if (folder !== newest) rmSync(folder, { recursive: true, force: true });
    }
  } catch {
    // The folder is not ours to change, or another rank is pruning it.
  }
}
