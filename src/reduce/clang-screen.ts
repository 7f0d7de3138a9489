/**
 * Starting clang takes fifty times as long as compiling a small candidate, and most candidates do not compile. Its
 * front end takes many files in one run and stops at the first that crashes it, so one run rules out a hundred.
 */
import { extname } from "node:path";
import { type Crash, mayBeSame, readCrash } from "../compilers/crash/crash.js";
import { ordinaryError } from "../compilers/crash/error-line.js";
import { without } from "../compilers/reproducer/command.js";
import type { Workspace } from "../compilers/workspace.js";
import type { Screen, ScreenResult } from "./search/oracle.js";

const QUIET = ["-fno-caret-diagnostics", "-fno-spell-checking", "-ferror-limit", "0"];
const MARK = /warning: candidate \d+/;

interface Observed {
  /** For each file that was started, whether it had errors. */
  errors: boolean[];
  /** How the last of them crashed. */
  crash?: Crash;
}

async function observe(workspace: Workspace, command: string[], extension: string, texts: string[]): Promise<Observed> {
  const files = texts.map((text, index) => ({
    name: `${index}${extension}`,
    text: `#pragma message "candidate ${index}"\n${text}`,
  }));
  const { status, lines } = await workspace.runForked([...command, ...files.map(({ name }) => name)], files);
  const errors: boolean[] = [];
  for (const line of lines) {
    if (MARK.test(line)) errors.push(false);
    else if (errors.at(-1) === false && ordinaryError(line)) errors[errors.length - 1] = true;
  }
  const last = readCrash(lines.slice(lines.findLastIndex((line) => MARK.test(line))));
  const crashed = last.cause !== undefined || (status !== 0 && status !== 1);
  return { errors, ...(crashed && { crash: last }) };
}

/** `undefined` if the example does not crash as one of many. */
export async function clangScreen(
  workspace: Workspace,
  frontEnd: string[],
  file: string,
  example: string,
): Promise<Screen | undefined> {
  const command = [...without(frontEnd, /^-w$|^-Werror|^-Wfatal|^-ferror-limit/), ...QUIET, "-W#pragma-messages"];
  const crashAfter = async (other: string) => {
    const { errors, crash } = await observe(workspace, command, extname(file), [other, example]);
    return errors[1] === false ? crash : undefined;
  };
  // After one file's error clang only parses the rest, which is enough for a crash in the front end.
  const despiteErrors = await crashAfter("#error\n");
  const wanted = despiteErrors ?? (await crashAfter("int x;\n"));
  if (wanted === undefined) return undefined;
  return async (texts) => {
    const { errors, crash } = await observe(workspace, command, extname(file), texts);
    const firstError = despiteErrors === undefined ? errors.indexOf(true) : -1;
    return texts.map((_, index): ScreenResult => {
      if (index >= errors.length) return index === 0 ? "promising" : "unknown";
      if (errors[index]) return "failed";
      if (index === errors.length - 1 && crash && mayBeSame(crash, wanted)) return "promising";
      return firstError < 0 || index < firstError ? "failed" : "unknown";
    });
  };
}
