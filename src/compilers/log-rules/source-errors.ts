/** A mistake in the source of a kernel. Errors in host code are not reported. */

import { quote } from "../../logs/quote.js";
import type { Description, LogMatch, LogRule } from "../../logs/rule.js";
import { TRACEBACK_LINES } from "../../logs/traceback.js";
import { factsOf, factWithId } from "../../model/facts.js";
import { signatureOf } from "../../model/finding.js";
import { ordinaryError, shapeOfError } from "../crash/error-line.js";
import { launchSite } from "../triton/launch-site.js";
import { holdsCrash } from "./crash-lines.js";
import { vendorIn } from "./toolchain.js";

const IN_CUDA_SOURCE = /\.cuh?\(\d+\): (?:catastrophic )?error/;
const TALLY =
  /\d+ (?:catastrophic )?errors? (?:detected in the compilation of "(?<source>[^"]+)"|generated when compiling for (?<target>gfx\w+|sm_\w+))/;

/** Triton prints the kernel from its `def`, a caret under the place, and the reason. Each caller's error follows. */
function frontEndError(match: LogMatch): Description | undefined {
  const { before, after } = match;
  const isCaller = before.some(({ text }) => /CompilationError: at \d+:\d+:/.test(text));
  const source = [match.groups.rest ?? "", ...after.map(({ text }) => text)];
  const caret = source.findIndex((text) => /^\s*\^\s*$/.test(text));
  const said = caret < 0 ? undefined : after[caret];
  const hasReason = said?.text.trim() && !/^The above exception|^During handling|^Traceback/.test(said.text);
  if (isCaller && !hasReason) return undefined;
  const reason = hasReason ? said?.text.trim() : undefined;
  const name = /^\s*def (\w+)\(/m.exec(source.slice(0, Math.max(caret, 2)).join("\n"))?.[1];
  const site = launchSite(before);
  const what = name ?? site.kernel?.name;
  return {
    ...site,
    summary: `Triton cannot compile ${what ? `\`${what}\`` : "a kernel"}${reason ? `: ${reason}` : ""}`,
    signature: signatureOf("triton-front-end", what, shapeOfError({ kind: "error", text: reason ?? "" })),
    compiler: { name: "Triton", ...(name && { function: name }) },
    facts: factWithId("source-line", source[caret - 1]?.trim(), "code", `line ${match.groups.line} from its def`),
    evidence: quote(match, hasReason ? said : undefined),
  };
}

/** One finding for a file's errors: at the first that is in CUDA source, or else at the line that counts them. */
function deviceCodeErrors(match: LogMatch): Description | undefined {
  const { before, line, groups } = match;
  const own = before.slice(before.findLastIndex(({ text }) => TALLY.test(text)) + 1);
  if (holdsCrash(own) || own.some(({ text }) => IN_CUDA_SOURCE.test(text))) return undefined;
  const first = IN_CUDA_SOURCE.test(line.text) ? line : own.find(({ text }) => ordinaryError(text)?.file);
  const error = first && ordinaryError(first.text);
  const name = groups.target ? "clang" : "nvcc";
  return {
    ...(groups.target && { vendor: vendorIn(groups.target) }),
    summary: `${name} refused ${groups.source ?? "the device code"}${error ? `: ${error.text}` : ""}`,
    compiler: { name },
    ...(error?.file && { stack: [{ file: error.file, line: error.line }] }),
    facts: factsOf({ target: groups.target }),
    evidence: quote(match, first === line ? undefined : first),
  };
}

export const sourceErrorRules: LogRule[] = [
  {
    id: "compilers/device-code",
    vendor: "nvidia",
    category: "compile-error",
    // A missing API or header says more.
    role: "symptom",
    triggers: [
      " detected in the compilation of ",
      " generated when compiling for ",
      "): error",
      "): catastrophic error",
    ],
    pattern: new RegExp(`${IN_CUDA_SOURCE.source}|${TALLY.source}`),
    summary: "",
    advice: [],
    source: "nvcc 13; clang, lib/Frontend/CompilerInstance.cpp",
    context: { before: TRACEBACK_LINES },
    describe: deviceCodeErrors,
  },
  {
    id: "compilers/triton-front-end",
    vendor: "none",
    category: "compile-error",
    role: "cause",
    triggers: ["CompilationError: at ", "CompileTimeAssertionFailure: at ", "UnsupportedLanguageConstruct: at "],
    pattern:
      /(?:CompilationError|CompileTimeAssertionFailure|UnsupportedLanguageConstruct): at (?<line>\d+):\d+:(?<rest>.*)/,
    summary: "",
    advice: [],
    source: "Triton, python/triton/compiler/errors.py",
    context: { before: TRACEBACK_LINES, after: 16 },
    describe: frontEndError,
  },
];
