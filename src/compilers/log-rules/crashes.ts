/** A crash of clang, GCC, nvcc's stages or any tool built on LLVM. */

import { functionName } from "../../formats/demangle.js";
import { evidenceOf } from "../../logs/describe.js";
import { isSourceCode } from "../../logs/quote.js";
import type { Description, LogLine, LogMatch, LogRule } from "../../logs/rule.js";
import { RECORDING_ADVICE } from "../../model/advice.js";
import { hint } from "../../model/cause.js";
import type { Frame, Table } from "../../model/common.js";
import { factsOf, factWithId } from "../../model/facts.js";
import { signatureOf } from "../../model/finding.js";
import { frameName } from "../crash/backtrace.js";
import { activityOf, type Crash, describeStop, portableIdentity, readCrash } from "../crash/crash.js";
import { unselectable } from "../crash/error-line.js";
import { signalIn } from "../crash/signals.js";
import { type CrashLines, crashLinesAt, holdsCrash } from "./crash-lines.js";
import { compilerIn, subjectIn, targetIn, toolchainIn, vendorIn } from "./toolchain.js";

/** LLVM prints up to 256 frames. */
const CONTEXT_LINES = 330;
const MAX_CAUSE_LENGTH = 200;
const MAX_FRAMES_SHOWN = 8;

