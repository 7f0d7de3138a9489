/** The files that `reduce` leaves. */
import { createHash } from "node:crypto";
import { accessSync, constants, rmdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { withSignal } from "../compilers/crash/signals.js";
import type { CompilerExit } from "../compilers/process.js";
import { helpersOf, STEM, scriptFor } from "../compilers/reproducer/reproducer.js";
import { listFolder } from "../host/files.js";
import { makeFolders } from "../host/make-folders.js";
import { REDUCED_PATHS, type Reduction, type ReductionRecord } from "../model/compiler.js";
import { InputError } from "../util/errors.js";

const { script: SCRIPT, output: OUTPUT, record: RECORD } = REDUCED_PATHS;

/** Fails before the work, not after it. An earlier result may be the input, so none is ever replaced. */
export function checkFolder(folder: string): void {
  const taken = listFolder(folder).find(
    (name) => [SCRIPT, OUTPUT, RECORD].includes(name) || name.startsWith(`${STEM}.`),
  );
  if (taken) throw new InputError(`${join(folder, taken)} exists already; choose another --out, or remove it`);
  const made = makeFolders(folder);
  accessSync(folder, constants.W_OK);
  for (const each of made.toReversed()) rmdirSync(each);
}

/** GCC's quotations, clang's and MLIR's over a caret, and the whole module that MLIR prints. */
const QUOTED_SOURCE =
  /^ *\d* \| .*\n|^.*\n[ ~]*\^[ ~]*\n|^#\w+ = .*\n|^(?:module|"builtin\.module")[\s\S]*?^\}.*\n|^.*see current operation.*\n/gm;

/** What the compiler printed, without source, and with every path cut to its last part. */
export function shareableOutput({ lines, status }: CompilerExit, command: string[]): string {
  return withSignal(`${lines.join("\n").trimEnd()}\n`.trimStart(), command, status)
    .replace(QUOTED_SOURCE, "")
    .replace(/(?<![\w:/.])\.{0,2}\/(?:[^\s/"'():]+\/)+/g, "")
    .replace(/^InstalledDir:.*\n/m, "");
}

export interface ReducedSource {
  file: string;
  text: string;
  command: string[];
  output?: string;
  record: Omit<ReductionRecord, "sha256">;
}

export function digestOf(source: string, script: string, output = ""): string {
  return createHash("sha256").update([source, script, output].join("\0")).digest("hex");
}

export function writeResult(
  folder: string,
  { file, text, command, output, record }: ReducedSource,
): Reduction["files"] {
  const write = (name: string, content: string, mode = 0o644) => {
    writeFileSync(join(folder, name), content, { mode });
    return join(folder, name);
  };
  // The user's test script may be private, so it is not copied.
  const underTest = `#!/bin/sh\ncd "$(dirname "$0")" || exit\nexec "\${1:?give the full path of the test script}" ${file}\n`;
  makeFolders(folder);
  for (const helper of helpersOf(command)) write(helper.name, helper.text);
  const script = command.length > 0 ? scriptFor(command) : underTest;
  write(RECORD, `${JSON.stringify({ ...record, sha256: digestOf(text, script, output) }, null, 1)}\n`);
  return {
    source: write(file, text),
    script: write(SCRIPT, script, 0o755),
    ...(output !== undefined && { output: write(OUTPUT, output) }),
  };
}
