/** Runs a crashed compiler again, and finds a source and command that crash it with nothing else of the build. */

import { messageOf } from "../../util/errors.js";
import { baseName } from "../../util/paths.js";
import { readCrash } from "../crash/crash.js";
import { sourcesOf } from "../reproducer/command.js";
import { isolate, rerun, showsCrash } from "../reproducer/isolate.js";
import type { Invocation, Reproducer } from "../reproducer/reproducer.js";
import { WITH_SYMBOLS, type Workspace } from "../workspace.js";
import { type CompileCapture, findingIn } from "./capture.js";

const VERSION_SECONDS = 10;

async function versionOf([program = ""]: string[], workspace: Workspace): Promise<string | undefined> {
  const { lines } = await workspace.run([program, "--version"], [], { seconds: VERSION_SECONDS });
  return lines
    .find((line) => /\d\.\d+\.\d/.test(line))
    ?.replace(/^Cuda compilation tools.* V/, "")
    .trim();
}

async function reproducerOf(
  invocation: Invocation,
  lines: string[],
  workspace: Workspace,
): Promise<Reproducer | undefined> {
  const original = readCrash(lines);
  for await (const candidate of isolate(invocation, workspace)) {
    const outcome = await workspace.run(candidate.command, [{ name: candidate.file, text: candidate.text }], {
      env: WITH_SYMBOLS,
    });
    if (showsCrash(outcome, original)) return candidate;
  }
  return undefined;
}

/** A compiler with no signal handler prints nothing, so this line, in nvcc's words, is added for the log rules. */
function signalMessage([program = ""]: string[], status: number): string {
  return `'${baseName(program)}' died due to signal ${status - 128}`;
}

/** `undefined` if it does not fail this time, or `isNew` has seen its signature. */
export async function captureCommand(
  invocation: Invocation,
  workspace: Workspace,
  isNew: (signature: string) => boolean,
): Promise<CompileCapture | undefined> {
  const { command } = invocation;
  const { status, lines } = await rerun(invocation, workspace, { env: WITH_SYMBOLS });
  if (!status) return undefined;
  const printed = lines.join("\n");
  const told = findingIn(printed);
  const isSilent = !told && status > 128 && status < 160;
  if (!isSilent && !(told && isNew(told.signature))) return undefined;
  const notes: string[] = [];
  const reproducer = await reproducerOf(invocation, lines, workspace).catch((error) => {
    notes.push(`The source could not be saved: ${messageOf(error)}.`);
    return undefined;
  });
  if (!reproducer)
    notes.push(
      "The scene has no reproducer: the failure does not recur when the preprocessed source is compiled alone.",
    );
  // nvcc only passes on the status of its stage.
  const output = isSilent ? `${printed}${signalMessage(reproducer?.command ?? command, status)}\n` : printed;
  const finding = told ?? findingIn(output);
  if (!finding || (isSilent && !isNew(finding.signature))) return undefined;
  const record = { version: await versionOf(command, workspace), sources: sourcesOf(command) };
  return { finding, record, output, reproducer, notes };
}
