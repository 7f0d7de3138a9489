/** A failed MLIR pass: in Triton, or in a tool such as mlir-opt. */
import { evidenceOf } from "../../logs/describe.js";
import { isSourceCode } from "../../logs/quote.js";
import type { Description, LogLine, LogMatch, LogRule } from "../../logs/rule.js";
import { TRACEBACK_LINES } from "../../logs/traceback.js";
import { factsOf } from "../../model/facts.js";
import { signatureOf } from "../../model/finding.js";
import { readCrash } from "../crash/crash.js";
import { shapeOfError } from "../crash/error-line.js";
import { isDiagnostic, operationIn, placesIn, wordsOf } from "../triton/diagnostics.js";
import { launchSite, stageIn } from "../triton/launch-site.js";
import { RECORD_IT } from "./crashes.js";
import { targetIn, vendorIn } from "./toolchain.js";

/** The kernel's whole IR is printed between a diagnostic and the name of the pass. */
const IR_LINES = 3000;
const NOTE_LINES = 12;
const MAX_QUOTED = 3;
const MAX_MESSAGE_LENGTH = 160;
const MAX_ASSERTION_LENGTH = 400;

const namesPass = ({ text }: LogLine) => text.includes("Pipeline failed while executing");
const isException = ({ text }: LogLine) => text.includes("PassManager::run failed");

/** A message without the types and values of this one kernel. */
export function shapeOfDiagnostic(message: string): string {
  return shapeOfError({ kind: "error", text: message.replace(/(?:, but got|tensor<|memref<).*/, "") });
}

export function shortened(message: string): string {
  // An assertion ends in its place, which is what a maintainer looks for.
  const most = message.startsWith("assertion `") ? MAX_ASSERTION_LENGTH : MAX_MESSAGE_LENGTH;
  return message.length > most ? `${message.slice(0, most)}…` : message;
}

/** From the end of the previous failure to this one's exception. `undefined` if the line only repeats a failure. */
function linesOfFailure({ line, before, after }: LogMatch): LogLine[] | undefined {
  const previous = before.findLastIndex((other) => namesPass(other) || isException(other));
  const own = [...before.slice(previous + 1), line];
  if (!namesPass(line)) return previous < 0 || own.some(isDiagnostic) ? own : undefined;
  const next = after.find((other) => namesPass(other) || isException(other));
  return next && isException(next) ? [...own, ...after.slice(0, after.indexOf(next) + 1)] : own;
}

/** One failure may print several errors in a row. Those further back are another's. */
function firstOfLastBurst(lines: LogLine[]): LogLine | undefined {
  const places = lines.flatMap((line, at) => (isDiagnostic(line) ? [at] : []));
  return lines[places.findLast((at, index) => at - (places[index - 1] ?? -Infinity) > NOTE_LINES) ?? -1];
}

function describe(match: LogMatch): Description | undefined {
  const { file, line } = match;
  const lines = isSourceCode(line.text) ? undefined : linesOfFailure(match);
  if (!lines) return undefined;
  const text = lines.map((each) => each.text).join("\n");
  const diagnostic = firstOfLastBurst(lines);
  const notes = diagnostic ? lines.slice(lines.indexOf(diagnostic)).slice(0, NOTE_LINES) : [];
  const message = diagnostic && wordsOf(diagnostic);
  const pass = namesPass(line) ? readCrash([line.text]).pass : undefined;
  const operation = operationIn(notes);
  const site = launchSite(lines.slice(0, -1));
  const name = [...text.matchAll(/tt\.func public @([\w$.]+)/g)].at(-1)?.[1] ?? site.kernel?.name;
  const compiler = /[Tt]riton|PassManager::run failed/.test(text) ? "Triton" : "MLIR";
  const places = placesIn(notes);
  // The pipeline's own place is that of the kernel's definition.
  const stack =
    places.length > 0 ? places : placesIn([line]).map((frame) => ({ ...(name && { function: name }), ...frame }));
  const what = pass ? `${compiler}'s pass \`${pass}\`` : `one of ${compiler}'s passes`;
  return {
    ...site,
    vendor: vendorIn(text),
    summary: `${what} failed${name ? ` on \`${name}\`` : ""}${message ? `: ${shortened(message)}` : ""}`,
    signature: signatureOf("pass-failure", pass, message && shapeOfDiagnostic(message)),
    compiler: { name: compiler, ...(pass && { pass }), ...(operation && { operation }) },
    ...(name && { kernel: { name } }),
    ...(stack.length > 0 && { stack }),
    facts: factsOf({ stage: stageIn(text), target: targetIn(text) }),
    evidence: [...notes.filter(isDiagnostic).slice(0, MAX_QUOTED), line].map((quoted) => evidenceOf(file, quoted)),
    advice: [
      `${compiler} accepted code that this pass cannot handle for this chip. Other ${compiler === "Triton" ? "block sizes, dtypes or `num_stages`" : "shapes or dtypes"} may avoid it, and a newer release may have fixed it.`,
      ...(message ? [] : ["The reason was printed on stderr before these lines."]),
      RECORD_IT,
    ],
  };
}

export const pipelineRule: LogRule = {
  id: "compilers/pass-failure",
  vendor: "none",
  category: "compiler-crash",
  role: "cause",
  // The assertion inside a pass is also a crash by itself, but says less.
  precedence: 2,
  triggers: ["Pipeline failed while executing", "PassManager::run failed"],
  pattern: /./,
  summary: "a pass failed",
  advice: [],
  source: "MLIR, lib/Pass/PassCrashRecovery.cpp; Triton, python/src/ir.cc",
  context: { before: IR_LINES, after: TRACEBACK_LINES },
  describe,
};

/** Old releases of Triton, and MLIR's own tools, name no pass. */
export const legalizationRule: LogRule = {
  id: "compilers/legalization",
  vendor: "none",
  category: "compiler-crash",
  role: "cause",
  precedence: 1,
  triggers: ["failed to legalize "],
  pattern: /error: (?<message>failed to legalize .+)/,
  summary: "an MLIR pass failed: {message}",
  advice: [
    "The compiler has no way to lower this operation with these types for this chip. Write it another way, or try a newer release.",
    RECORD_IT,
  ],
  source: "MLIR, lib/Transforms/Utils/DialectConversion.cpp",
  context: { before: NOTE_LINES },
  describe({ line, before }) {
    if (before.some(isDiagnostic) || /expected-error|CHECK/.test(line.text)) return undefined;
    const [operation, stack] = [operationIn([line]), placesIn([line])];
    const name = /^(?:tt|ttg|triton_gpu)\./.test(operation ?? "") ? "Triton" : "MLIR";
    return { compiler: { name, ...(operation && { operation }) }, ...(stack.length > 0 && { stack }) };
  },
};
