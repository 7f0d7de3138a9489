/** From the paths that a user gives to the scenes and files in them. Only folders, manifests and pipes are read. */
import { createReadStream, type Dirent, existsSync, readdirSync, realpathSync, type Stats, statSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { type ByteSource, fileSource, memorySource } from "../formats/bytes.js";
import { BUNDLE_PATHS } from "../model/bundle.js";
import { MANIFEST_NAME, RANKS_FOLDER } from "../model/manifest.js";
import { type Bundle, bundleInFolder } from "../scene/bundle.js";
import { rawManifest } from "../scene/open.js";
import { InputError, inputProblem, messageOf } from "../util/errors.js";
import { savedStream } from "./stream.js";

const STDIN_NAME = "stdin";
const SKIPPED_FOLDERS = new Set([".git", "node_modules", "__pycache__", RANKS_FOLDER]);

export type Entry =
  /** Without `manifest`, the folder's scene.json is damaged or not ours, and opening it says which. */
  | { kind: "scene"; folder: string; manifest?: object }
  | { kind: "bundle"; path: string; bundle: Bundle }
  /** A pipe has no time of writing. */
  | { kind: "file"; source: ByteSource; written?: Date }
  /** Something in a folder that could not be opened. */
  | { kind: "unreadable"; problem: string };

/** Throws `InputError` for a path that is not there. */
export async function entriesAt(path: string, onProgress?: (text: string) => void): Promise<Iterable<Entry>> {
  const piped = async (stream: AsyncIterable<Buffer>, name: string): Promise<Entry[]> => [
    { kind: "file", source: await savedStream(stream, name, onProgress) },
  ];
  if (path === "-" || path === "/dev/stdin") return piped(process.stdin, STDIN_NAME);
  const stats = statOf(path);
  if (stats.isDirectory()) return walk(path, new Set());
  if (stats.isFIFO()) return piped(createReadStream(path), path);
  if (path === "/dev/null") return [{ kind: "file", source: memorySource(Buffer.alloc(0), path) }];
  if (basename(path) === MANIFEST_NAME) return [{ kind: "scene", folder: dirname(path) }];
  return [{ kind: "file", source: fileSource(path), written: stats.mtime }];
}

function statOf(path: string): Stats {
  try {
    return statSync(path);
  } catch (error) {
    const missing = (error as NodeJS.ErrnoException).code === "ENOENT";
    throw new InputError(missing ? `${path}: no such file or folder` : `cannot read ${path}: ${messageOf(error)}`);
  }
}

/** `followed` holds the folders that links have led to, so that a loop of links ends. */
function* walk(folder: string, followed: Set<string>): Generator<Entry> {
  if (existsSync(`${folder}/${MANIFEST_NAME}`)) {
    const manifest = rawManifest(folder);
    yield { kind: "scene", folder, manifest };
    if (manifest) return;
  }
  let children: Dirent[];
  try {
    children = readdirSync(folder, { withFileTypes: true });
  } catch (error) {
    yield { kind: "unreadable", problem: `cannot read ${folder}: ${messageOf(error)}` };
    return;
  }
  const bundle = children.some(({ name }) => name === BUNDLE_PATHS.index) ? bundleInFolder(folder) : undefined;
  if (bundle) {
    yield { kind: "bundle", path: folder, bundle };
    return;
  }
  for (const child of children.sort((a, b) => (a.name < b.name ? -1 : 1))) {
    try {
      yield* childEntries(folder, child, followed);
    } catch (error) {
      yield { kind: "unreadable", problem: inputProblem(error) };
    }
  }
}

function* childEntries(folder: string, child: Dirent, followed: Set<string>): Generator<Entry> {
  const path = join(folder, child.name);
  const target = child.isSymbolicLink() ? statOf(path) : child;
  if (target.isFile() && child.name !== MANIFEST_NAME)
    yield { kind: "file", source: fileSource(path), written: statOf(path).mtime };
  if (!target.isDirectory() || SKIPPED_FOLDERS.has(child.name)) return;
  if (child.isSymbolicLink()) {
    const real = realpathSync(path);
    if (followed.has(real) || join(realpathSync(folder), "/").startsWith(join(real, "/"))) return;
    followed.add(real);
  }
  yield* walk(path, followed);
}
