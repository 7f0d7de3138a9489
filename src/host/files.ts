/** Looks at the machine's files. What is absent or unreadable is `undefined` or empty, never an exception. */

import { accessSync, constants, readdirSync, readFileSync, type Stats, statfsSync, statSync } from "node:fs";
import { delimiter, join } from "node:path";
import { attempt } from "es-toolkit/util";
import { decodeText } from "../formats/text/encoding.js";
import { orElse } from "../util/errors.js";

export interface Host {
  env: Readonly<NodeJS.ProcessEnv>;
  /** Where /dev, /sys, /proc, /opt and /usr are: "/", or a copy of another machine's. @internal */
  root: string;
}

const MAX_TEXT_BYTES = 32 << 20;
const MIN_FREE_BYTES = 1 << 20;

/** Only regular files are opened, since a pipe in a file's place would block for ever. */
export function tryReadText(...parts: string[]): string | undefined {
  return orElse(undefined, () => {
    const stats = statSync(join(...parts));
    return stats.isFile() && stats.size <= MAX_TEXT_BYTES ? decodeText(readFileSync(join(...parts))) : undefined;
  });
}

export function listFolder(...parts: string[]): string[] {
  return orElse([], () => readdirSync(join(...parts)).sort());
}

/** The regular files at any depth, by their paths from `folder`. */
export function filesUnder(folder: string): { path: string; stats: Stats }[] {
  return orElse([], () => readdirSync(folder, { recursive: true, encoding: "utf8" }).sort())
    .flatMap((path) => orElse([], () => [{ path, stats: statSync(join(folder, path)) }]))
    .filter(({ stats }) => stats.isFile());
}

export function isAccessible(path: string, mode: number): boolean {
  return attempt(() => accessSync(path, mode))[0] === null;
}

/** False for a disk that is full, or all but. Some file systems give no figures, and are trusted. */
export function hasFreeSpace(folder: string, bytes = MIN_FREE_BYTES): boolean {
  return orElse(true, () => {
    const { blocks, bavail, bsize, files, ffree } = statfsSync(folder);
    return (blocks === 0 || bavail * bsize >= bytes) && (files === 0 || ffree > 0);
  });
}

export function searchPath(value: string | undefined): string[] {
  return (value ?? "").split(delimiter).filter(Boolean);
}

/** `which` would also try the working folder, for an empty PATH or entry. */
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
