/** Turns the Python hook's records of failed Triton compiles into captures, by running the failed stage again. */

import { readFileSync, statSync } from "node:fs";
import { totalmem } from "node:os";
import { extname, join } from "node:path";
import * as v from "valibot";
import { filesUnder, listFolder, tryReadText } from "../../host/files.js";
import type { Finding } from "../../model/report.js";
import type { Run } from "../../platform/capture.js";
import { baseName } from "../../util/paths.js";
import { vendorOfTarget } from "../log-rules/toolchain.js";
import { OUTPUTS, shellWords, without } from "../reproducer/command.js";
import { type Reproducer, STEM, TRITON_REPLAY } from "../reproducer/reproducer.js";
import { lastPassIn } from "../triton/pass-dumps.js";
import { sourceOfPtxLine } from "../triton/ptx-lines.js";
import { Workspace } from "../workspace.js";
import { type CompileCapture, findingIn } from "./capture.js";
import { isRecordOf } from "./enrich.js";
import { CompileRecord, PATHS } from "./record.js";

const RECORD_NAME = "compile.json";
const MAX_RERUNS = 8;
const RERUN_SECONDS = 300;

/** As probe/python/faultscene_probe/failed_compiles.py writes it. */
const FailedCompile = v.object({
  ...CompileRecord.entries,
  error: v.optional(v.string()),
  replay: v.optional(
    v.object({
      python: v.string(),
      variables: v.record(v.string(), v.string()),
      language: v.string(),
      options: v.record(v.string(), v.unknown()),
      stage: v.string(),
      input: v.string(),
    }),
  ),
});
type FailedCompile = v.InferOutput<typeof FailedCompile> & { folder: string };
type StageInputs = NonNullable<FailedCompile["replay"]>;

/** Oldest first. A process that was killed may have left half a record. */
function failedCompilesIn(parent: string): FailedCompile[] {
  const found = listFolder(parent).flatMap((name) => {
    const folder = join(parent, name);
    const parsed = v.safeParse(v.pipe(v.string(), v.parseJson(), FailedCompile), tryReadText(folder, RECORD_NAME));
    return parsed.success ? [{ ...parsed.output, folder, time: statSync(folder).mtimeMs }] : [];
  });
  return found.sort((a, b) => a.time - b.time).map(({ time: _, ...left }) => left);
}

function stageCommand({ python, stage, language, options }: StageInputs, target: string, file: string): string[] {
  return [
    ...[python, TRITON_REPLAY, "--target", target, "--stage", stage],
    ...(language === "TRITON" ? [] : [`--language=${language}`]),
    ...Object.entries(options).map(([name, value]) => `--option=${name}=${JSON.stringify(value)}`),
    file,
  ];
}

/** Where it was ptxas that failed, a maintainer needs no Triton. */
function reproducerOf({ folder, error = "", target = "" }: FailedCompile, replay: StageInputs): Reproducer {
  const file = STEM + extname(replay.input);
  const ptxas = shellWords(/^Repro command: (.+)/m.exec(error)?.[1] ?? "");
  const command =
    ptxas.length > 0 ? [...without(ptxas, OUTPUTS), file, "-o", `${STEM}.out`] : stageCommand(replay, target, file);
  return { command, file, text: tryReadText(folder, replay.input) ?? "" };
}

function stageFilesIn(folder: string): [string, Buffer][] {
  const files = filesUnder(folder).filter(({ path }) => path !== RECORD_NAME);
  return files.map(({ path }) => [`${PATHS.stages}/${baseName(path)}`, readFileSync(join(folder, path))]);
}

async function rerunStage(left: FailedCompile, replay: StageInputs, run: Run): Promise<CompileCapture | undefined> {
  const { folder, error, replay: _, ...record } = left;
  const workspace = new Workspace(
    { seconds: RERUN_SECONDS, memoryBytes: totalmem() },
    { ...run.env, ...replay.variables },
    run.workFolder,
  );
  const [dumpFolder, passes] = [workspace.newFolder(), join(workspace.folder, "passes.mlir")];
  const reproducer = reproducerOf(left, replay);
  const { target = "" } = record;
  const isAscend = target.startsWith("npu:");
  // TRITON_DEBUG makes Triton-Ascend dump its stages and its back end's whole output. Elsewhere it dumps nothing.
  const dumping = isAscend ? { ...replay, options: { ...replay.options, debug: true } } : replay;
  const env = {
    MLIR_ENABLE_DUMP: "1",
    MLIR_DUMP_PATH: passes,
    TRITON_DUMP_DIR: dumpFolder,
    TRITON_CACHE_DIR: workspace.newFolder(),
    ...(isAscend && { TRITON_DEBUG: "1" }),
  };
  const { file, text } = reproducer;
  const { status, lines } = await workspace.run(stageCommand(dumping, target, file), [{ name: file, text }], { env });
  const again = status ? lines.join("\n") : "";
  const output = [again, error ?? ""].find((text) => findingIn(text));
  const finding = output && findingIn(output);
  if (!finding) return undefined;
  // Releases before 3.3 dump on stderr.
  const last = lastPassIn(tryReadText(passes) ?? again);
  const isPassFailure = last && (last.failed || /PassManager::run failed/.test(output));
  const dumps = new Map<string, Buffer | string>([...stageFilesIn(folder), ...stageFilesIn(dumpFolder)]);
  if (isPassFailure) dumps.set(`compiler/before-${last.pass}.mlir`, last.before);
  workspace.remove();
  const recurs = output === again;
  const place = sourceOfPtxLine(reproducer.text, Number(/\.ptx, line (\d+); /.exec(output)?.[1]));
  return {
    finding: { ...finding, vendor: vendorOfTarget(target) ?? finding.vendor },
    record: { ...record, place, stage: replay.stage, ...(isPassFailure && { pass: last.pass }) },
    output,
    dumps,
    ...(recurs && { reproducer }),
    notes: recurs
      ? []
      : ["The scene has no reproducer: the stage did not fail in this way when it was run alone on the saved IR."],
  };
}

export async function captureCompiles(
  run: Run,
  parent: string,
  { failed, logFindings }: { failed: boolean; logFindings: Finding[] },
): Promise<CompileCapture[]> {
  const all = failedCompilesIn(parent);
  const crashed = logFindings.some(({ category }) => category === "compiler-crash");
  // A record with no error is of a process that crashed or was killed in that stage. Autotuners survive errors.
  const stages = all.filter(({ replay, error }) => replay && (crashed || (failed && error !== undefined)));
  const distinct = new Map(
    stages.map((left) => [`${left.kernel} ${left.replay?.stage} ${left.error?.slice(0, 60)}`, left]),
  );
  const captures = new Map<string, CompileCapture>();
  for (const left of [...distinct.values()].slice(-MAX_RERUNS)) {
    const capture = left.replay && (await rerunStage(left, left.replay, run));
    // What the program caught and lived through is not why it failed.
    const wasShown =
      capture?.finding.category === "compiler-crash" ||
      logFindings.some(({ category }) => category === "compile-error");
    if (capture && wasShown && !captures.has(capture.finding.signature))
      captures.set(capture.finding.signature, capture);
  }
  for (const finding of failed ? logFindings : []) {
    const left = all.findLast((record) => isRecordOf(finding, record));
    if (left) captures.set(finding.signature, { finding, record: v.parse(CompileRecord, left), notes: [] });
  }
  return [...captures.values()];
}
