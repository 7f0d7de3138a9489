/** Puts on disk the executable's files that others must open: the probe, the launcher, Python hooks and native addons. */

import { mkdirSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { cacheFolders } from "../../host/cache-folders.js";
import { replaceFile } from "../../host/replace-file.js";

export interface PackageFiles {
  /** Differs for every build. */
  id: string;
  files: { path: string; bytes: number; mode: number }[];
}

/** Returns the package's root. Every file is checked each time, as cleaners of /tmp remove them one by one. */
export function unpack({ id, files }: PackageFiles, contentOf: (path: string) => Buffer): string | undefined {
  for (const folder of cacheFolders()) {
    try {
      for (const { path, bytes, mode } of files) {
        const target = join(folder, id, path);
        if (statSync(target, { throwIfNoEntry: false })?.size === bytes) continue;
        mkdirSync(dirname(target), { recursive: true });
        replaceFile(target, (draft) => writeFileSync(draft, contentOf(path), { mode }));
      }
      return join(folder, id);
    } catch {
      // Full or read-only: try the next.
    }
  }
  return undefined;
}
