/** The reduced source of a compiler's crash: found or made, and cut down to what a level allows. */
import { existsSync } from "node:fs";
import { join } from "node:path";
import * as v from "valibot";
import { PATHS } from "../compilers/capture/record.js";
import { RECORD_IT } from "../compilers/log-rules/crashes.js";
import { optionsOf, sourcesOf } from "../compilers/reproducer/command.js";
import { helpersOf, readScript, readSource, STEM } from "../compilers/reproducer/reproducer.js";
import { listFolder, tryReadText } from "../host/files.js";
import { makeTemporary, removeTemporary } from "../host/temporary.js";
import { allows, type SharedReduction } from "../model/bundle.js";
import type { ShareLevel } from "../model/common.js";
import { type KeptText, REDUCED_PATHS, ReductionRecord } from "../model/compiler.js";
import { factsOf } from "../model/facts.js";
import type { Finding, Report } from "../model/report.js";
import { keptOptions } from "../reduce/options.js";
import { digestOf } from "../reduce/output.js";
import { isRound } from "../reduce/scrub.js";
import type { Scene } from "../scene/open.js";
import { isOwnScene } from "../scene/trust.js";
import { InputError } from "../util/errors.js";
import type { Scrubber } from "./scrubber.js";

/** Then the best result so far is scrubbed and taken. */
const MAX_REDUCE_MS = 300_000;
/** More than this shows how the user's code works, whatever its names are. */
const MAX_ANONYMOUS_BYTES = 4096;
/** Builtins, intrinsics, the operations of public dialects, and plain words that the compiler turned out to know. */
const PUBLIC_NAME =
  /^[a-z]+$|^[@!#]?(?:__\w+|initializer_list|(?:llvm|builtin|func|arith|affine|memref|scf|cf|tensor|vector|linalg|math|gpu|nvvm|rocdl|amdgpu|tt|ttg|ttng|hivm|hfusion)\.[\w.]+)$/;
/** A register, a triple or an attribute, and no sentence or assembly. */
const ONE_TERM = /^"[\w.:+,=-]{0,60}"$/;

export interface ReducedFolder {
  source: { name: string; text: string };
  script: string;
  output: string;
  command: string[];
  record?: ReductionRecord;
  /** A file has been edited since, or an older release wrote them. */
  isUnvouched: boolean;
}

/** `undefined` unless `reduce` wrote this folder for a compiler's failure. */
export function readReduced(folder: string): ReducedFolder | undefined {
  const [script, output, json] = [REDUCED_PATHS.script, REDUCED_PATHS.output, REDUCED_PATHS.record].map((name) =>
    tryReadText(folder, name),
  );
  if (script === undefined || output === undefined) return undefined;
  const { command } = readScript(join(folder, REDUCED_PATHS.script));
  const name = sourcesOf(command).find((each) => each.startsWith(`${STEM}.`) && listFolder(folder).includes(each));
  if (!name) return undefined;
  const text = readSource(join(folder, name));
  const parsed = v.safeParse(v.pipe(v.string(), v.parseJson(), ReductionRecord), json);
  const record = parsed.success ? parsed.output : undefined;
  return {
    source: { name, text },
    script,
    output,
    command,
    record,
    isUnvouched: record?.sha256 !== digestOf(text, script, output),
  };
}

/** Reduces a scene's reproducer. A string says why that could not be done. */
export async function reduceScene(
  scene: Scene,
  signal: AbortSignal,
  onProgress?: (text: string) => void,
): Promise<ReducedFolder | string | undefined> {
  if (!isOwnScene(scene))
    return "The scene was recorded elsewhere, so its compiler was not run. For an issue with its source inline, `reduce --trust` it and bundle the result.";
  const out = makeTemporary("reduced");
  const limit = new AbortController();
  const timer = setTimeout(() => limit.abort(), MAX_REDUCE_MS);
  try {
    const { reduce } = await import("../reduce/reduce.js");
    await reduce({ path: scene.folder }, { out, onProgress, signal: AbortSignal.any([signal, limit.signal]) });
    return readReduced(out);
  } catch (error) {
    if (error instanceof InputError) return `The reproducer could not be reduced: ${error.message}.`;
    throw error;
  } finally {
    clearTimeout(timer);
    removeTemporary(out);
  }
}

export function isReducible({ folder }: Scene, finding: Finding | undefined): boolean {
  return finding?.category === "compiler-crash" && existsSync(join(folder, PATHS.script));
}

/** The report of a reduced folder's output, with what only `reduce` knew. */
export function withRecord(report: Report, { record }: ReducedFolder): Report {
  const findings = report.findings.map(({ compiler, facts = [], ...finding }) => ({
    ...finding,
    ...(compiler && { compiler: { ...compiler, version: record?.version ?? compiler.version } }),
    facts: [...factsOf({ toolchain: record?.toolchain }), ...facts.filter(({ label }) => label !== "toolchain")],
    advice: finding.advice.filter((text) => text !== RECORD_IT),
  }));
  return { ...report, findings };
}

function levelOfKept({ kind, text }: KeptText): ShareLevel {
  if (kind === "name") return PUBLIC_NAME.test(text) ? "minimal" : "symbols";
  if (kind === "string") return ONE_TERM.test(text) ? "symbols" : "code";
  // "64", and the sizes of "64x16xf32".
  const numbers = text
    .replace(/x[a-z]\w*$/, "")
    .split("x")
    .filter(Boolean);
  return kind === "number" && numbers.every(isRound) ? "minimal" : "code";
}

/** The lowest level that holds the source. It is the user's code only as far as the original shows through. */
export function levelOf({ source, record, isUnvouched }: ReducedFolder): ShareLevel {
  if (isUnvouched || !record?.scrubbed || source.text.length > MAX_ANONYMOUS_BYTES) return "code";
  return record.kept.map(levelOfKept).reduce((most, level) => (allows(most, level) ? most : level), "minimal");
}

export function shareReduced(reduced: ReducedFolder, level: ShareLevel, scrubber: Scrubber): SharedReduction {
  const { source, script, output, command, record, isUnvouched } = reduced;
  const isWhole = allows(level, levelOf(reduced));
  const paths = new Set(isWhole ? [] : keptOptions(command).map(({ text }) => text));
  const words = optionsOf(command.slice(1)).flatMap((option) => (paths.has(option.join(" ")) ? "<withheld>" : option));
  const files = [source, { name: REDUCED_PATHS.script, text: script }, { name: REDUCED_PATHS.output, text: output }];
  return {
    ...((isWhole || !isUnvouched) && { command: [command[0] ?? "", ...words].map((word) => scrubber.mask(word)) }),
    files: isWhole
      ? [...files, ...helpersOf(command)].map(({ name, text }) => ({ name, text: scrubber.mask(text) }))
      : [],
    ...(isWhole && !isUnvouched && { checkedBy: record?.checkedBy, doubt: record?.doubt }),
  };
}
