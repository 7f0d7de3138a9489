/** Private folders that hold a scene's bytes for a while, and must not outlast this process. */
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

const folders = new Set<string>();

export function makeTemporary(purpose: string): string {
  const folder = mkdtempSync(join(tmpdir(), `faultscene-${purpose}-`));
  if (folders.size === 0) process.on("exit", removeAllTemporary);
  folders.add(folder);
  return folder;
}

export function removeTemporary(folder: string): void {
  // A child that is being stopped may still be writing there.
  rmSync(folder, { recursive: true, force: true, maxRetries: 3 });
  folders.delete(folder);
  if (folders.size === 0) process.off("exit", removeAllTemporary);
}

export function removeAllTemporary(): void {
  for (const folder of folders) removeTemporary(folder);
}
