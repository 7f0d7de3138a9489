/** Turns a command from a build into reproducers that need nothing but the compiler. */
import { extname, join, resolve } from "node:path";
import { baseName } from "../../util/paths.js";
import { type Crash, mayBeSame, readCrash } from "../crash/crash.js";
import type { CompilerExit, SpawnSettings } from "../process.js";
import type { Workspace } from "../workspace.js";
import { C_FAMILY, INCIDENTAL, OUTPUTS, optionsOf, PREPROCESSOR, shellWords, sourcesOf, without } from "./command.js";
import { fromBitcode, fromLink } from "./link.js";
import { nvccStage } from "./nvcc.js";
import { type Invocation, type Reproducer, readSource, STEM, TRITON_REPLAY } from "./reproducer.js";

const OUTPUT = ["-o", `${STEM}.out`];

type Runner = (command: string[]) => Promise<CompilerExit>;

const ACTION = /^-(?:[cSE]|emit-(?:obj|llvm|llvm-bc)|fsyntax-only)$/;
const OFFLOAD = /^--(?:offload-arch|cuda-gpu-arch|amdgpu-target|(?:cuda|offload)-(?:device|host)-only)/;

/** Runs the command where it failed, but with its output sent to the workspace. */
export function rerun(
  { command, cwd }: Invocation,
  workspace: Workspace,
  settings: Partial<SpawnSettings>,
): Promise<CompilerExit> {
  const sources = sourcesOf(command);
  // With several sources and -c, each has an output of its own, which the first run has written already.
  const canRedirect =
    !command.includes(TRITON_REPLAY) && (sources.length === 1 || !command.some((word) => ACTION.test(word)));
  const redirected = [...without(command, OUTPUTS), ...sources, "-o", join(workspace.folder, "out")];
  return workspace.runIn(cwd, canRedirect ? redirected : command, settings);
}

/** Whether a reproducer's run failed as the original did, and with no error that the original lacked. */
export function showsCrash({ status, lines }: CompilerExit, original: Crash): boolean {
  const crash = readCrash(lines);
  return !!status && mayBeSame(original, crash) && (!crash.error || original.error !== undefined);
}

/**
 * The likeliest and handiest first. Which of them still crashes is for the caller to find out: a CUDA build compiles
 * each source several times, and preprocessing can lose a crash.
 */
export async function* isolate(
  invocation: Invocation,
  workspace: Workspace,
  signal?: AbortSignal,
): AsyncGenerator<Reproducer> {
  const { command, cwd } = invocation;
  const run: Runner = (words) => workspace.runIn(cwd, words, { signal });
  const stage =
    baseName(command[0] ?? "") === "nvcc" ? await nvccStage(command, run, workspace.newFolder()) : undefined;
  if (stage) yield stage;
  for (const source of sourcesOf(command)) {
    const file = STEM + extname(source);
    if (C_FAMILY.test(extname(source))) yield* preprocessed(invocation, source, run, join(workspace.newFolder(), file));
    const rest = without(command, OUTPUTS, INCIDENTAL).map((word) =>
      word.replace(/(?<=^-I)[^/].*/, (to) => resolve(cwd, to)),
    );
    const writes = command.some((word) => /^-o/.test(word) && OUTPUTS.test(word));
    yield { command: [...rest, file, ...(writes ? OUTPUT : [])], file, text: readSource(resolve(cwd, source)) };
  }
  yield* fromBitcode(invocation, workspace);
  if (!command.some((word) => ACTION.test(word)))
    yield* fromLink(invocation, workspace, (settings) => rerun(invocation, workspace, { ...settings, signal }));
}

/** The front-end commands that a driver would run. */
export async function frontEndsOf(command: string[], run: Runner): Promise<string[][]> {
  if (command[1] === "-cc1") return [command];
  const { lines } = await run([...command, "-###"]);
  return lines.map(shellWords).filter(([program = "", first]) => first === "-cc1" || /\/cc1(?:plus)?$/.test(program));
}

async function* preprocessed(
  invocation: Invocation,
  source: string,
  run: Runner,
  to: string,
): AsyncGenerator<Reproducer> {
  const { command, driverArguments } = invocation;
  const [program = ""] = command;
  if (/^(?:cicc|cudafe\+\+)$/.test(baseName(program))) return;
  const file = baseName(to);
  const driver = driverArguments ? [program, ...driverArguments] : command;
  const alone = (words: string[]) => [...without(words, OUTPUTS, PREPROCESSOR, INCIDENTAL), file, ...OUTPUT];
  const jobs = await frontEndsOf([...without(command, OUTPUTS), source], run);
  for (const job of jobs.filter((words) => sourcesOf(words).length > 0)) {
    const isClang = job[1] === "-cc1";
    const { status } = await run([...without(isClang ? job : command, OUTPUTS, ACTION), "-E", source, "-o", to]);
    if (status !== 0) continue;
    const text = readSource(to);
    // Only under its driver does clang print a stack for a back-end error.
    if (driver[1] !== "-cc1") yield { command: alone(narrowed(driver, job)), file, text };
    if (isClang) yield { command: alone(job), file, text };
  }
}

/** A driver command that runs this one job of a CUDA or HIP build, and links nothing. */
function narrowed(driver: string[], job: string[]): string[] {
  const value = (flag: string) => optionsOf(job).find(([name]) => name === flag)?.[1];
  const hasAction = driver.some((word) => ACTION.test(word));
  if (!/^(?:cuda|hip)/.test(value("-x") ?? "")) return hasAction ? driver : [...driver, "-c"];
  const side = job.includes("-fcuda-is-device")
    ? ["--cuda-device-only", `--cuda-gpu-arch=${value("-target-cpu")}`]
    : ["--cuda-host-only"];
  const action = job.includes("-emit-obj") ? "-c" : "-S";
  return [
    ...without(driver, OFFLOAD, ACTION, /^-x|^-no(?:cuda|gpu)inc/),
    "-x",
    value("-x") ?? "",
    ...side,
    "-nocudainc",
    action,
  ];
}
