import { chmodSync, lstatSync, realpathSync, statSync } from "node:fs";
import { homedir, tmpdir } from "node:os";
import { dirname, join } from "node:path";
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

/** Whether any user may read it. */
export function isPublic(path: string): boolean {
  const allows = (at: string, bit: number): boolean =>
    (statSync(at).mode & bit) !== 0 && (at === dirname(at) || allows(dirname(at), 0o001));
  return orElse(false, () => allows(path, 0o004) && allows(realpathSync(path), 0o004));
}

/** Folders that only root can write to, and that anyone can read. */
export function* publicFolders(): Generator<string> {
  for (const folder of ["/var/cache/faultscene", "/tmp/faultscene-libraries"]) {
    try {
      if (makeFolders(folder, 0o755).length > 0) chmodSync(folder, 0o755);
      const stats = lstatSync(folder);
      if (stats.isDirectory() && stats.uid === 0 && (stats.mode & 0o022) === 0 && isPublic(folder)) yield folder;
    } catch {
      // A read-only root: try the next.
    }
  }
}
