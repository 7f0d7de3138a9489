/** One source file and the one command that compiles it. */
import { existsSync, readFileSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { fileSource } from "../../formats/bytes.js";
import { readText } from "../../formats/text/lines.js";
import { packagePath } from "../../host/installation.js";
import { InputError } from "../../util/errors.js";
import { shellQuote } from "../../util/shell.js";
import { shellWords, sourcesOf } from "./command.js";

export interface Reproducer {
  /** It runs in a folder that holds `file`, which is one of its words. */
  command: string[];
  file: string;
  text: string;
}

/** A command that failed, where it ran. */
export interface Invocation {
  command: string[];
  cwd: string;
  /** For clang's front end, the driver's arguments that started it. */
  driverArguments?: string[];
}

/** The name of every source that we write, so that the user's own is never given away. */
export const STEM = "reduced";

const MAX_SOURCE_BYTES = 256 << 20;
const MAX_SCRIPT_BYTES = 4 << 20;
/** Our scripts let the reader name a compiler of their own. */
const OVERRIDABLE = /^\$\{\w+:-(.*)\}$/;

export function readSource(path: string): string {
  return readText(fileSource(path), MAX_SOURCE_BYTES);
}

/** Reads clang's crash script or one of ours. Its last command is taken apart, not handed to a shell. */
export function readScript(path: string): Invocation {
  const lines = readText(fileSource(path), MAX_SCRIPT_BYTES)
    .replaceAll(/\\\r?\n/g, " ")
    .split(/\r?\n/);
  const words = shellWords(lines.findLast((line) => /^\s*[^\s#]/.test(line)) ?? "");
  const [program = "", ...args] = words[0] === "exec" ? words.slice(1) : words;
  const command = [program.replace(OVERRIDABLE, "$1"), ...args];
  const [source] = sourcesOf(command);
  if (!source) throw new InputError(`${path} does not end in a command that compiles a source file`);
  const cwd = dirname(resolve(path));
  if (!existsSync(resolve(cwd, source))) throw new InputError(`${path} compiles ${source}, which is not beside it`);
  const driver = lines.find((line) => line.startsWith("# Driver args:"));
  return { command, cwd, ...(driver && { driverArguments: shellWords(driver).slice(3) }) };
}

export function scriptFor([program = "", ...args]: string[]): string {
  const isPlain = shellQuote(program) === program;
  const words = [isPlain ? `"\${COMPILER:-${program}}"` : shellQuote(program), ...args.map(shellQuote)];
  return `#!/bin/sh\ncd "$(dirname "$0")" || exit\nexec ${words.join(" ")}\n`;
}

/** Files of ours that a command needs beside its source. */
export function helpersOf(command: string[]): { name: string; text: string }[] {
  if (!command.includes(TRITON_REPLAY)) return [];
  return [{ name: TRITON_REPLAY, text: readFileSync(packagePath("probe", "python", TRITON_REPLAY), "utf8") }];
}

export const TRITON_REPLAY = "triton_stage.py";
