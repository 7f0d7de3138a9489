import { randomBytes } from "node:crypto";
import { chmodSync, copyFileSync, renameSync, rmSync, statSync, writeFileSync } from "node:fs";
import { basename, dirname, join, posix } from "node:path";
import { attempt } from "es-toolkit/util";
import { version } from "../host/installation.js";
import { makeFolder, makeFolders } from "../host/make-folders.js";
import { replaceFile } from "../host/replace-file.js";
import { MANIFEST_NAME, type Manifest, type NewFile, SCENE_FORMAT } from "../model/manifest.js";
import { messageOf } from "../util/errors.js";

const PRIVATE_FOLDER = 0o700;
const PRIVATE_FILE = 0o600;
const RESERVE_NAME = ".reserve";
const RESERVE_BYTES = 32 << 10;

export type SceneHeader = Pick<Manifest, "vendor" | "level" | "command" | "process"> & Partial<Manifest>;

/** Makes a new folder under `parent`. Creating it is the lock, so ranks on a shared file system never collide. */
export function claimFolder(parent: string, name: string): string {
  makeFolders(parent, PRIVATE_FOLDER);
  for (let attempt = 1; ; attempt++) {
    const folder = join(parent, attempt === 1 ? name : `${name}-${attempt}`);
    if (makeFolder(folder, PRIVATE_FOLDER)) return folder;
  }
}

const inside = (path: string): string => posix.normalize(`/${path}`).slice(1);

/** The disk may have become read-only. */
const discard = (path: string): unknown => attempt(() => rmSync(path, { force: true, recursive: true }));

function writePrivate(path: string, content: string | Uint8Array): void {
  const draft = join(dirname(path), `.${basename(path)}`);
  replaceFile(path, () => writeFileSync(draft, content, { mode: PRIVATE_FILE }), draft);
}

/**
 * Writes a scene so that it opens at every moment: the manifest comes first and is replaced whole after each file.
 * A file that cannot be saved becomes a note, never an exception.
 */
export class SceneWriter {
  readonly manifest: Manifest;
  readonly #sizes = new Map<string, number>();

  /** `folder` must exist and be empty. */
  constructor(
    readonly folder: string,
    header: SceneHeader,
  ) {
    this.manifest = {
      faultsceneFormat: SCENE_FORMAT,
      recorder: version(),
      created: new Date().toISOString(),
      complete: false,
      variables: {},
      environment: [],
      files: [],
      notes: [],
      ...header,
    };
    this.#writeManifest();
  }

  /** Bytes saved so far, for the size budget. */
  get bytes(): number {
    return [...this.#sizes.values()].reduce((sum, size) => sum + size, 0);
  }

  /** Reserves disk space until the scene is complete, so that the manifest can say what a full disk cost. Throws if there is none. */
  reserveRoom(): void {
    // Random, since a file system may compress zeros to nothing.
    writeFileSync(join(this.folder, RESERVE_NAME), randomBytes(RESERVE_BYTES), { mode: PRIVATE_FILE });
  }

  /** An earlier version of the file stays if this one cannot be saved. */
  write(file: NewFile, content: string | Uint8Array): boolean {
    return this.add(file, (path) => writePrivate(path, content));
  }

  copy(file: NewFile, from: string): boolean {
    return this.add({ origin: from, ...file }, (path) => copyFileSync(from, path));
  }

  /** Like `copy`, for a large file that is ours to take. */
  move(file: NewFile, from: string): boolean {
    return this.add(file, (path) => {
      // Listed first, since it will be nowhere else if we are killed.
      this.#list(file, true);
      try {
        renameSync(from, path);
      } catch {
        copyFileSync(from, path);
        discard(from);
      }
    });
  }

  /** Lists a file that `create` makes at the path that it is given. Returns whether it was saved. */
  add(file: NewFile, create: (path: string) => void): boolean {
    const relative = inside(file.path);
    const path = join(this.folder, relative);
    try {
      makeFolders(dirname(path), PRIVATE_FOLDER);
      create(path);
      chmodSync(path, PRIVATE_FILE);
      this.#sizes.set(relative, statSync(path).size);
    } catch (error) {
      // Half a file would hold the room that the manifest needs.
      if (!this.#sizes.has(relative)) {
        discard(path);
        this.#list(file, false);
      }
      this.note(`${relative} could not be saved: ${messageOf(error)}`);
      return false;
    }
    this.#list(file, true);
    return true;
  }

  #list(file: NewFile, isThere: boolean): void {
    const path = inside(file.path);
    const others = this.manifest.files.filter((old) => old.path !== path);
    this.update({ files: isThere ? [...others, { ...file, path }] : others });
  }

  note(text: string): void {
    if (!this.manifest.notes.includes(text)) this.update({ notes: [...this.manifest.notes, text] });
  }

  update(fields: Partial<Manifest>): void {
    Object.assign(this.manifest, fields);
    if (!this.manifest.complete && this.#tryManifest()) return;
    discard(join(this.folder, RESERVE_NAME));
    // If this fails too, the last manifest stands, and says that the scene is partial.
    this.#tryManifest();
  }

  #tryManifest(): boolean {
    return attempt(() => this.#writeManifest())[0] === null;
  }

  #writeManifest(): void {
    writePrivate(join(this.folder, MANIFEST_NAME), `${JSON.stringify(this.manifest, null, 1)}\n`);
  }
}
