import { lstatSync, realpathSync } from "node:fs";
import { join, sep } from "node:path";
import { type ByteSource, fileSource, snapshotSource } from "../formats/bytes.js";
import { readJson } from "../formats/json.js";
import { MANIFEST_NAME, type Manifest, parseManifest, type SceneFile } from "../model/manifest.js";
import { InputError } from "../util/errors.js";

const MAX_MANIFEST_BYTES = 16 << 20;

export interface OpenedFile extends SceneFile {
  /** Its real path, which is inside the scene. */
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

export function readManifest(folder: string): Manifest {
  return manifestIn(manifestFile(folder));
}

/** Parsed, but not checked. */
export function readRawManifest(folder: string): unknown {
  return readJson(manifestFile(folder), MAX_MANIFEST_BYTES);
}

function manifestFile(folder: string): ByteSource {
  const path = join(folder, MANIFEST_NAME);
  if (lstatSync(path, { throwIfNoEntry: false })?.isSymbolicLink()) {
    throw new InputError(`${path} is a link, which could lead outside the scene`);
  }
  return snapshotSource(path, MAX_MANIFEST_BYTES); // a capture rewrites it at every step
}

export function manifestIn(source: ByteSource): Manifest {
  return parseManifest(readJson(source, MAX_MANIFEST_BYTES), source.name);
}

/** Opens a scene, whole or partial. A scene may come from anyone, so no path or link in it may lead outside it. */
export function openScene(folder: string): Scene {
  const manifest = readManifest(folder);
  const root = realpathSync(folder) + sep;
  const files: OpenedFile[] = [];
  const notes = [...manifest.notes];
  if (!manifest.complete) notes.push("The capture was cut short, so this scene is partial.");
  for (const file of manifest.files) {
    try {
      const location = realpathSync(join(root, file.path));
      if (location.startsWith(root)) files.push({ ...file, location, source: fileSource(location, file.path) });
      else notes.push(`${file.path} leads outside the scene, and was not read.`);
    } catch {
      notes.push(`${file.path} is listed in the scene but is not there.`);
    }
  }
  return { folder, manifest, files, notes };
}

export function filesWithRole(scene: Scene, role: string): OpenedFile[] {
  return scene.files.filter((file) => file.role === role);
}
