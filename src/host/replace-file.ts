import { renameSync, rmSync } from "node:fs";
import { attempt } from "es-toolkit/util";

/**
 * Has `write` make a draft, which then takes the file's place. The libraries for this take only bytes, and here a
 * compiler may write. The draft's name is random, since ranks on hosts that share a home may share a pid.
 */
export function replaceFile(
  path: string,
  write: (draft: string) => void,
  draft = `${path}.${Math.random().toString(36).slice(2)}`,
): void {
  try {
    write(draft);
    renameSync(draft, path);
  } catch (error) {
    attempt(() => rmSync(draft, { force: true, recursive: true }));
    throw error;
  }
}
