/** Triton-Ascend's `MLIRCompilationError`, and what bishengir-compile prints inside it. */

import { evidenceOf } from "../../logs/describe.js";
import { groupsIn, isSourceCode } from "../../logs/quote.js";
import type { Description, LogLine, LogMatch, LogRule } from "../../logs/rule.js";
import { TRACEBACK_LINES } from "../../logs/traceback.js";
import { decided } from "../../model/cause.js";
import { factsOf } from "../../model/facts.js";
import { signatureOf } from "../../model/finding.js";
import { formatBytes } from "../../util/units.js";
import { isDiagnostic, operationIn, placesIn, wordsOf } from "../triton/diagnostics.js";
import { launchSite } from "../triton/launch-site.js";
import { overflowAdvice, settingsIn } from "../triton/tiling.js";
import { RECORD_IT } from "./crashes.js";
import { shapeOfDiagnostic, shortened } from "./pipelines.js";
import { targetIn } from "./toolchain.js";

const HEADER = /\[(?<stage>\w+)\] encounters error:/;
const WRAPPER = /Failed to run (?:BiSheng|buildFinalHIVM)/;
const OVERFLOW = /(?<space>\w+) overflow, requires (?<required>\d{1,15}) bits while (?<available>\d{1,15}) bits ava/;
const UNKNOWN_TARGET = /for the --target option: Cannot find option named '(?<target>[^']+)'/;
const FAILED_PASS = /Failed to run |PassManager::run failed|PLEASE submit a bug report|failed to legalize/;
const BUFFERS: Record<string, string> = {
  ub: "unified buffer (UB)",
  cbuf: "L1 buffer",
  cc: "L0C buffer",
  ca: "L0A buffer",
  cb: "L0B buffer",
};
const BODY_LINES = 60;

/** The lines of the error that holds the match, and those before it. */
function blockAround({ line, before, after }: LogMatch): { body: LogLine[]; earlier: LogLine[] } {
  const upTo = [...before, line];
  const edge = upTo.findLastIndex(({ text }) => /\[Triton\]\[(?:BEG|END)\]|^\s*File "/.test(text));
  const start = Math.max(edge + 1, upTo.length - BODY_LINES);
  const end = after.findIndex(({ text }) => /\[Triton\]\[(?:BEG|END)\]|Traceback \(most/.test(text));
  return { body: [...upTo.slice(start), ...after.slice(0, end < 0 ? undefined : end)], earlier: upTo.slice(0, start) };
}

function overflow(body: LogLine[], earlier: LogLine[]): Description | undefined {
  const { space = "", ...bits } = groupsIn(body, OVERFLOW);
  if (!space) return undefined;
  const [required, available] = [Number(bits.required), Number(bits.available)];
  const settings = settingsIn(earlier.map(({ text }) => text).join("\n"));
  const singleBuffered = body.some(({ text }) => text.includes("compilation still failed"));
  return {
    summary: `the kernel needs ${formatBytes(required / 8)} of the ${BUFFERS[space] ?? `${space} buffer`}, which has ${formatBytes(available / 8)}`,
    causes: [decided({ kind: "on-chip-memory", space, needed: required, available, singleBuffered })],
    signature: `overflow ${space}`,
    advice: overflowAdvice({ required, available, settings }, singleBuffered),
  };
}

function unknownTarget(body: LogLine[]): Description | undefined {
  const { target } = groupsIn(body, UNKNOWN_TARGET);
  if (!target) return undefined;
  return {
    summary: `bishengir-compile does not know the chip ${target}`,
    signature: `target ${target}`,
    advice: [
      target.includes("310")
        ? "Triton-Ascend does not support the 310 series. Uninstall it, so that frameworks use their other kernels."
        : "Install a CANN release that supports this chip, and the triton-ascend that goes with it.",
    ],
  };
}

function otherFailure(body: LogLine[], reason: LogLine | undefined, stage: string | undefined): Description {
  const message = reason && (isDiagnostic(reason) ? wordsOf(reason) : reason.text.trim());
  const crashed = body.some(
    (line) => FAILED_PASS.test(line.text) || (isDiagnostic(line) && !line.text.includes("error: ")),
  );
  return {
    ...(crashed && { category: "compiler-crash" }),
    summary: `Triton-Ascend ${stage ? `failed in ${stage}` : "could not compile the kernel"}${message ? `: ${shortened(message)}` : ""}`,
    signature: shapeOfDiagnostic(message ?? ""),
    advice: crashed
      ? [
          "The back end cannot lower this code. Write the operation another way, or try a newer CANN and triton-ascend.",
          RECORD_IT,
        ]
      : [],
  };
}

function describe(match: LogMatch): Description | undefined {
  if (isSourceCode(match.line.text)) return undefined;
  const { body, earlier } = blockAround(match);
  const { stage } = groupsIn(body, HEADER);
  const header = body.find(({ text }) => HEADER.test(text));
  // The passes that run inside Python print their diagnostics before the traceback.
  const isInProcess = body.some(({ text }) => text.includes("PassManager::run failed"));
  const searched = isInProcess ? [...earlier, ...body] : body;
  const reason =
    body.find(({ text }) => OVERFLOW.test(text) || UNKNOWN_TARGET.test(text)) ??
    searched.find(isDiagnostic) ??
    (header &&
      body
        .slice(body.indexOf(header) + 1)
        .find(({ text }) => text.trim() && !WRAPPER.test(text) && !/^\[INFO/.test(text)));
  const notes = reason ? searched.slice(searched.indexOf(reason)) : [];
  const [stack, operation] = [placesIn(notes), operationIn(notes)];
  const site = launchSite(earlier.filter(({ text }) => !/MLIRCompilationError|\[Triton\]\[BEG\]/.test(text)));
  const failure = overflow(body, earlier) ?? unknownTarget(body) ?? otherFailure(body, reason, stage);
  const { cache } = groupsIn(body, /kernel cache is in (?<cache>\S+)/);
  return {
    ...site,
    ...failure,
    signature: signatureOf("triton-ascend", failure.signature, failure.causes && site.kernel?.name),
    compiler: { name: "Triton-Ascend", ...(stage && { pass: stage }), ...(operation && { operation }) },
    ...(stack.length > 0 && { stack }),
    facts: [
      ...factsOf({ target: targetIn([...earlier, ...body].map(({ text }) => text).join("\n")) }),
      ...factsOf({ "cache folder": cache }, "symbols"),
    ],
    evidence: [evidenceOf(match.file, reason ?? match.line)],
  };
}

export const ascendRule: LogRule = {
  id: "compilers/triton-ascend",
  vendor: "ascend",
  category: "compile-error",
  role: "cause",
  precedence: 3,
  triggers: [
    "] encounters error:",
    "Failed to run BiSheng",
    "Failed to run buildFinalHIVM",
    "overflow, requires",
    "for the --target option",
  ],
  pattern: new RegExp([HEADER, WRAPPER, OVERFLOW, UNKNOWN_TARGET].map(({ source }) => source).join("|")),
  summary: "Triton-Ascend could not compile the kernel",
  advice: [],
  source: "triton-ascend, python/triton/compiler/errors.py and docs/en/programming_guide.md",
  context: { before: TRACEBACK_LINES + BODY_LINES, after: BODY_LINES },
  describe,
};
