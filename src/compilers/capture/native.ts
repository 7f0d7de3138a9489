/** Runs a crashed compiler again, and finds a source and command that crash it with nothing else of the build. */

import { messageOf } from "../../util/errors.js";
import { readCrash } from "../crash/crash.js";
import { signalOfStatus, withSignal } from "../crash/signals.js";
import { sourcesOf } from "../reproducer/command.js";
import { isolate, rerun, showsCrash } from "../reproducer/isolate.js";
import { LINK_NEEDS } from "../reproducer/link.js";
import type { Invocation, Reproducer } from "../reproducer/reproducer.js";
import { versionOf } from "../version.js";
import { WITH_SYMBOLS, type Workspace } from "../workspace.js";
import { type CompileCapture, findingIn } from "./capture.js";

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
  const isSilent = !told && signalOfStatus(status) !== undefined;
  if (!isSilent && !(told && isNew(told.signature))) return undefined;
  const notes: string[] = [];
  const reproducer = await reproducerOf(invocation, lines, workspace).catch((error) => {
    notes.push(`The source could not be saved: ${messageOf(error)}.`);
    return undefined;
  });
  if (!reproducer)
    notes.push(
      sourcesOf(command).length > 0
        ? "The scene has no reproducer: the failure does not recur when the preprocessed source is compiled alone."
        : `The scene has no reproducer. ${LINK_NEEDS}.`,
    );
  // nvcc only passes on the status of its stage.
  const output = withSignal(printed, (isSilent && reproducer?.command) || command, status);
  const finding = findingIn(output);
  if (!finding || (isSilent && !isNew(finding.signature))) return undefined;
  const record = { version: await versionOf(command, workspace), sources: sourcesOf(command) };
  return { finding, record, output, reproducer, notes };
}
