/** Finds a self-contained source, and a command, that still show what the user asked to keep. */

import { constants, statSync } from "node:fs";
import { basename, extname, resolve } from "node:path";
import { type Crash, readCrash } from "../compilers/crash/crash.js";
import type { CompilerExit } from "../compilers/process.js";
import { sourcesOf } from "../compilers/reproducer/command.js";
import { isolate, rerun, showsCrash } from "../compilers/reproducer/isolate.js";
import { LINK_NEEDS } from "../compilers/reproducer/link.js";
import { type Invocation, type Reproducer, readSource, STEM } from "../compilers/reproducer/reproducer.js";
import { versionOf } from "../compilers/version.js";
import type { Workspace } from "../compilers/workspace.js";
import { isAccessible } from "../host/files.js";
import { InputError } from "../util/errors.js";
import { withIncludes } from "./c/includes.js";
import { FailureTest } from "./failure.js";
import { invocationOf, type ReduceInput } from "./input.js";
import { findJudges } from "./judges.js";
import { readings } from "./languages.js";
import { firstRun } from "./runner.js";
import type { Property } from "./search/oracle.js";
import { SecondCompiler } from "./second-compiler.js";
import { isOwn, type Language, occurrences, type Token } from "./tokens.js";
import { isInBackEnd, variantsOf } from "./variants.js";

export interface TestCase {
  /** Empty when there is only a test script. */
  command: string[];
  file: string;
  bytes: number;
  language: Language;
  tokens: Token[];
  property: Property;
  /** Absent under a test script. */
  failure?: FailureTest;
  second?: SecondCompiler;
  /** The compiler's. */
  version?: string;
  /** How long the first test took. */
  seconds: number;
}

export class Irreproducible extends InputError {}

export interface SubjectOptions {
  workspace: Workspace;
  signal: AbortSignal;
  test?: string;
  trust?: boolean;
}

export async function findTestCase(input: ReduceInput, setting: SubjectOptions): Promise<TestCase> {
  const { test, workspace, signal, trust = false } = setting;
  if (test !== undefined && "path" in input && isPlainSource(input.path)) {
    const source = { command: [], file: STEM + extname(input.path), text: readSource(input.path) };
    return underScript([source], basename(input.path), test, setting);
  }
  const invocation = await invocationOf(input, trust);
  const reproducers = isolate(invocation, workspace, signal);
  if (test !== undefined)
    return underScript(reproducers, basename(sourcesOf(invocation.command)[0] ?? `${STEM}.ll`), test, setting);
  const found = await underCompiler(reproducers, await originalCrash(invocation, setting), setting);
  if (found) return found;
  throw new Irreproducible(
    sourcesOf(invocation.command).length > 0
      ? "the failure does not recur when its source is compiled alone in an empty folder"
      : `there is no reproducer to reduce. ${LINK_NEEDS}`,
  );
}

function isPlainSource(path: string): boolean {
  return statSync(path, { throwIfNoEntry: false })?.isFile() === true && !/\.(?:sh|zip)$/.test(path);
}

async function originalCrash(invocation: Invocation, { workspace, signal }: SubjectOptions): Promise<Crash> {
  const { status, lines } = await rerun(invocation, workspace, { signal });
  signal.throwIfAborted();
  if (status === 0) throw new InputError("the command succeeds here, so there is no crash to reduce");
  if (status === undefined) {
    throw new InputError(
      `the command did not end in ${workspace.limits.seconds} s; raise --timeout, or reduce a hang with --test`,
    );
  }
  const crash = readCrash(lines);
  if (
    status < 128 &&
    !crash.cause &&
    !crash.error &&
    crash.frames.length === 0 &&
    !/signal|PassManager/.test(lines.join())
  ) {
    throw new InputError(
      `the command exits with ${status}, but shows no crash or error to keep:\n${lines.slice(-8).join("\n")}`,
    );
  }
  return crash;
}

async function underCompiler(
  reproducers: AsyncIterable<Reproducer>,
  original: Crash,
  { workspace, signal }: SubjectOptions,
): Promise<TestCase | undefined> {
  for await (const { command: given, file, text: source } of reproducers) {
    for (const { language, tokens, text } of readings(file, source)) {
      const start = language.ownPart?.(tokens)?.start;
      const plan = {
        start,
        mayEndEarly: !original.error,
        isExpected: (run: CompilerExit) => showsCrash(run, original),
      };
      for (const command of variantsOf(given, original)) {
        const started = performance.now();
        const first = await firstRun(workspace, { command, file, text }, plan, signal);
        if (!first) continue;
        const seconds = (performance.now() - started) / 1000;
        const failure = new FailureTest(workspace, first, new Set(occurrences(tokens.filter(isOwn), "name").keys()));
        const version = await versionOf(command, workspace);
        const judges = first.job && !original.error ? await findJudges(workspace, first.job, version, file) : [];
        // A compiler that reaches its back end has checked the whole source itself.
        const headers =
          start && !isInBackEnd(original)
            ? { text: start, included: () => withIncludes(source), endsEarly: first.runner.endsEarly }
            : undefined;
        const second = judges.length > 0 ? new SecondCompiler(workspace, file, judges, headers) : undefined;
        const [bytes, property] = [Buffer.byteLength(source), failure.property(second)];
        return { command, file, bytes, language, tokens, property, failure, second, version, seconds };
      }
    }
  }
  signal.throwIfAborted();
  return undefined;
}

/** As under cvise, the script finds the candidate in its working folder by the original's name. */
async function underScript(
  reproducers: AsyncIterable<Reproducer> | Reproducer[],
  name: string,
  test: string,
  { workspace, signal }: SubjectOptions,
): Promise<TestCase> {
  if (!isAccessible(test, constants.X_OK)) throw new InputError(`${test} is not an executable file`);
  const run = (text: string, until: AbortSignal) =>
    workspace.run([resolve(test), name], [{ name, text }], { signal: until });
  const property: Property = { holds: async (text, until) => (await run(text, until)).status === 0 };
  for await (const { command, file, text: source } of reproducers) {
    for (const { language, tokens, text } of readings(file, source)) {
      const { status, seconds } = await run(text, signal);
      signal.throwIfAborted();
      if (status === 0) return { command, file, bytes: Buffer.byteLength(source), language, tokens, property, seconds };
    }
  }
  throw new InputError(`${test} does not exit 0 on the unchanged source, which it is given as its one argument`);
}
