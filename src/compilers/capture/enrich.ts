/** The finding of a scene: what the compiler printed, with what only `run` could know. */

import * as v from "valibot";
import { readText } from "../../formats/text/lines.js";
import { mergeFacts } from "../../logs/merge.js";
import { factsOf, factWithId } from "../../model/facts.js";
import type { Finding } from "../../model/report.js";
import type { Explanation, ReaderInputs } from "../../platform/reader.js";
import type { Scene } from "../../scene/open.js";
import { RECORD_IT, reducingAdvice } from "../log-rules/crashes.js";
import { describeShortage, OUT_OF_RESOURCES } from "../log-rules/limits.js";
import { vendorOfTarget } from "../log-rules/toolchain.js";
import { overflowAdvice } from "../triton/tiling.js";
import { findingIn } from "./capture.js";
import { CompileRecord, PATHS } from "./record.js";

/** Whether a record of an exception that the hook saw being made is the one that a log shows. */
export function isRecordOf({ evidence, compiler }: Finding, { shortage, place, lineFromDef }: CompileRecord): boolean {
  const [{ text = "" } = {}] = evidence;
  if (shortage) return Number(OUT_OF_RESOURCES.exec(text)?.groups?.required) === shortage.required;
  const isSameFunction = compiler?.function === undefined || compiler.function === place?.function;
  return place !== undefined && isSameFunction && text.includes(`: at ${lineFromDef}:`);
}

function withWhatWouldFit(finding: Finding, { shortage, settings = {}, kernel }: CompileRecord): Finding {
  if (shortage)
    return { ...finding, ...describeShortage(shortage.resource, { ...shortage, settings }, `\`${kernel}\``) };
  const [cause] = finding.causes ?? [];
  if (cause?.kind !== "on-chip-memory") return finding;
  const overflow = { required: cause.needed, available: cause.available, settings: { ...settings, num_stages: 0 } };
  return { ...finding, advice: overflowAdvice(overflow, cause.singleBuffered) };
}

function enriched(found: Finding, record: CompileRecord, scene: Scene): Finding {
  const { version, sources, kernel, stack, settings = {}, stage, pass, place, target = "", lineFromDef } = record;
  const finding = withWhatWouldFit(found, record);
  const paths = scene.files.map(({ path }) => path);
  const left = found.facts?.find(({ id }) => id === "reproducer")?.value.split(" ") ?? [];
  const before = paths.find((path) => path.startsWith("compiler/before-"));
  const name =
    !finding.compiler || finding.compiler.name === "LLVM" ? (kernel ? "Triton" : "LLVM") : finding.compiler.name;
  const isOwnVersion = kernel ? name.startsWith("Triton") : true;
  const known = [
    ...factsOf({
      stage,
      target: target.split(":")[1]?.replace(/^\d+$/, "sm_$&"),
      Triton: isOwnVersion ? undefined : version,
    }),
    ...factsOf(
      {
        with: Object.entries(settings)
          .map(([key, value]) => `${key}=${value}`)
          .join(", "),
      },
      "code",
    ),
    ...factsOf({ building: sources?.join(" ") || undefined, "IR before the pass": before }, "symbols"),
    ...factWithId(
      "reproducer",
      paths.find((path) => path === PATHS.script),
    ),
  ];
  return {
    ...finding,
    vendor: vendorOfTarget(target) ?? finding.vendor,
    basis: record.shortage ? "log" : "dump",
    ...(!record.shortage && {
      compiler: { ...(pass && { pass }), ...finding.compiler, name, ...(version && isOwnVersion && { version }) },
    }),
    ...(kernel && lineFromDef === undefined && { kernel: { name: kernel } }),
    ...(place && { stack: [place] }),
    ...(stack && { process: { ...finding.process, stack } }),
    // The second run's own reproducer went with its folder, and `place` has the line.
    facts: mergeFacts(
      known,
      finding.facts?.filter(({ id }) => id !== "reproducer" && !(place && id === "source-line")) ?? [],
    ),
    advice: finding.advice.filter((text) => text !== RECORD_IT && text !== reducingAdvice(left)),
  };
}

export function explainCompile(scene: Scene, { logFindings }: ReaderInputs): Explanation {
  const sourceAt = (path: string) => scene.files.find((file) => file.path === path)?.source;
  const [recorded, output] = [sourceAt(PATHS.record), sourceAt(PATHS.output)];
  const parsed = v.safeParse(v.pipe(v.string(), v.parseJson(), CompileRecord), recorded && readText(recorded));
  if (!parsed.success) return { findings: [], notes: [`${PATHS.record} is damaged, so only the log was read.`] };
  const record = parsed.output;
  const found = output ? findingIn(output) : logFindings.find((finding) => isRecordOf(finding, record));
  if (!found) return { findings: [], notes: [] };
  return {
    findings: [enriched(found, record, scene)],
    notes: [],
    // The run's log holds every failure of the build, and each has a scene of its own.
    ignores: (seen) => seen.compiler !== undefined || seen.signature === found.signature,
  };
}
