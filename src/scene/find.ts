import { existsSync, readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { MANIFEST_NAME } from "../model/manifest.js";
import { InputError } from "../util/errors.js";

export const isScene = (folder: string): boolean => existsSync(join(folder, MANIFEST_NAME));

/** The scene at `path`, or the only one in that folder. */
export function findScene(path: string): string {
  if (isScene(path)) return path;
  const stats = statSync(path, { throwIfNoEntry: false });
  if (!stats) throw new InputError(`${path} does not exist`);
  const scenes = stats.isDirectory()
    ? readdirSync(path)
        .map((name) => join(path, name))
        .filter(isScene)
        .sort()
    : [];
  const last = scenes.at(-1);
  if (!last) throw new InputError(`${path} is not a scene or a bundle; \`faultscene run\` records one`);
  if (scenes.length > 1) throw new InputError(`${path} holds ${scenes.length} scenes: name one, such as ${last}`);
  return last;
}
