import { existsSync, mkdirSync, statSync } from "node:fs";
import { dirname } from "node:path";
import { InputError } from "../util/errors.js";

/** Returns whether it was not there before. */
export function makeFolder(folder: string, mode?: number): boolean {
  try {
    mkdirSync(folder, { mode });
    return true;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "EEXIST") return false;
    throw error;
  }
}

/**
 * `mkdir -p`, for a path that the user chose. Node.js's recursive `mkdir` never returns where a file system answers
 * ENOENT for a parent that exists, as /proc does. Returns those that it made, outermost first.
 */
export function makeFolders(folder: string, mode?: number): string[] {
  const parent = dirname(folder);
  const made = folder !== parent && !existsSync(parent) ? makeFolders(parent, mode) : [];
  if (!existsSync(folder) && makeFolder(folder, mode)) made.push(folder);
  if (!statSync(folder).isDirectory()) throw new InputError(`${folder} is not a folder`);
  return made;
}
