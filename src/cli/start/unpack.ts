/** Puts on disk the executable's files that others must open: the probe, the launcher, Python hooks and native addons. */
import { mkdirSync, renameSync, rmSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { cacheFolders } from "../../host/cache-folders.js";

export interface Contents {
  /** Differs for every build. */
  id: string;
  files: { path: string; bytes: number; mode: number }[];
}

/** Whole or not at all, since many ranks start at once, on hosts that share a home and may share a pid. */
function writeWhole(path: string, content: Buffer, mode: number): void {
  const draft = `${path}.${Math.random().toString(36).slice(2)}`;
  mkdirSync(dirname(path), { recursive: true });
  try {
    writeFileSync(draft, content, { mode });
    renameSync(draft, path);
  } finally {
    rmSync(draft, { force: true });
  }
}

/** Returns the package's root. Every file is checked each time, as cleaners of /tmp remove them one by one. */
export function unpack({ id, files }: Contents, contentOf: (path: string) => Buffer): string | undefined {
  for (const folder of cacheFolders()) {
    try {
      for (const { path, bytes, mode } of files) {
        const target = join(folder, id, path);
        if (statSync(target, { throwIfNoEntry: false })?.size !== bytes) writeWhole(target, contentOf(path), mode);
      }
      return join(folder, id);
    } catch {
      // Full or read-only: try the next.
    }
  }
  return undefined;
}
