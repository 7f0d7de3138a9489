/** Looks at the machine's files. What is absent or unreadable is `undefined` or empty, never an exception. */

import { accessSync, constants, readdirSync, readFileSync, statfsSync, statSync } from "node:fs";
import { delimiter, join } from "node:path";
import { decodeText } from "../formats/text/encoding.js";

export interface Host {
  env: Readonly<NodeJS.ProcessEnv>;
  /** Where /dev, /sys, /proc, /opt and /usr are: "/", or a copy of another machine's. @internal */
  root: string;
}

const MAX_TEXT_BYTES = 32 << 20;
const ROOMY_BYTES = 1 << 20;

/** Only regular files are opened, since a pipe in a file's place would block for ever. */
export function tryReadText(...parts: string[]): string | undefined {
  try {
    const stats = statSync(join(...parts));
    if (!stats.isFile() || stats.size > MAX_TEXT_BYTES) return undefined;
    return decodeText(readFileSync(join(...parts)));
  } catch {
    return undefined;
  }
}

export function listFolder(...parts: string[]): string[] {
  try {
    return readdirSync(join(...parts)).sort();
  } catch {
    return [];
  }
}

export function isAccessible(path: string, mode: number): boolean {
  try {
    accessSync(path, mode);
    return true;
  } catch {
    return false;
  }
}

/** False for a disk that is full, or all but. Some file systems give no figures, and are trusted. */
export function isRoomy(folder: string): boolean {
  try {
    const { blocks, bavail, bsize, files, ffree } = statfsSync(folder);
    return (blocks === 0 || bavail * bsize >= ROOMY_BYTES) && (files === 0 || ffree > 0);
  } catch {
    return true;
  }
}

export function searchPath(value: string | undefined): string[] {
  return (value ?? "").split(delimiter).filter(Boolean);
}

export function findProgram(program: string, env: Host["env"], folders: string[] = []): string | undefined {
  return [...searchPath(env.PATH), ...folders]
    .map((folder) => join(folder, process.platform === "win32" ? program.replace(/(?:\.exe)?$/i, ".exe") : program))
    .find((path) => isAccessible(path, constants.X_OK) && statSync(path).isFile());
}

/** The addresses of one maker's display controllers and processing accelerators, whether or not a driver is loaded. */
export function pciAccelerators(host: Host, vendorId: string, classes = /^0x(03|12)/): string[] {
  const devices = join(host.root, "sys/bus/pci/devices");
  return listFolder(devices).filter(
    (address) =>
      tryReadText(devices, address, "vendor")?.trim() === vendorId &&
      classes.test(tryReadText(devices, address, "class") ?? ""),
  );
}
