/** The Node.js that goes into an executable. */
import { existsSync, readFileSync, realpathSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileSource, headOf } from "../../src/formats/bytes.js";
import { readDynamic } from "../../src/formats/elf/dynamic.js";
import { Elf, elfHeader } from "../../src/formats/elf/elf.js";

export interface Runtime {
  path: string;
  arch: "x64" | "arm64";
  licence: string;
}

const ARCHITECTURES: Record<number, Runtime["arch"]> = { 62: "x64", 183: "arm64" };
/** Those that every manylinux system has. */
const SYSTEM_LIBRARY = /^(?:ld-linux.*|lib(?:c|m|dl|rt|pthread|gcc_s|atomic|stdc\+\+))\.so/;
const LICENCE_PLACES = ["../LICENSE", "../share/doc/nodejs/LICENSE", "../share/doc/node/LICENSE"];

/** From nodejs/Release. The lines between these, and before, have ended. */
const SUPPORT_ENDS: Record<number, string> = { 22: "2027-04-30", 24: "2028-04-30", 26: "2029-04-30" };
const LATEST_KNOWN = 26;

export function isSupported(version: string, today: Date): boolean {
  const major = Number.parseInt(version, 10);
  return major > LATEST_KNOWN || today <= new Date(SUPPORT_ENDS[major] ?? 0);
}

/** The minor number of the newest glibc whose symbols a file uses; 0 for a file that is no program. */
export function glibcNeededBy(path: string): number {
  const source = fileSource(path);
  if (!elfHeader(headOf(source, 64))) return 0;
  const elf = new Elf(source);
  const names = elf.sectionNamed(".dynstr");
  const versions = (names ? elf.bytes(names).toString("latin1") : "").matchAll(/GLIBC_2\.(\d+)/g);
  return Math.max(0, ...[...versions].map(([, minor]) => Number(minor)));
}

export function runtimeAt(given: string): Runtime {
  const path = realpathSync(given);
  const elf = new Elf(fileSource(path));
  const arch = ARCHITECTURES[elf.header.machine];
  if (!arch) throw new Error(`${path} is for neither x86-64 nor arm64`);
  const foreign = readDynamic(elf)?.needed.find((library) => !SYSTEM_LIBRARY.test(library));
  if (foreign) throw new Error(`${path} needs ${foreign}: use a build from nodejs.org, which stands alone`);
  if (!process.getBuiltinModule) throw new Error("building the executable needs Node.js 20.16, 22.3 or later");
  // The embedded blob's layout changes between releases.
  if (!readFileSync(path).includes(`${process.version}\0`)) throw new Error(`${path} must be ${process.version} too`);
  const licence = [path, process.execPath]
    .flatMap((node) => LICENCE_PLACES.map((place) => join(dirname(node), place)))
    .find(existsSync);
  if (!licence) throw new Error(`Node.js's LICENSE was not found beside ${path}`);
  return { path, arch, licence: readFileSync(licence, "utf8") };
}
