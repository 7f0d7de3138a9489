/** Runs a crashed compiler again, and finds a source and command that crash it with nothing else of the build. */

import { messageOf } from "../../util/errors.js";
import { baseName } from "../../util/paths.js";
import { readCrash } from "../crash/crash.js";
import { type Lab, WITH_SYMBOLS } from "../lab.js";
import { sourcesOf } from "../reproducer/command.js";
import { isolate, rerun, showsCrash } from "../reproducer/isolate.js";
import type { Invocation, Reproducer } from "../reproducer/reproducer.js";
import { type Capture, findingIn } from "./capture.js";

const VERSION_SECONDS = 10;

async function versionOf([program = ""]: string[], lab: Lab): Promise<string | undefined> {
  const { lines } = await lab.run([program, "--version"], [], { seconds: VERSION_SECONDS });
  return lines
    .find((line) => /\d\.\d+\.\d/.test(line))
    ?.replace(/^Cuda compilation tools.* V/, "")
    .trim();
}

async function reproducerOf(invocation: Invocation, lines: string[], lab: Lab): Promise<Reproducer | undefined> {
  const original = readCrash(lines);
  for await (const candidate of isolate(invocation, lab)) {
    const outcome = await lab.run(candidate.command, [{ name: candidate.file, text: candidate.text }], {
      env: WITH_SYMBOLS,
    });
    if (showsCrash(outcome, original)) return candidate;
  }
  return undefined;
}

/** A compiler with no handler of its own dies in silence, so this is said for it, as nvcc would. */
function obituary([program = ""]: string[], status: number): string {
  return `'${baseName(program)}' died due to signal ${status - 128}`;
}

/** `undefined` if it does not fail this time, or `isNew` has seen its signature. */
export async function captureCommand(
  invocation: Invocation,
  lab: Lab,
  isNew: (signature: string) => boolean,
): Promise<Capture | undefined> {
  const { command } = invocation;
  const { status, lines } = await rerun(invocation, lab, { env: WITH_SYMBOLS });
  if (!status) return undefined;
  const printed = lines.join("\n");
  const told = findingIn(printed);
  const isSilent = !told && status > 128 && status < 160;
  if (!isSilent && !(told && isNew(told.signature))) return undefined;
  const notes: string[] = [];
  const reproducer = await reproducerOf(invocation, lines, lab).catch((error) => {
    notes.push(`The source could not be saved: ${messageOf(error)}.`);
    return undefined;
  });
  if (!reproducer)
    notes.push(
      "The scene has no reproducer: the failure does not recur when the preprocessed source is compiled alone.",
    );
  // nvcc only passes on the status of its stage.
  const output = isSilent ? `${printed}${obituary(reproducer?.command ?? command, status)}\n` : printed;
  const finding = told ?? findingIn(output);
  if (!finding || (isSilent && !isNew(finding.signature))) return undefined;
  const record = { version: await versionOf(command, lab), sources: sourcesOf(command) };
  return { finding, record, output, reproducer, notes };
}
