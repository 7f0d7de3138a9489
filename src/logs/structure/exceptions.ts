/** Python's and C++'s exceptions, and failed checks. */
import { isSourceCode, quote, wasSurvived } from "../quote.js";
import { type Description, HARMLESS, type LogLine, type LogMatch, rulesWith } from "../rule.js";
import { endsProcess, TRACEBACK_LINES, tracebackIn } from "../traceback.js";
import { type Component, componentAt } from "./components.js";
import { classify, continuationOf, quoted, STRUCTURAL, saysNothing } from "./failure.js";

const TYPE = String.raw`(?:\w+\.)*(?:[A-Z]\w*)?(?:Error|Exception)`;
/** A type of any name ends a traceback. Elsewhere, its name must say what it is. */
const EXCEPTION = new RegExp(
  String.raw`^(?:E {2,}|[ |]*|.{0,120}?[\]:-] )(?<type>${TYPE})(?<!\bError|\bException)(?:\(\w+\))?: (?<message>.*)|^(?:E {2,})?(?<any>(?:\w+\.)*_?[A-Z]\w*[a-z]\w*)(?:: ?(?<rest>.*)|$)`,
);
/** Frames that only pass a call on. */
const DISPATCH =
  /torch[\\/](?:_ops|_library|_compile|_tensor|overrides|autograd|nn[\\/]modules[\\/]module|utils[\\/]_|_dynamo[\\/]eval_frame|(?:cuda[\\/])?amp)|[\\/]lib(?:64)?[\\/](?:python[\d.]+[\\/])?(?:subprocess|ctypes|contextlib|importlib|concurrent)|^<frozen /i;
/** How pytest and IPython print a frame. */
const OTHER_FRAME = /^(?:File )?(?<file>\S+\.py):\d+(?:: in |, in |: $)/;
/** Code looks these up and catches them as a matter of course. */
const LOOKUP = /^(?:KeyError|AttributeError|StopIteration|_?queue\.Empty)$/;
/** TensorFlow prints a node's name where a traceback has its exception. */
const NO_ERROR = /Warning$|^SystemExit|^Keyboard|^Node$/;
const VAGUE_TYPE = /^(?:RuntimeError|Exception|AssertionError|std::runtime_error)$/;
/** A first line that leaves what went wrong to the next. */
const HEADING = /error: *$|^\d+ (?:root )?errors?(?:\(s\))? (?:found|occurred)\W*$/i;
const THROWN = /terminate called after throwing an instance of '(?<type>[^']+)'/;

function raiserOf(type: string, files: string[]): Component | undefined {
  const innermost = files.find((file) => !DISPATCH.test(file));
  const module = type.split(".").slice(0, -1).join("/");
  return componentAt(module) ?? (innermost ? componentAt(innermost) : undefined);
}

function wasIgnored(type: string, before: LogLine[], after: LogLine[]): boolean {
  const start = before.findLastIndex(({ text }) => text.includes("Traceback (most recent"));
  const isHandled = LOOKUP.test(type) && after.slice(0, 3).some(({ text }) => text.startsWith("During handling"));
  return isHandled || /^Exception ignored|^Error in atexit|--- Logging error/.test(before[start - 1]?.text ?? "");
}

function describeException(match: LogMatch): Description | undefined {
  const { line, before, after, groups } = match;
  const { any, rest, type = any ?? "", message = rest ?? "" } = groups;
  const stack = tracebackIn(before);
  const isNamed = /\w(?:Error|Exception)$|\.\w+Fail(?:ed|ure)$/.test(type);
  const followsFrame = stack.length > 0 && /^\s+\S/.test(before.at(-1)?.text ?? "");
  if (isSourceCode(line.text) || !(isNamed || followsFrame) || NO_ERROR.test(type)) return undefined;
  if (stack.length > 0 && wasIgnored(type, before, after)) return HARMLESS;
  // With no colon, the type is all that was raised.
  const more = continuationOf(message, any && rest === undefined ? [] : after);
  const others = before.slice(-40).flatMap(({ text }) => OTHER_FRAME.exec(text)?.groups?.file ?? []);
  const raiser = raiserOf(type, stack.length > 0 ? stack.map(({ file = "" }) => file) : others.reverse());
  const said = [message, ...more.map(({ text }) => text)].join(" ").trim();
  const isRemark = line.isRemark || wasSurvived({ ...line, text: line.text.slice(0, line.text.indexOf(type)) });
  const isVague = VAGUE_TYPE.test(type) || message.includes("NoneType");
  const isFatal = !isRemark && endsProcess(stack.at(-1));
  const failure = { says: isRemark ? "remark" : "reason", isFatal, isVague } as const;
  const shown = saysNothing(message) || HEADING.test(message) ? said : message;
  return {
    ...classify(`${type}: ${said}`, failure, raiser),
    summary: `${raiser?.name ?? "the program"} raised ${type}${shown && `: ${quoted(shown)}`}`,
    process: stack.length > 0 ? { stack } : undefined,
    evidence: quote(match, ...more),
  };
}