const KILLED = /command: Killed|Killed (?:signal terminated|\(program)|due to signal 9\b|exit code 137/;
const EXHAUSTED = /LLVM ERROR: out of memory|error in backend: out of memory/;
const INTERRUPTED =
  /(?:Terminated|Interrupt|Hangup)(?: signal| \(program)|command: (?:Terminated|Interrupt)|due to signal (?:1|2|15)\b/;
const DISK = /IO failure on output stream|No space left on device/;
/** Any program may fail an assertion, so one counts only beside these words. */
const IN_A_COMPILER =
  /llvm|mlir|clang|[\\/]triton[^\s:]*[\\/](?:lib|include|third_party)[\\/]|PLEASE submit|Stack dump:|MLIR/;
const WORTH_QUOTING =
  /died |command failed|unable to execute|during \w+ pass|Error generating preprocessed|not reproducible/;

export const REPORT_IT =
  "This is a bug in the compiler, even if the code is wrong too. Try a newer release, and report it if it stays.";
export const RECORD_IT = RECORDING_ADVICE.compiler;

function whatHappened(crash: Crash, text: string): string {
  const { cause } = crash;
  const signal = signalIn(text)?.words;
  if (!cause || cause.text === "Segmentation fault") return describeStop(crash, signal ?? "fatal signal");
  const operation = unselectable(cause.text);
  const words = operation ? `Cannot select ${operation}` : cause.text.slice(0, MAX_CAUSE_LENGTH);
  if (cause.kind === "assertion") return `assertion \`${words}\` failed at ${cause.site}`;
  if (cause.kind === "unreachable") return `${words}${cause.site ? ` at ${cause.site}` : ""}`;
  return words.replace(/^in \S+, at /, "internal compiler error $&");
}

/** Innermost first: the places in the user's source that the compiler was at. */
function sourceStack({ cause, context, function: name }: Crash): Frame[] {
  if (cause?.file) return [{ ...(name && { function: functionOf(name) }), file: cause.file, line: cause.line }];
  return context.toReversed().flatMap((entry) => {
    const { file, line, name } =
      /^(?<file>[^<]\S*?):(?<line>\d{1,9}):\d+(?:.*(?:definition|declaration|body) '(?<name>.+)')?/.exec(entry)
        ?.groups ?? {};
    return file ? [{ ...(name && { function: name }), file, line: Number(line) }] : [];
  });
}

function functionOf(printed: string): string {
  return printed.startsWith("_Z") ? functionName(printed) : printed;
}

function ownStack({ frames }: Crash): Table[] {
  const rows = frames.slice(0, MAX_FRAMES_SHOWN).map((frame) => [frameName(frame) ?? frame.place]);
  return rows.length > 0
    ? [{ title: "the compiler's own stack", columns: [""], rows, share: "minimal", key: true }]
    : [];
}

function filesLeft(text: string): string[] {
  return [...text.matchAll(/diagnostic msg: (\S+\.\w+)\s*$|Preprocessed source stored into (\S+)/gm)].map(
    ([, clang, gcc]) => clang ?? gcc ?? "",
  );
}

/** The crash scripts that clang says it wrote. */
export function scriptsIn(text: string): string[] {
  return filesLeft(text).filter((path) => path.endsWith(".sh"));
}

export function reducingAdvice(files: string[]): string {
  const script = files.find((path) => path.endsWith(".sh"));
  return script
    ? `\`faultscene reduce --out small ${script}\` shrinks it to a few lines with none of your names.`
    : RECORD_IT;
}

function adviceFor({ cause, pass }: Crash, text: string): string[] {
  const optimises = pass !== undefined && /during (?:GIMPLE|IPA) pass|\d\.\s+Optimizer/.test(text);
  return [
    unselectable(cause?.text ?? "")
      ? "The back end has no instruction for this operation on this chip. Check the target, or write the operation another way."
      : REPORT_IT,
    ...(optimises ? ["It happened while optimising, so a lower -O for this one file may avoid it."] : []),
    ...(/not reproducible/.test(text)
      ? ["It did not recur when GCC tried again, which points to the machine's memory or CPU."]
      : []),
    reducingAdvice(filesLeft(text)),
  ];
}

function outOfMemory(name: string, text: string): Description {
  const isCertain = EXHAUSTED.test(text);
  return {
    category: "out-of-memory",
    summary: isCertain ? `${name} ran out of the host's memory` : `${name} was killed (signal 9), and did not crash`,
    signature: signatureOf("compiler-memory", name),
    causes: isCertain ? [] : hint("The machine probably ran out of memory; `dmesg` would show the kill."),
    advice: [
      "Build with fewer jobs (`make -j`, MAX_JOBS for PyTorch extensions, nvcc's --threads), or for fewer chips at once.",
    ],
  };
}

function describeCrash({ first, lines }: CrashLines, file: string): Description | undefined {
  const texts = lines.map(({ text }) => text);
  const text = texts.join("\n");
  const crash = readCrash(texts);
  const isAssertion = crash.cause?.kind === "assertion";
  if (isSourceCode(first.text) || INTERRUPTED.test(text) || (isAssertion && !IN_A_COMPILER.test(text)))
    return undefined;
  const compiler = compilerIn(text);
  const name = compiler?.name ?? "the compiler";
  const vendor = vendorIn(text);
  const quoted = lines.filter((line: LogLine) => line === first || WORTH_QUOTING.test(line.text)).slice(0, 4);
  const common = {
    vendor,
    evidence: [first, ...quoted.filter((line) => line !== first)].map((line) => evidenceOf(file, line)),
    facts: [
      ...factsOf({ toolchain: toolchainIn(text), target: targetIn(text) }),
      ...factsOf({ building: subjectIn(text) }, "symbols"),
      ...factWithId("reproducer", filesLeft(text).join(" ")),
    ],
  };
  if (KILLED.test(text) || EXHAUSTED.test(text)) return { ...common, compiler, ...outOfMemory(name, text) };
  if (DISK.test(crash.cause?.text ?? ""))
    return { role: "ordinary", summary: `${name} could not write its output: ${crash.cause?.text}`, advice: [] };
  const activity = activityOf(crash);
  const compiling = crash.function && functionOf(crash.function);
  const stack = sourceStack(crash);
  const operation = unselectable(crash.cause?.text ?? "");
  const isGpuCode = vendor !== "none" && /In function: |(?:NVPTX|AMDGPU|SI) .*' on function/.test(text);
  const identity = portableIdentity(crash);
  return {
    ...common,
    summary: `${name} crashed${crash.pass ? ` in the pass \`${activity}\`` : ""}: ${whatHappened(crash, text)}`,
    signature: signatureOf(
      "compiler-crash",
      ...(identity.some(Boolean) ? identity : [name, whatHappened(crash, text)]),
    ),
    ...(compiler && {
      compiler: {
        ...compiler,
        ...(crash.pass && { pass: activity }),
        ...(compiling && { function: compiling }),
        ...(operation && { operation }),
      },
    }),
    ...(isGpuCode && compiling && { kernel: { name: compiling } }),
    ...(stack.length > 0 && { stack }),
    ...(crash.frames.length > 0 && { tables: ownStack(crash) }),
    facts: [...factsOf({ while: crash.pass ? undefined : activity }), ...common.facts],
    advice: adviceFor(crash, text),
  };
}

export const crashRule: LogRule = {
  id: "compilers/crash",
  vendor: "none",
  category: "compiler-crash",
  role: "cause",
  triggers: [
    "error in backend",
    "LLVM ERROR",
    "Assertion `",
    "Assertion failed: ",
    "UNREACHABLE executed",
    "internal compiler error",
    "Internal Compiler Error",
    "Internal compiler error",
    "): internal error",
    "PLEASE submit a bug report",
    "Please submit a full bug report",
    "Stack dump:",
    "Program arguments: ",
    "unable to execute command",
    " command failed ",
    "signal terminated program",
    "' died due to signal",
    "' died with status",
  ],
  pattern: /./,
  summary: "the compiler crashed",
  advice: [],
  source: "LLVM, lib/Support/PrettyStackTrace.cpp and clang/lib/Driver/Driver.cpp; GCC, gcc/diagnostic.cc; nvcc 13",
  context: { before: CONTEXT_LINES, after: CONTEXT_LINES },
  describe(match: LogMatch) {
    const crashLines = crashLinesAt(match);
    return crashLines && describeCrash(crashLines, match.file);
  },
};

/** nvcc 13 says nothing of a stage that a signal ends, and only the build tool shows the status. */
export const silentCrashRule: LogRule = {
  id: "compilers/silent-crash",
  vendor: "nvidia",
  category: "compiler-crash",
  role: "cause",
  triggers: [".cu.o] ", "FAILED: [code=13"],
  pattern: /\*\*\* \[(?:\S+: )?\S+\.cu\.o\] \S+ (?<make>13[24569])$|^FAILED: \[code=(?<ninja>13[24569])\] \S+\.cu\.o\b/,
  summary: "",
  advice: [REPORT_IT, RECORD_IT],
  source: "nvcc 13",
  context: { before: CONTEXT_LINES, after: CONTEXT_LINES },
  describe({ groups, line, before, after }) {
    if (holdsCrash([...before, ...after])) return undefined;
    const signal = signalIn(`exit code ${groups.make ?? groups.ninja}`)?.words;
    return {
      summary: `the CUDA compiler crashed: ${signal}`,
      compiler: { name: "nvcc" },
      facts: factsOf({ building: subjectIn(line.text) }, "symbols"),
    };
  },
};
