/** What the zip and tar readers share. Neither writes a file under an entry's name. */
import { InputError } from "../../util/errors.js";
import type { ByteSource } from "../bytes.js";

const MAX_ENTRIES = 100_000;

export interface ArchiveEntry {
  /** Relative, with forward slashes and no `..`. */
  path: string;
  /** Unpacked. */
  size: number;
  /** A stored entry is a slice of the archive. A compressed one is inflated at the first call. */
  open(): Promise<ByteSource>;
}

export interface Archive {
  /** Regular files only. */
  entries: ArchiveEntry[];
  /** Paths of links and devices, which are never followed. */
  links: string[];
  /** Damage that did not stop the reading. */
  notes: string[];
  /** Of a zip: the bytes that its directory does not account for, as when two were written to one file. */
  strayBytes?: number;
}

/** Drops a leading slash or drive, as tar does, and refuses a path that climbs. */
export function entryPath(name: string, archive: ByteSource): string {
  const parts = name.replace(/^[a-z]:/i, "").split(/[\\/]/);
  if (parts.includes("..") || name.includes("\0")) {
    throw new InputError(`${archive.name} is refused: its entry ${name} leads outside the archive`);
  }
  return parts.filter((part) => part !== "" && part !== ".").join("/");
}

export function checkEntryCount(count: number, archive: ByteSource): void {
  if (count > MAX_ENTRIES) throw new InputError(`${archive.name} is refused: it has more than ${MAX_ENTRIES} entries`);
}
