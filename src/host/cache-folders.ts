import { lstatSync } from "node:fs";
import { homedir, tmpdir } from "node:os";
import { join } from "node:path";
import { orElse } from "../util/errors.js";
import { makeFolders } from "./make-folders.js";

/** `LD_PRELOAD` splits at spaces and colons. */
export const isPreloadable = (path: string): boolean => !/[\s:]/.test(path);

/** A container may run as a user who has no home and no name, for whom `env-paths` throws as it loads. */
function userCache(): string[] {
  return orElse([], () => [join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "faultscene")]);
}

/** Folders for our own files that only this user can write to, the longest-lived first. */
export function* cacheFolders(): Generator<string> {
  const uid = process.getuid?.();
  const temporary = [tmpdir(), "/tmp", "/dev/shm"].map((parent) => join(parent, `faultscene-cache-${uid}`));
  for (const folder of new Set([...userCache(), ...temporary].filter(isPreloadable))) {
    try {
      makeFolders(folder, 0o700);
      const stats = lstatSync(folder);
      if (stats.uid === uid && (stats.isSymbolicLink() || (stats.mode & 0o022) === 0)) yield folder;
    } catch {
      // A read-only home: try the next.
    }
  }
}
