/** What compute-sanitizer, cuda-gdb and the driver's core dump say of a fault. */

import { demangle, parseDeclaration } from "../../../formats/demangle.js";
import { dim3From, groupsIn, quote } from "../../../logs/quote.js";
import { type Description, type LogLine, type LogMatch, rulesWith } from "../../../logs/rule.js";
import { hint } from "../../../model/cause.js";
import type { Frame } from "../../../model/common.js";
import { factsOf } from "../../../model/facts.js";
import { signatureOf } from "../../../model/finding.js";
import type { Access, Kernel } from "../../../model/kernel.js";
import type { Category } from "../../../model/report.js";
import { baseName } from "../../../util/paths.js";
import { hex, plural } from "../../../util/units.js";
import * as say from "./advice.js";
import { categoryOfException } from "./exception.js";

const SANITIZER_MANUAL = "Compute Sanitizer User Manual";
const GDB_MANUAL = "CUDA-GDB User Manual";
const ADD_LINES = "Build with `-lineinfo` to see the source line.";
const SANITIZER_ERRORS =
  "Illegal instruction|Misaligned [\\w ]+|Out-of-range [\\w ]+|Invalid PC|Invalid Address Space|(?:\\w+ )?[Ss]tack [Oo]verflow|Warp [\\w -]+|Trace/breakpoint trap|Barrier error";

export const toolRules = rulesWith({ vendor: "nvidia", category: "memory-fault", role: "cause" }, [
  {
    id: "nvidia/sanitizer",
    precedence: 2,
    triggers: [
      "=== Invalid",
      "=== Uninit",
      "=== Illegal",
      "=== Misal",
      "=== Out-of",
      "=== Stack",
      "=== Hardware",
      "=== Warp",
      "=== Trace",
      "=== Barrier",
    ],
    pattern: new RegExp(
      `=== (?<error>(?:Invalid|Uninitialized) __(?<space>\\w+)__ (?:memory )?(?:(?<kind>read|write|atomic)|\\S+) of size (?<bytes>\\d{1,9})|${SANITIZER_ERRORS})`,
    ),
    summary: "{error}",
    advice: [say.RECORD_A_SCENE],
    source: SANITIZER_MANUAL,
    context: { after: 16 },
    describe: describeSanitizerError,
  },
  {
    id: "nvidia/race",
    category: "accuracy",
    triggers: ["Race reported between"],
    pattern: /(?:Error|ERROR): Race reported between/,
    summary: "threads of a block race on shared memory",
    advice: ["Put a barrier between the two accesses: `__syncthreads()`, or `__syncwarp()` within a warp."],
    source: `${SANITIZER_MANUAL}, Racecheck Tool`,
    context: { after: 2 },
    describe: (match) => ({
      evidence: quote(match, ...match.after.filter(({ text }) => text.includes(" access at "))),
    }),
  },
  {
    id: "nvidia/core-dump",
    precedence: 1,
    triggers: ["Detected an exception of type"],
    pattern: /Detected an exception of type (?<exception>CUDBG_EXCEPTION_\w+)/,
    summary: "a kernel raised {exception}",
    advice: [say.RECORD_A_SCENE],
    source: `${GDB_MANUAL}, GPU core dump support`,
    context: { after: 60 },
    describe: describeCoreDump,
  },
  {
    id: "nvidia/core-dump-started",
    role: "symptom",
    precedence: -3,
    isIndirect: true,
    triggers: ["Starting GPU coredump generation"],
    summary: "a kernel raised an exception, and the driver began to write a core dump",
    advice: [
      "The core says which exception, and where: give `faultscene explain` the scene, or the file that CUDA_COREDUMP_FILE names.",
    ],
    source: `${GDB_MANUAL}, GPU core dump support`,
    describe: () => ({
      causes: hint("Most often a bad address. An assert, a trap and a dump on request print the same line."),
    }),
  },
  {
    id: "nvidia/debugger",
    triggers: ["CUDA Exception: ", "CUDA_EXCEPTION_"],
    pattern: /(?:CUDA Exception: |signal CUDA_EXCEPTION_\d+, )(?<exception>[\w -]+)/,
    summary: "a kernel raised {exception}",
    advice: [say.RECORD_A_SCENE],
    source: `${GDB_MANUAL}, GPU Error Reporting`,
    context: { after: 10 },
    describe: describeDebuggerStop,
  },
]);

function kernelOf(symbol: string): Kernel {
  const text = demangle(symbol);
  return { name: parseDeclaration(text).name, ...(text !== symbol && { symbol }) };
}

/** "at gather(int*)+0x70 in a.cu:20" since CUDA 12.3, and "at 0x70 in a.cu:20:gather(int*)" before. */
function sanitizerFrame({ text }: LogLine): Frame[] {
  const [, place] = /===\s+(?:at |Device Frame: ?)(.+)/.exec(text) ?? [];
  if (!place) return [];
  const forms = [
    /^(?:0x\w+ in )?(?<file>(?:[A-Z]:)?[^\s:]+):(?<line>\d{1,9}):(?<name>.+?)(?: \[0x\w+\]| \([^()]* : 0x\w+\))?$/,
    /^(?:0x\w+ in )?(?<name>.+?)(?:\+0x\w+| \[0x\w+\])?(?: in (?<file>\S+):(?<line>\d{1,9}))?$/,
  ];
  const { name = "", file, line } = forms.map((form) => form.exec(place.trim())?.groups).find(Boolean) ?? {};
  return [{ function: kernelOf(name).name, ...(file && { file, line: Number(line) }) }];
}

