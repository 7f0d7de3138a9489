/** Where a run may write, on a machine whose disks may be full, read-only or shared. */

import { lstatSync, mkdtempSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { attempt } from "es-toolkit/util";
import { hasFreeSpace } from "../host/files.js";
import { makeFolders } from "../host/make-folders.js";
import { claimFolder, type SceneHeader, SceneWriter } from "../scene/writer.js";
import { messageOf, orElse } from "../util/errors.js";

/** A socket's path has room for 107 bytes. */
const MAX_WORK_PARENT_LENGTH = 50;
/** Drivers expand `%` in a core's path, and ROCm's debug agent splits its options at spaces. */
const UNFIT_FOR_DRIVERS = /[%\s]/;

function temporaryFolders(): string[] {
  const folders = [...new Set([resolve(tmpdir()), "/tmp", "/dev/shm"])];
  return folders.toSorted((a, b) => Number(hasFreeSpace(b)) - Number(hasFreeSpace(a)));
}

export function makeWorkFolder(): string | undefined {
  for (const parent of temporaryFolders()) {
    if (Buffer.byteLength(parent) > MAX_WORK_PARENT_LENGTH || UNFIT_FOR_DRIVERS.test(parent)) continue;
    const [, folder] = attempt(() => mkdtempSync(join(parent, "faultscene-")));
    if (folder) return folder;
  }
  return undefined;
}

export function removeFolder(folder: string): void {
  // A process that outlived the program may be writing there.
  attempt(() => rmSync(folder, { recursive: true, force: true, maxRetries: 3 }));
}

/** The single executable is itself a file named `faultscene`, and is often run from where it lies. */
export function usableOut(out: string): string {
  return orElse(out, () => (statSync(out).isFile() ? `${out}-scenes` : out));
}

/** The chosen folder, and then spare ones, each made only as it is asked for. */
function* sceneParents(out: string): Generator<string> {
  yield out;
  const user = process.getuid?.() ?? 0;
  for (const parent of temporaryFolders()) {
    const folder = join(parent, `faultscene-scenes-${user}`);
    try {
      makeFolders(folder, 0o700);
      // Anyone may have made this name first.
      const stats = lstatSync(folder);
      if (stats.isDirectory() && stats.uid === user) yield folder;
    } catch {
      // Try the next.
    }
  }
}

function createUnder(parent: string, name: string, header: SceneHeader, needsRoom: boolean): SceneWriter {
  const folder = claimFolder(parent, name);
  try {
    if (needsRoom && !hasFreeSpace(folder)) throw new Error("its disk is full");
    const scene = new SceneWriter(folder, header);
    scene.reserveRoom();
    return scene;
  } catch (error) {
    removeFolder(folder);
    throw error;
  }
}

/** In the chosen folder, or else a spare one; and on a nearly full disk only when there is no other. */
export function createScene(out: string, name: string, header: SceneHeader): SceneWriter {
  let failure: unknown;
  for (const needsRoom of [true, false]) {
    for (const parent of sceneParents(out)) {
      try {
        const scene = createUnder(parent, name, header, needsRoom);
        if (parent !== out) scene.note(`The scene could not be saved in ${out}: ${messageOf(failure)}`);
        return scene;
      } catch (error) {
        failure ??= error;
      }
    }
  }
  throw failure;
}
