/** A tool's diagnostics, and lines that are logged as errors. */
import { isSourceCode, quote, wasSurvived } from "../quote.js";
import { type Description, type Failure, type LogLine, type LogMatch, rulesWith } from "../rule.js";
import { componentsIn } from "./components.js";
import { classify, continuationOf, quoted, STRUCTURAL } from "./failure.js";

export const DIAGNOSTIC_RULE = "structure/diagnostic";

/** `file:1:2: error:`, `file(1): error:`, `tool: fatal error:`, `nvcc error :`, and the linker's and CMake's forms. */
const DIAGNOSTIC =
  /^\s*(?:(?:\S.{0,300}?[:;] |(?:nvcc|ptxas|nvlink) )?(?:(?:fatal|catastrophic|internal compiler) )?(?:error(?: [A-Z]+\d+| #[\w-]+)?|fatal) *: +|LLVM ERROR: |.*: (?=undefined reference to |cannot find -l)|(?=CMake Error))(?<message>\S.*)/;
const IN_SOURCE =
  /\.(?:c|cc|cpp|cl|cuh?|h|hpp|hip|ptx|mlir|ll|py)"?(?::\d+|\(\d+\))|\bloc\(|: undefined reference|LLVM ERROR|in backend/;
const BUILD_TOOL = /^\s*\S*(?:nvcc|ptxas|nvlink|hipcc|clang|gcc|g\+\+|c\+\+|cc1|lld|\bld|collect2|CMake)/;
const DEVICE_BUILD = /\b(?:nvcc|hipcc|ccec|bisheng)\b|\.(?:cu|hip)\.o\b/;
/** The linker names the object that wanted a symbol under its error. */
const NOTE = /^\s*>>> (?:referenced by|defined at) /;
/** Where a driver builds kernels as the program runs. */
const RUNTIME_BUILD = /[\\/]comgr-\w+[\\/]/;
const KERNEL_COMPILER = { name: "the kernel compiler", vendor: "none", kind: "compiler" } as const;

/** glog's, Python's and their kin's, and a code in place of one, as CANN has. */
const SEVERITY =
  /\b(?:ERROR|FATAL|CRITICAL)\b|\[(?:E|F|[Ee]rror|critical)\]|(?:^|[\s[])[EF]\d{3,4} \d\d:|(?:^|: )[EF] \S+:\d+\]|\[[EF]:\w|level"?[=:] ?"?(?:error|fatal)|^\s*E[A-Z\d]\d{4}: /;
/** A program with no logger starts the line, or what follows its name, with the word. */
const HEADING = /(?:^|: |\] )\W{0,4}(?:[Ee]rror|[Ff]atal|Exception|panic)\b/;
/** The program says that it cannot go on. */
const FATAL = /\bFATAL\b|\b[Ff]atal(?: [Ee]rror|:)|^panic: |(?:^|[\s[])F\d{3,4} \d\d:|(?:^|: )F \S+:\d+\]/;
const FAILURE_WORDS =
  /(?<![\w/.=-])(?:error(?=[^\w ]| *$| +(?:[^a-z\d]|\d+(?! [a-z])|(?:code|at|in|is|on|from|when|while|during|occurred|encountered|detected|\w+ing)\b))|fail(?:ed|ure)|fatal|panic|crashed|killed|died|GPU hang|timeout (?:waiting|expired|exceeded)|fault|exception|abort(?:ed|ing)|invalid|illegal|unsupported|not (?:support|supported|implemented)|unable to|can(?:not|'t)|could(?: not|n't)|not found|timed out|out of memory|Xid)(?![\w/=-]|\.\w)|(?:^|::)\w+(?:Error|Exception)\b|\b(?:loss|norm|gradients?) (?:is|are|was|became) nan\b|\bnan (?:loss|detected|found)/i;
/** In small letters, this is the name of a metric. */
const ERROR_NAME = /_ERROR_[A-Z]/;
/** What a heading stands over, which is read for itself. */
const INTRODUCED = /Traceback \(most recent|what\(\):/;
/** The line leaves the reason to another. */
const POINTS_ELSEWHERE = /\b(?:see|check|refer to) .{0,30}\b(?:above|below|logs?|details?)\b/i;
/** The line says itself that the program goes on, or that nothing is wrong. */
const NO_FAILURE =
  /fall(?:ing|s)? ?back|ignor(?:e|ing)|retrying|will retry|skipp|instead|will (?:be|use|not|try)|disabl|already (?:been )?registered|deprecat|if you |\b(?:no|0|without|max|mean|abs|rel\w*|absolute|L2) (?:errors?|fail)|(?:errors?|failed|failures?)\W{1,4}(?:0\b|N\/A|None|\d\.\d)|error (?:rate|counts?)|verification failed: signature|Direct firmware load|not a git repository|^\s*(?:-- |\[\s*(?:NO|OKAY)\s*\]|File "|frame #|#\d+ |at |For debugging|Compile with|Search for|CUDA kernel errors might|Trace[Bb]ack )|Inner Error!|--- .* ---$/i;

function describeDiagnostic(match: LogMatch): Description | undefined {
  const { line, before, after, groups } = match;
  const { message = "" } = groups;
  const head = line.text.slice(0, -message.length);
  if (isSourceCode(line.text) || wasSurvived({ ...line, text: head })) return undefined;
  const isCompilers = IN_SOURCE.test(line.text) || BUILD_TOOL.test(line.text);
  if (!isCompilers) return undefined;
  const more = /^CMake Error/.test(message) ? continuationOf(":", after) : [];
  const text = [line, ...more].map((part) => part.text).join(" ");
  const command = before.findLast((earlier) => DEVICE_BUILD.test(earlier.text));
  // Python and OpenCL are compiled only for a device, and MLIR's places are in Python.
  const isDevices = command !== undefined || /\bloc\(|\.(?:py|cl)"?:\d+:\d+/.test(line.text);
  const notes = after.filter((later) => NOTE.test(later.text)).map((later) => later.text);
  const isBuiltByRuntime = notes.some((note) => RUNTIME_BUILD.test(note));
  const named = [...componentsIn(text), ...componentsIn(notes.join(" "))].find(({ kind }) => kind !== "framework");
  const compiler =
    isDevices || isBuiltByRuntime || named ? { ...KERNEL_COMPILER, vendor: named?.vendor ?? "none" } : undefined;
  const described = classify(text, { says: "reason", isFatal: false }, compiler);
  const said = more[0]?.text ?? message;
  return {
    ...described,
    ...(more.length > 0 && described.category === "compile-error" && { category: "unknown" }),
    summary: `the build failed: ${quoted(/internal compiler/.test(head) ? `internal compiler error: ${said}` : said)}`,
    evidence: quote(match, ...more),
  };
}

function weightOf(line: LogLine): Pick<Failure, "says" | "weak"> | undefined {
  const start = line.text.slice(0, 120);
  const isWarning = wasSurvived(line) || line.text.includes(" WARN ");
  if (!isWarning && FATAL.test(line.text)) return { says: "reason" };
  if (SEVERITY.test(start)) return { says: "remark" };
  if (!FAILURE_WORDS.test(line.text) && !ERROR_NAME.test(line.text)) return undefined;
  if (isWarning) return /\bW(?:ARN|arn|\b|\d)/.test(start) ? { says: "remark", weak: "warning" } : undefined;
  return line.isError || HEADING.test(start) ? { says: "remark" } : { says: "remark", weak: "words" };
}

function describeLogged(match: LogMatch): Description | undefined {
  const { line, before, after } = match;
  const previous = before.at(-1)?.text ?? "";
  const weight =
    INTRODUCED.test(after[0]?.text ?? "") && /:\s*$|terminate called/.test(line.text) ? undefined : weightOf(line);
  if (!weight || isSourceCode(line.text) || /^\s*File "/.test(previous) || NO_FAILURE.test(line.text)) return undefined;
  const message = line.text.replace(
    /^(?:\W*(?:\[[^\]]*\]|[EF]\d{3,4} [^\]]*\]|(?:ERROR|FATAL|CRITICAL)\b(?::[\w.]+:)?))+\W*/,
    "",
  );
  const more = line.text.trimEnd().endsWith(":") ? continuationOf(line.text, after) : [];
  const heading = previous.trimEnd().endsWith(":") ? previous : "";
  const text = [heading, ...[line, ...more].map((part) => part.text)].join(" ");
  const described = classify(text, {
    ...weight,
    isFatal: false,
    ...(POINTS_ELSEWHERE.test(text) && { isVague: true }),
  });
  // Indented text is most often a listing, or a model's.
  const needsOwner = weight.weak === "warning" || (weight.weak === "words" && /^\s\s/.test(line.text));
  if (!/\w/.test(message) || (needsOwner && !described.failure?.isOwned)) return undefined;
  const said = [message, ...more.slice(0, 1).map((part) => part.text.trim())].join(" ");
  const rank = line.process?.rank ?? /\brank:? (\d{1,6})\b/i.exec(line.text)?.[1];
  return {
    ...described,
    summary: `${weight.weak === "warning" ? "a warning" : "an error"} was logged: ${quoted(said)}`,
    process: rank === undefined ? undefined : { rank: Number(rank) },
    evidence: quote(match, ...more),
  };
}

export const messageRules = rulesWith(STRUCTURAL, [
  {
    id: DIAGNOSTIC_RULE,
    triggers: [" error: ", " error   : ", " fatal   : ", "LLVM ERROR: ", "undefined reference to ", "CMake Error"],
    readsTail: true,
    pattern: DIAGNOSTIC,
    source: "GNU Coding Standards, Formatting Error Messages; MSVC's and nvcc's diagnostics",
    context: { before: 8, after: 4 },
    describe: describeDiagnostic,
  },
  {
    id: "structure/logged",
    precedence: -11,
    // Healthy jobs log errors too, so only those near the end are read.
    triggers: [],
    readsTail: true,
    pattern: new RegExp(`${SEVERITY.source}|${FAILURE_WORDS.source}|${ERROR_NAME.source}`, "i"),
    source: "glog, Log Line Prefix Format; Python's logging",
    context: { before: 1, after: 4 },
    describe: describeLogged,
  },
]);