function describeSanitizerError(match: LogMatch): Description | undefined {
  const { error = "", space, kind, bytes } = match.groups;
  const end = match.after.findIndex(({ text }) => /^=+\s*$|^={9} \S/.test(text));
  const report = end < 0 ? match.after : match.after.slice(0, end);
  const stack = report.flatMap(sanitizerFrame);
  if (!bytes && stack.length === 0) return undefined;
  const name = stack.at(-1)?.function;
  const { block, thread } = groupsIn(report, /by thread \((?<thread>[\d,]+)\) in block \((?<block>[\d,]+)\)/);
  const { address, problem } = groupsIn(
    report,
    /(?:Address|Access (?:to|at)) (?<address>0x[0-9a-f]{1,16})\b(?: is (?<problem>[\w ]+))?/,
  );
  const category = categoryOfException(`${error} ${problem}`) ?? "memory-fault";
  const what = bytes
    ? `made an ${error.split(" ")[0]?.toLowerCase()} ${kind ?? "access"} of ${plural(Number(bytes), "byte")}`
    : `raised ${error}`;
  const access = {
    ...(kind && { kind }),
    bytes: Number(bytes),
    space,
    ...(address && { address: hex(BigInt(address)) }),
  } as Access;
  return {
    ...located(category, name ? { name } : undefined, stack),
    summary: `${name ? `\`${name}\`` : "a kernel"} ${what}${problem ? `: the address is ${problem.trim()}` : ""}`,
    block: dim3From(block),
    thread: dim3From(thread),
    access: /^(?:global|shared|local|constant)$/.test(space ?? "") ? access : undefined,
    evidence: quote(match, ...report.filter(({ text }) => /===\s+(?:at|Address|Access|and is) /.test(text))),
    advice: [...(stack[0]?.file ? [] : [ADD_LINES]), say.RECORD_A_SCENE],
  };
}

function describeCoreDump(match: LogMatch): Description {
  const { exception = "" } = match.groups;
  const end = match.after.findIndex(({ text }) => text.includes("Detected an exception"));
  const report = (end < 0 ? match.after : match.after.slice(0, end)).filter(({ text }) => text.includes("coredump:"));
  const symbols = report.flatMap(({ text }) => /#\d+\s+0x\w+\s+(\S.*)/.exec(text)?.[1]?.trim() ?? []);
  const kernel = symbols.map(kernelOf).at(-1);
  const value = (label: string) => groupsIn(report, new RegExp(`${label}:? (?<value>\\d\\w*)`)).value;
  const { path } = groupsIn(report, /Writing ELF file to (?<path>\S+)/);
  const device = value("- Device");
  return {
    ...located(
      categoryOfException(exception) ?? "memory-fault",
      kernel,
      symbols.map((symbol) => ({ function: kernelOf(symbol).name })),
    ),
    summary: `${kernel ? `\`${kernel.name}\`` : "a kernel"} raised ${exception}`,
    process: device ? { device: Number(device) } : undefined,
    facts: factsOf({ SM: value("- SM"), warp: value("- Warp"), "error PC": value("- PC") }),
    advice: [
      `The core dump has the thread, the registers and the line: \`faultscene explain ${path ?? "CORE"}\`.`,
      say.RECORD_A_SCENE,
    ],
  };
}

function describeDebuggerStop(match: LogMatch): Description {
  const { exception = "" } = match.groups;
  const { after } = match;
  const { name } = groupsIn(after, /^(?:#0 +)?(?:0x\w+ in )?(?<name>[\w:].*?)<<</);
  const { pc, file, line } = groupsIn(
    after,
    /triggered at PC (?<pc>0x\w+)(?:.*[( ](?<file>[^\s(]+):(?<line>\d{1,9})\)?)?/,
  );
  const { block } = groupsIn(after, /focus .*? block \((?<block>[\d,]+)\)/);
  const kernel = name ? kernelOf(name) : undefined;
  return {
    ...located(categoryOfException(exception) ?? "memory-fault", kernel, file ? [{ file, line: Number(line) }] : []),
    summary: `${kernel ? `\`${kernel.name}\`` : "a kernel"} raised ${exception.trim()}`,
    // The thread that the debugger selects is the warp's first, which need not be the one that faulted.
    block: dim3From(block),
    facts: factsOf({ "error PC": pc }),
    evidence: quote(match, ...after.filter(({ text }) => /triggered at PC|<<</.test(text)).slice(0, 2)),
  };
}

function located(category: Category, kernel: Kernel | undefined, stack: Frame[]): Description {
  const [top] = stack;
  const signature = signatureOf("nvidia", category, kernel?.name, top?.file && baseName(top.file), top?.line);
  return { category, kernel, signature, stack: top?.file || stack.length > 1 ? stack : undefined };
}
