/** Opens gzip, zip and tar, one inside another, down to the scenes and files that they hold. */
import { posix } from "node:path";
import type { Archive } from "../formats/archive/archive.js";
import { gunzip, isGzip } from "../formats/archive/gzip.js";
import { Inflater } from "../formats/archive/inflater.js";
import { isTar, openTar } from "../formats/archive/tar.js";
import { isZip, openZip } from "../formats/archive/zip.js";
import { type ByteSource, headOf } from "../formats/bytes.js";
import { isText } from "../formats/text/encoding.js";
import { MANIFEST_NAME } from "../model/manifest.js";
import type { InputFile } from "../platform/reader.js";
import { type Bundle, bundleInArchive } from "../scene/bundle.js";
import { openArchivedScene, rawManifest, type Scene } from "../scene/open.js";
import { InputError, inputProblem } from "../util/errors.js";

/** Layers of packing. A .tar.gz of .log.gz files has three. */
const MAX_NESTING = 6;
const HEAD_BYTES = 4096;
/** What a capture keeps in a scene without listing it. */
const PRIVATE_FILES = [".seal", ".reserve", `.${MANIFEST_NAME}`];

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

export class Unpacker {
  readonly opened = noInputs();
  readonly inflater: Inflater;

  constructor(
    readonly input: ByteSource,
    /** Keeps a zip whole when it is a format of its own. */
    readonly isWanted: (file: InputFile) => boolean,
    /** Gains each member that cannot be read. The others are read all the same. */
    readonly problems: string[],
  ) {
    this.inflater = new Inflater(input);
  }

  async open(source = this.input, depth = 0): Promise<OpenedInputs> {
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
    return this.opened;
  }

  async #openArchive(archive: Archive, name: string, depth: number): Promise<void> {
    const bundle = await bundleInArchive(archive, name);
    if (bundle) {
      this.opened.bundles.push({ path: name, bundle });
      return;
    }
    this.opened.notes.push(...archive.notes);
    const entries = new Map(archive.entries.map((entry) => [entry.path, entry]));
    const taken = new Set<string>();
    const refused: string[] = [];
    for (const entry of archive.entries.filter(({ path }) => posix.basename(path) === MANIFEST_NAME)) {
      const root = posix.dirname(entry.path);
      taken.add(entry.path);
      try {
        const scene = await openArchivedScene(name, entries, root);
        this.opened.scenes.push(scene);
        for (const { path } of scene.manifest.files) taken.add(posix.join(root, posix.resolve("/", path)));
        for (const path of PRIVATE_FILES) taken.add(posix.join(root, path));
      } catch (error) {
        this.problems.push(inputProblem(error));
        // A scene of a newer format is no folder of logs.
        if (await entry.open().then(rawManifest, () => undefined))
          refused.push(entry.path.slice(0, -MANIFEST_NAME.length));
      }
    }
    for (const entry of archive.entries) {
      if (taken.has(entry.path) || ["__MACOSX/", ...refused].some((root) => entry.path.startsWith(root))) continue;
      try {
        await this.open(await entry.open(), depth + 1);
      } catch (error) {
        this.problems.push(inputProblem(error));
      }
    }
  }
}
