/** Opens a scene, whole or partial, in a folder or in an archive. It may come from anyone, so no path may leave it. */
import { lstatSync, realpathSync } from "node:fs";
import { join, posix, sep } from "node:path";
import type { ArchiveEntry } from "../formats/archive/archive.js";
import { type ByteSource, fileSource, sliceSource, snapshotSource } from "../formats/bytes.js";
import { readJson } from "../formats/json.js";
import { MANIFEST_NAME, type Manifest, parseManifest, type SceneFile } from "../model/manifest.js";
import { InputError, inputProblem, orElse } from "../util/errors.js";

const MAX_MANIFEST_BYTES = 16 << 20;
const OUTSIDE = "leads outside the scene, and was not read";

export interface OpenedFile extends SceneFile {
  /** Its real path, which is inside the scene. In an archive, only a name. */
  location: string;
  source: ByteSource;
}

export interface Scene {
  folder: string;
  manifest: Manifest;
  /** The listed files that are there. */
  files: OpenedFile[];
  /** What the capture left out, and what has been lost since. */
  notes: string[];
}

/** A listed file, why it was not read, or `undefined` if it is missing. */
type Found = Omit<OpenedFile, keyof SceneFile> | string | undefined;

function sceneOf(folder: string, manifest: Manifest, find: (path: string) => Found): Scene {
  const scene: Scene = { folder, manifest, files: [], notes: [...manifest.notes] };
  if (!manifest.complete) scene.notes.push("The capture was cut short, so this scene is partial.");
  for (const file of manifest.files) {
    const found = posix.normalize(file.path).startsWith("../") ? OUTSIDE : find(file.path);
    if (typeof found === "object") scene.files.push({ ...file, ...found });
    else scene.notes.push(`${file.path} ${found ?? "is listed in the scene but is not there"}.`);
  }
  return scene;
}

export function openScene(folder: string): Scene {
  const manifest = readManifest(folder);
  const root = realpathSync(folder) + sep;
  return sceneOf(folder, manifest, (path) =>
    orElse(undefined, () => {
      const location = realpathSync(join(root, path));
      return location.startsWith(root) ? { location, source: fileSource(location, path) } : OUTSIDE;
    }),
  );
}

/** The scene in the folder `root` of an archive, whose entries are given by path. */
export async function openArchivedScene(
  name: string,
  entries: Map<string, ArchiveEntry>,
  root: string,
): Promise<Scene> {
  const open = async (path: string) => entries.get(posix.join(root, path))?.open();
  const index = await open(MANIFEST_NAME);
  if (!index) throw new InputError(`${name} holds no scene`);
  const manifest = parseManifest(readJson(index, MAX_MANIFEST_BYTES), index.name);
  const found = new Map<string, Found>();
  for (const { path } of manifest.files) {
    const named = (file?: ByteSource) => file && { location: file.name, source: sliceSource(file, 0, file.size, path) };
    found.set(path, await open(path).then(named, (error) => `was not read: ${inputProblem(error)}`));
  }
  return sceneOf(posix.join(name, root), manifest, (path) => found.get(path));
}

export function readManifest(folder: string): Manifest {
  const source = manifestFile(folder);
  return parseManifest(readJson(source, MAX_MANIFEST_BYTES), source.name);
}

/** Other tools write files named scene.json, so the content decides. Returns ours parsed, but not checked. */
export function rawManifest(from: string | ByteSource): object | undefined {
  return orElse(undefined, () => {
    const json = readJson(typeof from === "string" ? manifestFile(from) : from, MAX_MANIFEST_BYTES);
    return typeof json === "object" && json && "faultsceneFormat" in json ? json : undefined;
  });
}

function manifestFile(folder: string): ByteSource {
  const path = join(folder, MANIFEST_NAME);
  if (lstatSync(path, { throwIfNoEntry: false })?.isSymbolicLink()) {
    throw new InputError(`${path} is a link, which could lead outside the scene`);
  }
  return snapshotSource(path, MAX_MANIFEST_BYTES); // a capture rewrites it at every step
}

export function filesWithRole(scene: Scene, role: string): OpenedFile[] {
  return scene.files.filter((file) => file.role === role);
}
