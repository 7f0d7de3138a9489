/** Opens compressed files, zip and tar, one inside another, down to the scenes and files that they hold. */
import { posix } from "node:path";
import type { Archive } from "../formats/archive/archive.js";
import { decompress, isCompressed } from "../formats/archive/compressed.js";
import { Inflater } from "../formats/archive/inflater.js";
import { isTar, openTar } from "../formats/archive/tar.js";
import { isZip, openZip } from "../formats/archive/zip.js";
import { type ByteSource, headOf } from "../formats/bytes.js";
import { isText } from "../formats/text/binary.js";
import { MANIFEST_NAME } from "../model/manifest.js";
import type { InputFile } from "../platform/reader.js";
import { type Bundle, bundleInArchive } from "../scene/bundle.js";
import { openArchivedScene, rawManifest, type Scene } from "../scene/open.js";
import { InputError, PartError } from "../util/errors.js";

/** Layers of packing. A .tar.gz of .log.gz files has three. */
const MAX_NESTING = 6;
const HEAD_BYTES = 4096;
/** What a capture keeps in a scene without listing it. */
const OWN_FILES = [MANIFEST_NAME, ".seal", ".reserve", `.${MANIFEST_NAME}`];

export interface OpenedInputs {
  scenes: Scene[];
  bundles: { path: string; bundle: Bundle }[];
  files: InputFile[];
  notes: string[];
}

export function noInputs(): OpenedInputs {
  return { scenes: [], bundles: [], files: [], notes: [] };
}

export function inputFile(source: ByteSource): InputFile {
  return { name: source.name, source, head: headOf(source, HEAD_BYTES) };
}

/** A log that was truncated while open starts with zeros, so then its end decides. */
export function isLog({ head, source }: InputFile): boolean {
  const startsWithHole = head.length === HEAD_BYTES && head.subarray(0, HEAD_BYTES / 2).every((byte) => byte === 0);
  return isText(startsWithHole ? source.read(source.size - HEAD_BYTES, HEAD_BYTES) : head);
}

/** An archive's library may throw anything at damaged bytes, and that costs only the one input. */
export function openingProblem(name: string, error: unknown): string {
  return (error instanceof InputError ? error : new PartError(`opening ${name}`, error)).message;
}

/** Adds to `opened`, and to `problems` each member that cannot be read. `isWanted` keeps a zip that is a format whole. */
export async function unpack(
  input: ByteSource,
  isWanted: (file: InputFile) => boolean,
  opened: OpenedInputs,
  problems: string[],
): Promise<void> {
  const inflater = new Inflater(input);
  const skip = (error: unknown) => void problems.push(openingProblem(`a part of ${input.name}`, error));

  async function open(source: ByteSource, depth: number): Promise<void> {
    const file = inputFile(source);
    const { head, name } = file;
    if (!isCompressed(head) && (!(isZip(head) || isTar(head)) || isWanted(file))) opened.files.push(file);
    else if (depth === MAX_NESTING) {
      throw new InputError(`${name} is refused: archives are nested more than ${MAX_NESTING} deep`);
    } else if (isCompressed(head)) {
      const inner = await decompress(source, inflater);
      opened.notes.push(...inner.notes);
      await open(inner.source, depth + 1);
    } else await openArchive(await (isZip(head) ? openZip(source, inflater) : openTar(source)), name, depth);
  }

  async function openArchive(archive: Archive, name: string, depth: number): Promise<void> {
    const bundle = await bundleInArchive(archive, name);
    if (bundle) return void opened.bundles.push({ path: name, bundle });
    opened.notes.push(...archive.notes);
    const entries = new Map(archive.entries.map((entry) => [entry.path, entry]));
    const [taken, skippedFolders] = [new Set<string>(), ["__MACOSX/"]];
    for (const entry of archive.entries.filter(({ path }) => posix.basename(path) === MANIFEST_NAME)) {
      const root = entry.path.slice(0, -MANIFEST_NAME.length);
      const scene = await openArchivedScene(name, entries, posix.dirname(entry.path)).catch(skip);
      if (scene) opened.scenes.push(scene);
      // A scene of a newer format is no folder of logs.
      else if (await entry.open().then(rawManifest, () => undefined)) skippedFolders.push(root);
      const listed = scene?.manifest.files.map(({ path }) => posix.normalize(path)) ?? [];
      for (const path of [...OWN_FILES, ...listed]) taken.add(root + path);
    }
    for (const entry of archive.entries) {
      if (taken.has(entry.path) || skippedFolders.some((folder) => entry.path.startsWith(folder))) continue;
      const source = await entry.open().catch(skip);
      if (source) await open(source, depth + 1).catch(skip);
    }
  }

  await open(input, 0);
}
