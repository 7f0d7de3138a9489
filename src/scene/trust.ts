/** A scene holds code. Only one that this user recorded is run without `--trust`. */

import { createHmac, randomBytes } from "node:crypto";
import { existsSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { makeFolders } from "../host/make-folders.js";
import { orElse } from "../util/errors.js";
import type { Scene } from "./open.js";

const SEAL_NAME = ".seal";
const KEY_BYTES = 32;

function keyPath(): string {
  return join(process.env.XDG_STATE_HOME || join(homedir(), ".local", "state"), "faultscene", "key");
}

// The inode ties the seal to this very folder: a copy that was sent away, changed and sent back does not pass.
function sealOf(folder: string, created: string): string {
  const identity = `${statSync(folder, { bigint: true }).ino} ${created}`;
  return createHmac("sha256", readFileSync(keyPath()).subarray(0, KEY_BYTES)).update(identity).digest("hex");
}

/** Marks a scene as recorded here. Where the key cannot be kept, it stays unmarked. */
export function sealScene(folder: string, created: string): void {
  try {
    if (!existsSync(keyPath())) {
      makeFolders(dirname(keyPath()), 0o700);
      // Appending, so that of ranks that race here none replaces a key that another has used.
      writeFileSync(keyPath(), randomBytes(KEY_BYTES), { flag: "a", mode: 0o600 });
    }
    writeFileSync(join(folder, SEAL_NAME), sealOf(folder, created), { mode: 0o600 });
  } catch {
    // The scene will need --trust.
  }
}

export function isOwnScene({ folder, manifest }: Scene): boolean {
  return orElse(false, () => {
    const seal = join(folder, SEAL_NAME);
    return statSync(seal).size === 64 && readFileSync(seal, "utf8") === sealOf(folder, manifest.created);
  });
}
