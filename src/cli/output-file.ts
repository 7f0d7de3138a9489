import { statSync } from "node:fs";
import { dirname } from "node:path";
import { fileSource, headOf } from "../formats/bytes.js";
import { InputError } from "../util/errors.js";

const KINDS = {
  page: { name: /\.html?$/i, start: "<!doctype html>" },
  bundle: { name: /\.zip$/i, start: "PK" },
};

/**
 * Refuses, before any work is done, a file that cannot be written or that is something else:
 * `explain --html a.log b.log` must not cost the user a log.
 */
export function checkOutputFile(path: string, kind: keyof typeof KINDS): void {
  const stats = statSync(path, { throwIfNoEntry: false });
  if (!statSync(dirname(path), { throwIfNoEntry: false })?.isDirectory()) {
    throw new InputError(`cannot write ${path}: there is no folder ${dirname(path)}`);
  }
  if (stats?.isDirectory()) throw new InputError(`${path} is a folder: name a file for the ${kind}`);
  // A bundle is renamed into place, which would replace a device or a pipe.
  if (stats && !stats.isFile() && kind === "bundle") throw new InputError(`${path} is not a regular file`);
  if (!stats?.isFile() || stats.size === 0 || KINDS[kind].name.test(path)) return;
  if (headOf(fileSource(path), 32).includes(KINDS[kind].start)) return;
  throw new InputError(`${path} exists and is not a ${kind}, so it was not overwritten: name another file`);
}
