/** What is compiled for the tests is kept, for every file, worker and run. */
import { createHash } from "node:crypto";
import { existsSync, mkdirSync, mkdtempSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

export const CACHE = fileURLToPath(new URL("../../node_modules/.cache/faultscene-tests", import.meta.url));

/** The folder that `build` fills. `inputs` must hold all that the result depends on. Tests only read it. */
export function builtOnce(inputs: (string | Buffer)[], build: (folder: string) => unknown): string {
  const hash = createHash("sha256");
  for (const input of inputs) hash.update(input).update("\0");
  const folder = join(CACHE, hash.digest("hex").slice(0, 16));
  if (existsSync(folder)) return folder;
  mkdirSync(CACHE, { recursive: true });
  const draft = mkdtempSync(`${folder}.`);
  try {
    build(draft);
    renameSync(draft, folder);
  } catch (error) {
    rmSync(draft, { recursive: true });
    // Another worker may have finished first.
    if (!existsSync(folder)) throw error;
  }
  return folder;
}