function describeThrown(match: LogMatch): Description {
  const { message = "" } = match.groups;
  const type = match.before.map(({ text }) => THROWN.exec(text)?.groups?.type).findLast(Boolean) ?? "a C++ exception";
  const more = continuationOf(message, match.after);
  const place = match.after.find(({ text }) => text.startsWith("Exception raised from "));
  const said = [message, ...more.map(({ text }) => text)].join(" ");
  return {
    ...classify(`${type}: ${said} ${place?.text ?? ""}`, {
      says: "reason",
      isFatal: true,
      isVague: VAGUE_TYPE.test(type),
    }),
    summary: `the program threw ${type}: ${quoted(/\w/.test(message) ? message : said)}`,
    evidence: quote(match, ...more, place),
  };
}

function describeCheck(match: LogMatch): Description | undefined {
  const { line, groups, after } = match;
  if (isSourceCode(line.text) || wasSurvived(line)) return undefined;
  const crashReport = after.find(({ text }) => /PLEASE submit a bug|^Stack dump:/.test(text));
  const { message = "" } = groups;
  // Rust prints a panic's place on one line, and its text on the next.
  const [next] = saysNothing(message) ? continuationOf(message, after) : [];
  const text = `${line.text} ${next?.text ?? ""} ${crashReport ? "LLVM" : ""}`;
  return {
    ...classify(text, { says: "reason", isFatal: true, isVague: true }),
    summary: `a check failed: ${quoted(next?.text ?? message)}`,
    evidence: quote(match, next),
  };
}

export const exceptionRules = rulesWith(STRUCTURAL, [
  {
    id: "structure/exception",
    triggers: ["Error: ", "Exception: ", "AssertionError", "NotImplementedError"],
    readsTail: true,
    pattern: EXCEPTION,
    source: "The Python Language Reference, Exceptions",
    context: { before: TRACEBACK_LINES, after: 8 },
    describe: describeException,
  },
  {
    id: "structure/thrown",
    triggers: ["what():", "uncaught exception of type"],
    pattern: /(?:what\(\): *|uncaught exception of type )(?<message>.*)/,
    source: "libstdc++, vterminate.cc; libc++abi, cxa_default_handlers.cpp",
    context: { before: 4, after: 8 },
    describe: describeThrown,
  },
  {
    id: "structure/check",
    triggers: ["Check failed", "Assertion ", "assertion failed", "ASSERT FAILED", "_ASSERT(", "panicked at "],
    readsTail: true,
    pattern:
      /(?<message>(?:Check failed|[Aa]ssertion (?:failed|error|[`'"].*failed)|ASSERT FAILED|\w+_ASSERT\(.*\) failed|panicked at ).*)/,
    source: "glog and Abseil, CHECK; glibc, assert.c; Rust, std::panic",
    context: { after: 3 },
    describe: describeCheck,
  },
  {
    id: "structure/heap-check",
    triggers: [],
    readsTail: true,
    pattern:
      /(?<message>\b(?:free|malloc|realloc|munmap_chunk|malloc_consolidate)\(\): .*|double free or corruption.*|corrupted (?:size vs|double-linked).*|(?:stack smashing|buffer overflow) detected)/,
    summary: "the C library found host memory overwritten, or freed twice: `{message}`",
    advice: ["That is a bug in host code, at or before this point. AddressSanitizer or Valgrind shows where."],
    source: "glibc, malloc/malloc.c and debug/fortify_fail.c",
    // It often comes as a program tidies up after an error that it has logged.
    failure: { says: "status", isFatal: true, isOwned: false },
  },
]);
