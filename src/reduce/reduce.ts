/** Shrinks a compiler failure to a few lines, and scrubs them. */
import { availableParallelism, tmpdir } from "node:os";
import { describeFailure } from "../compilers/crash/crash.js";
import { toolchainIn } from "../compilers/log-rules/toolchain.js";
import { DEFAULT_MEMORY_BYTES } from "../compilers/process.js";
import { quickestParent, WITH_SYMBOLS, Workspace } from "../compilers/workspace.js";
import type { Reduction } from "../model/compiler.js";
import { checkPath, InputError } from "../util/errors.js";
import { plural } from "../util/units.js";
import type { ReduceInput } from "./input.js";
import { fewerOptions, keptOptions, publicName } from "./options.js";
import { checkFolder, shareableOutput, writeResult } from "./output.js";
import { keptText, scrub } from "./scrub.js";
import { Oracle } from "./search/oracle.js";
import { Search } from "./search/search.js";
import { findTestCase, Irreproducible, type TestCase } from "./test-case.js";
import type { Token } from "./tokens.js";

export interface ReduceOptions {
  out: string;
  jobs?: number;
  /** A script that exits 0 for the sources to keep, in place of "it fails in the same way". */
  test?: string;
  /** Run the command of a scene that was recorded elsewhere. */
  trust?: boolean;
  /** For each compiler run. By default ten times what the first one took. */
  timeoutSeconds?: number;
  memoryBytes?: number;
  /** Stops shrinking. The best result so far is then scrubbed for a few seconds, and written. */
  signal?: AbortSignal;
  onProgress?: (text: string) => void;
}

const FIRST_RUN_SECONDS = 1800;
const MIN_RUN_SECONDS = 5;
const SCRUB_AFTER_STOP_MS = 10_000;

export async function reduce(input: ReduceInput, options: ReduceOptions): Promise<Reduction> {
  checkPath(options?.out, "the option `out`");
  const { signal = new AbortController().signal, timeoutSeconds, memoryBytes = DEFAULT_MEMORY_BYTES } = options;
  const started = performance.now();
  // A test script may run what it builds, which /dev/shm often forbids.
  const parent = options.test === undefined ? quickestParent() : tmpdir();
  const workspace = new Workspace({ seconds: timeoutSeconds ?? FIRST_RUN_SECONDS, memoryBytes }, process.env, parent);
  try {
    checkFolder(options.out);
    const attempt = async () => {
      options.onProgress?.("running the compiler");
      workspace.limits.seconds = timeoutSeconds ?? FIRST_RUN_SECONDS;
      const testCase = await findTestCase(input, { ...options, workspace, signal }).catch((error) => {
        throw signal.aborted
          ? new InputError("interrupted before the failure was confirmed; nothing was written")
          : error;
      });
      workspace.limits.seconds = timeoutSeconds ?? Math.max(testCase.seconds * 10, MIN_RUN_SECONDS);
      return reduceTestCase(testCase, workspace, { ...options, signal });
    };
    // A crash that depends on the layout of memory may differ in a forked compiler.
    const result = await attempt().catch((error) => {
      if (!(error instanceof Irreproducible)) throw error;
      workspace.forks = false;
      return attempt();
    });
    return { ...result, compilerRuns: workspace.runs, seconds: Math.round((performance.now() - started) / 100) / 10 };
  } finally {
    workspace.remove();
  }
}

/** Aborts a while after `signal` does. */
function graceAfter(signal: AbortSignal): AbortSignal {
  const grace = new AbortController();
  const start = () => setTimeout(() => grace.abort(), SCRUB_AFTER_STOP_MS).unref();
  if (signal.aborted) start();
  else signal.addEventListener("abort", start, { once: true });
  return grace.signal;
}

async function until(signal: AbortSignal, search: Search, work: () => Promise<void>): Promise<void> {
  search.oracle.signal = signal;
  try {
    await work();
  } catch (error) {
    if (!signal.aborted) throw error;
  }
}

async function reduceTestCase(
  testCase: TestCase,
  workspace: Workspace,
  { out, signal, onProgress, jobs = availableParallelism() }: ReduceOptions & { signal: AbortSignal },
): Promise<Omit<Reduction, "compilerRuns" | "seconds">> {
  const { file, failure, second, version } = testCase;
  const grace = graceAfter(signal);
  const report = (step: string, left: number) =>
    onProgress?.(`${left} of ${testCase.tokens.length} tokens left after ${plural(workspace.runs, "run")}: ${step}`);
  const shrink = async (tokens: Token[]) => {
    const each = new Search(testCase.language, new Oracle(testCase.property, jobs, signal), tokens, report);
    await until(signal, each, () => each.shrink());
    return each;
  };
  let search = await shrink(testCase.tokens);
  if (second?.isInTheWay) {
    second.standAside();
    search = await shrink(search.tokens);
  }
  await until(grace, search, () => scrub(search));
  const { text, tokens } = search;
  const shortest = failure
    ? await fewerOptions(testCase.command, { file, text }, failure, { jobs, signal: grace })
    : testCase.command;
  const [program = "", ...args] = shortest;
  const { name, works } = publicName(program);
  const command = shortest.length > 0 ? [name, ...args] : [];
  const sample = [{ name: file, text }];
  const recurs = !failure || (await failure.isIn(await workspace.run(shortest, sample)));
  if (!recurs && workspace.forks && !signal.aborted)
    throw new Irreproducible("the result fails only in a forked compiler");
  const last = failure && (await workspace.run(shortest, sample, { env: WITH_SYMBOLS }));
  const { checkedBy, doubt } = (await second?.verdictOn(text)) ?? { doubt: failure?.doubt };
  const kept = [...keptText(tokens), ...keptOptions(command)];
  const record = {
    version,
    toolchain: toolchainIn([program, ...(last?.lines ?? [])].join("\n")),
    scrubbed: failure !== undefined && recurs && !failure.isFlaky && !grace.aborted,
    kept,
    checkedBy,
    doubt,
  };
  const notes = [
    doubt,
    grace.aborted && "Scrubbing was cut short, so more of the original is left than the failure needs.",
    failure?.isFlaky &&
      "The compiler stops in different places from run to run on one source, so nearby crashes were taken for one.",
    !works && `The script names the compiler without its folder. To run it here, set COMPILER=${program}`,
    !recurs && "The last run of the result did not fail in the same way, so the failure may not happen every time.",
  ];
  return {
    finished: !signal.aborted,
    ...(last && recurs && { failure: describeFailure(last.lines, last.status) }),
    ...(version && { version }),
    ...(checkedBy && { checkedBy }),
    files: writeResult(out, { file, text, command, output: last && shareableOutput(last, command), record }),
    command,
    before: { bytes: testCase.bytes, tokens: testCase.tokens.length },
    after: { bytes: Buffer.byteLength(text), tokens: tokens.length },
    kept,
    notes: notes.filter((note) => typeof note === "string"),
  };
}
