/** Opens gzip, zip and tar, one inside another, down to the scenes and files that they hold. */
import { posix } from "node:path";
import type { Archive, ArchiveEntry } from "../formats/archive/archive.js";
import { gunzip, isGzip } from "../formats/archive/gzip.js";
import { Inflater } from "../formats/archive/inflater.js";
import { isTar, openTar } from "../formats/archive/tar.js";
import { isZip, openZip } from "../formats/archive/zip.js";
import { type ByteSource, headOf } from "../formats/bytes.js";
import { isText } from "../formats/text/encoding.js";
import { MANIFEST_NAME } from "../model/manifest.js";
import type { InputFile } from "../platform/reader.js";
import { type Bundle, bundleInArchive } from "../scene/bundle.js";
import { manifestIn, type OpenedFile, type Scene } from "../scene/open.js";
import { InputError } from "../util/errors.js";

/** Layers of packing. A .tar.gz of .log.gz files has three. */
const MAX_NESTING = 6;
const HEAD_BYTES = 4096;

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

/** `isWanted` keeps a zip whole when it is a format of its own. */
export async function unpack(source: ByteSource, isWanted: (file: InputFile) => boolean): Promise<OpenedInputs> {
  const unpacker = new Unpacker(new Inflater(source), isWanted);
  await unpacker.open(source, 0);
  return unpacker.opened;
}

class Unpacker {
  readonly opened = noInputs();

  constructor(
    readonly inflater: Inflater,
    readonly isWanted: (file: InputFile) => boolean,
  ) {}

  async open(source: ByteSource, depth: number): Promise<void> {
    const file = inputFile(source);
    const { head } = file;
    if (!isGzip(head) && (!(isZip(head) || isTar(head)) || this.isWanted(file))) {
      this.opened.files.push(file);
    } else if (depth === MAX_NESTING) {
      throw new InputError(`${source.name} is refused: archives are nested more than ${MAX_NESTING} deep`);
    } else if (isGzip(head)) {
      const inner = await gunzip(source, this.inflater);
      this.opened.notes.push(...inner.notes);
      await this.open(inner.source, depth + 1);
    } else {
      await this.#openArchive(isZip(head) ? openZip(source, this.inflater) : openTar(source), source.name, depth);
    }
  }

  async #openArchive(archive: Archive, name: string, depth: number): Promise<void> {
    const bundle = await bundleInArchive(archive, name);
    if (bundle) {
      this.opened.bundles.push({ path: name, bundle });
      return;
    }
    const { entries, notes } = archive;
    this.opened.notes.push(...notes);
    const byPath = new Map(entries.map((entry) => [entry.path, entry]));
    const inScenes = new Set<ArchiveEntry>();
    for (const entry of entries.filter(({ path }) => posix.basename(path) === MANIFEST_NAME)) {
      this.opened.scenes.push(await archivedScene(entry, byPath, name, inScenes));
    }
    for (const entry of entries) {
      if (!inScenes.has(entry) && !entry.path.startsWith("__MACOSX/")) await this.open(await entry.open(), depth + 1);
    }
  }
}

/** Its files have no place on disk, so their `location` only names them. They are added to `taken`. */
async function archivedScene(
  manifestEntry: ArchiveEntry,
  entries: Map<string, ArchiveEntry>,
  archive: string,
  taken: Set<ArchiveEntry>,
): Promise<Scene> {
  taken.add(manifestEntry);
  const source = await manifestEntry.open();
  const manifest = manifestIn(source);
  const root = posix.dirname(manifestEntry.path);
  const files: OpenedFile[] = [];
  const notes = [...manifest.notes];
  for (const file of manifest.files) {
    const entry = entries.get(posix.join(root, file.path));
    if (entry) {
      taken.add(entry);
      const content = await entry.open();
      const renamed = { name: file.path, size: content.size, read: content.read.bind(content) };
      files.push({ ...file, location: content.name, source: renamed });
    } else notes.push(`${file.path} is listed in the scene but is not there.`);
  }
  return { folder: posix.join(archive, root), manifest, files, notes };
}
