/** The native parts of probe/: prebuilt in the package, or built once with the local C compiler. */

import { spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { chmodSync, copyFileSync, existsSync, mkdirSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { messageOf } from "../util/errors.js";
import { cacheFolders, isPreloadable, isPublic, publicFolders } from "./cache-folders.js";
import { findProgram } from "./files.js";
import { packagePath } from "./installation.js";
import { replaceFile } from "./replace-file.js";

const PARTS = {
  launcher: { file: "faultscene-launcher", flags: ["-lpthread"] },
  // The probe's dlsym must end in a tail call, which -O2 gives.
  cuda: { file: "libfaultscene-cuda.so", flags: ["-shared", "-fPIC", "-fvisibility=hidden", "-ldl", "-lpthread"] },
  compilers: { file: "libfaultscene-compilers.so", flags: ["-shared", "-fPIC", "-fvisibility=hidden", "-ldl"] },
  startup: { file: "libfaultscene-startup.so", flags: ["-shared", "-fPIC", "-fvisibility=hidden"] },
  signals: { file: "libfaultscene-signals.so", flags: ["-shared", "-fPIC", "-fvisibility=hidden"] },
  record: { file: "libfaultscene-record.so", flags: ["-shared", "-fPIC", "-fvisibility=hidden"] },
  rocm: { file: "libfaultscene-rocm.so", flags: ["-shared", "-fPIC", "-fvisibility=hidden", "-ldl"] },
  // GCC's unwinder must find two of its functions in the program.
  unwinder: { file: "faultscene-unwinder", flags: ["-fvisibility=hidden", "-rdynamic", "-ldl"] },
  forker: { file: "libfaultscene-forker.so", flags: ["-shared", "-fPIC", "-fvisibility=hidden", "-ldl"] },
};
export type NativePart = keyof typeof PARTS;
export const NATIVE_PARTS = Object.keys(PARTS) as NativePart[];

const isProgram = (part: NativePart): boolean => !PARTS[part].flags.includes("-shared");

/** A part's path, or why there is none. */
export type Built = { path: string; problem?: undefined } | { path?: undefined; problem: string };

function sourcesOf(part: NativePart): string[] {
  const folder = packagePath("probe", part);
  return readdirSync(folder)
    .sort()
    .map((name) => join(folder, name));
}

const hashes: Partial<Record<NativePart, string>> = {};

/** Holds a hash of the sources, so that a stale build is never picked up. */
function relativePath(part: NativePart, arch: string): string {
  hashes[part] ??= sourcesOf(part)
    .reduce((hash, source) => hash.update(readFileSync(source)), createHash("sha256"))
    .digest("hex");
  return join(`${arch}-${hashes[part].slice(0, 12)}`, PARTS[part].file);
}

export function prebuiltPath(part: NativePart, arch: string = process.arch): string {
  return packagePath("probe", "prebuilt", relativePath(part, arch));
}

/** Writes `output` whole or not at all, since many ranks may build at once. */
function produce(output: string, make: (draft: string) => void): Built {
  try {
    mkdirSync(dirname(output), { recursive: true });
    replaceFile(output, (draft) => {
      make(draft);
      chmodSync(draft, 0o755);
    });
    return { path: output };
  } catch (error) {
    return { problem: messageOf(error) };
  }
}

export function compile(part: NativePart, output: string, [compiler, ...options]: [string, ...string[]]): Built {
  return produce(output, (draft) => {
    const sources = sourcesOf(part).filter((source) => source.endsWith(".c"));
    const flags = ["-std=gnu11", "-O2", "-s", "-o", draft];
    const done = spawnSync(compiler, [...options, ...flags, ...sources, ...PARTS[part].flags]);
    if (done.error) throw new Error(`no C compiler (${compiler}) was found`);
    if (done.status !== 0) throw new Error(`${compiler} failed: ${done.stderr.toString().trim()}`);
  });
}

/**
 * Whether the dynamic loader accepts a build, which may be for another C library or on a `noexec` mount. A preloaded
 * library that it refuses would stop the program, or add to its output.
 */
function loads(part: NativePart, path: string): boolean {
  if (!existsSync(path)) return false;
  const { error, signal, stderr } = isProgram(part)
    ? spawnSync(path, { env: { LD_TRACE_LOADED_OBJECTS: "1" } })
    : spawnSync("/bin/sh", ["-c", ":"], { env: { LD_PRELOAD: path } });
  return !error && !signal && !/not found|cannot be preloaded|Error (?:loading|relocating)/.test(stderr.toString());
}

/** Root's program may become another user, whose loader would complain of each library that it cannot read. */
function publicCopy(part: NativePart, original?: string): string | undefined {
  for (const folder of publicFolders()) {
    const copy = join(folder, relativePath(part, process.arch));
    if (original && !existsSync(copy)) produce(copy, (draft) => copyFileSync(original, draft));
    if (!isPublic(copy) && existsSync(copy)) chmodSync(dirname(copy), 0o755);
    if (loads(part, copy)) return copy;
  }
  return undefined;
}

/** A dry run takes it on trust that a C compiler which is there will work, since compiling takes seconds. */
export function nativePart(part: NativePart, { dryRun = false } = {}): Built {
  if (process.platform !== "linux") return { problem: "it runs only on Linux" };
  if (dryRun || isProgram(part) || process.getuid?.() !== 0) return findOrBuild(part, dryRun);
  const earlier = isPublic(prebuiltPath(part)) ? undefined : publicCopy(part);
  const built = earlier ? { path: earlier } : findOrBuild(part, dryRun);
  return !built.path || isPublic(built.path) ? built : { path: publicCopy(part, built.path) ?? built.path };
}

function findOrBuild(part: NativePart, dryRun: boolean): Built {
  const prebuilt = prebuiltPath(part);
  if (isPreloadable(prebuilt) && loads(part, prebuilt)) return { path: prebuilt };
  let problem = "no cache folder can be written to";
  for (const folder of cacheFolders()) {
    const path = join(folder, relativePath(part, process.arch));
    if (loads(part, path)) return { path };
    const copied = existsSync(prebuilt) && produce(path, (draft) => copyFileSync(prebuilt, draft)).path;
    if (copied && loads(part, path)) return { path };
    if (dryRun && findProgram("cc", process.env)) return { path };
    const built = compile(part, path, ["cc"]);
    if (built.path && loads(part, path)) return built;
    problem = built.problem ?? `programs cannot be run from ${folder}`;
  }
  return { problem };
}
