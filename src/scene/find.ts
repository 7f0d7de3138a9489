import { existsSync, readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { MANIFEST_NAME } from "../model/manifest.js";
import { InputError } from "../util/errors.js";
import { openScene, rawManifest, type Scene } from "./open.js";

export const isScene = (folder: string): boolean => rawManifest(folder) !== undefined;

/** Opens the scene at `path`, or the only one in that folder. */
export function findScene(path: string): Scene {
  const stats = statSync(path, { throwIfNoEntry: false });
  if (!stats) throw new InputError(`${path} does not exist`);
  const children = stats.isDirectory() && !isScene(path) ? readdirSync(path).sort() : [];
  const scenes = children.map((name) => join(path, name)).filter(isScene);
  const last = scenes.at(-1) ?? path;
  if (scenes.length > 1) throw new InputError(`${path} holds ${scenes.length} scenes: name one, such as ${last}`);
  if (existsSync(join(last, MANIFEST_NAME))) return openScene(last);
  throw new InputError(`${path} is not a scene or a bundle; \`faultscene run\` records one`);
}
