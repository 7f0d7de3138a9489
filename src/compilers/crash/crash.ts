/** What a compiler's output says of its failure, and what tells one failure from another. */
import { faultingFrames, frameName, isStackOverflow, type NativeFrame, nativeFrame } from "./backtrace.js";
import { type ErrorLine, fatalError, ordinaryError, shapeOfError, unselectable } from "./error-line.js";
import { signalIn, signalOfStatus } from "./signals.js";

export interface Crash {
  cause?: ErrorLine;
  /** The first ordinary error. */
  error?: ErrorLine;
  /** The entries of LLVM's stack dump after the command line, outermost first. */
  context: string[];
  pass?: string;
  /** The function that was being compiled, as printed. */
  function?: string;
  /** From the one that failed outwards. */
  frames: NativeFrame[];
}

const CONTEXT_ENTRY = /^\s*\d{1,3}\.\s+(?!Program arguments)(\S.*)/;
const PASS =
  /Running pass ['"](?<llvm>.+?)['"] on |during \w+ pass: (?<gcc>\S+)|Pipeline failed while executing \[.*`(?<mlir>[^`]+)` on '/;
const FUNCTION =
  /In function: (\S+)| on function ['"]@?(.+)['"]|: In (?:\w+ )*?(?:function|constructor|destructor|instantiation of) [‘'](.+)[’']|operation: @([\w$.]+)|(?:definition|declaration|function body) '(.+)'/;

export function readCrash(lines: string[]): Crash {
  const crash: Crash = { context: [], frames: [] };
  let inDump = false;
  for (const line of lines) {
    const frame = nativeFrame(line);
    if (frame) {
      crash.frames.push(frame);
      continue;
    }
    if (line.includes("Program arguments:")) {
      inDump = true;
      continue;
    }
    inDump ||= line.includes("Stack dump:");
    const entry = inDump ? CONTEXT_ENTRY.exec(line)?.[1] : undefined;
    if (entry) crash.context.push(entry);
    crash.cause ??= fatalError(line);
    crash.error ??= ordinaryError(line);
    const { llvm, gcc, mlir } = PASS.exec(line)?.groups ?? {};
    crash.pass = llvm ?? gcc ?? mlir ?? crash.pass;
    crash.function = FUNCTION.exec(line)?.slice(1).find(Boolean) ?? crash.function;
  }
  return { ...crash, frames: faultingFrames(crash.frames) };
}

/** What the compiler was doing: its pass, or an entry such as "instantiating function definition". */
export function activityOf({ pass, context }: Crash): string | undefined {
  // Pipelines print with their members, which change with the options.
  if (pass) return pass.replace(/[<(].*/, "");
  return context
    .at(-1)
    ?.replace(/^.*?:\d+:\d+(?: <Spelling=.*?>)?: /, "")
    .replace(/ ?['"].*/, "");
}

function shapeOfMessage({ cause, error, frames }: Crash): string | undefined {
  const told = cause ?? (frames.length === 0 ? error : undefined);
  return told && shapeOfError(told);
}

/** The frames that tell this bug from others. None is needed where an assertion or an opcode already does. */
function identifyingFrames({ cause, frames }: Crash): NativeFrame[] {
  const isSpecific = cause && (cause.site !== undefined || /Cannot select|, at \S+:\d+/.test(cause.text));
  if (isSpecific || isStackOverflow(frames)) return [];
  const [, secondNamed = -1] = frames.slice(0, 8).flatMap(({ symbol }, index) => (symbol ? [index] : []));
  return frames.slice(0, Math.max(cause?.kind === "backend" ? 5 : 3, secondNamed + 1));
}

/** Equal for one bug on one build of the compiler. It holds none of the user's names. */
export function exactIdentity(crash: Crash): string {
  const frames = identifyingFrames(crash).flatMap(({ symbol, place }) => symbol ?? (place || []));
  return JSON.stringify([shapeOfMessage(crash), activityOf(crash), isStackOverflow(crash.frames), frames]);
}

/** Equal for one bug across machines, with or without a symbolizer. */
export function portableIdentity(crash: Crash): (string | undefined)[] {
  const names = identifyingFrames(crash).flatMap((frame) => frameName(frame) ?? []);
  return [shapeOfMessage(crash), activityOf(crash), ...names.slice(0, 2).map((name) => name.replace(/<.*>/, ""))];
}

const OVERLAP = { frames: 3, within: 8 };

/** Whether one crash is where the other is, or in something that was called from there. */
function stacksOverlap(a: Crash, b: Crash): boolean {
  const top = ({ frames }: Crash, count: number) =>
    frames
      .slice(0, count)
      .map(({ symbol, place }) => `${symbol ?? place}\n`)
      .join("");
  const isUnder = (outer: Crash, inner: Crash) => top(inner, OVERLAP.within).includes(top(outer, OVERLAP.frames));
  return [a, b].some((crash) => identifyingFrames(crash).length === 0) || isUnder(a, b) || isUnder(b, a);
}

/** Offsets in two programs that each hold their own copy of LLVM, as lld and llc may, cannot be compared. */
function areOfOtherPrograms(a: Crash, b: Crash): boolean {
  const modules = [a, b].map(({ frames: [top] }) => top?.place.replace(/\+0x.*/, ""));
  return (
    modules[0] !== modules[1] && [a, b].every(({ frames: [top], pass, cause }) => top && !top.symbol && (pass ?? cause))
  );
}

/** Whether two outputs may be of one bug, given that a driver and its front end print different parts. */
export function mayBeSame(a: Crash, b: Crash): boolean {
  const [one, two] = [activityOf(a), activityOf(b)];
  const isAlike = shapeOfMessage(a) === shapeOfMessage(b) && (one === two || !one || !two);
  return isAlike && (stacksOverlap(a, b) || (one === two && areOfOtherPrograms(a, b)));
}

const MAX_MESSAGE_LENGTH = 160;

/** The failure in a few words. */
export function describeFailure(lines: string[], status: number | undefined): string {
  const crash = readCrash(lines);
  const signal = signalOfStatus(status) ?? signalIn(lines.join("\n"))?.number;
  const activity = activityOf(crash);
  const { text = "" } = crash.cause ?? (crash.frames.length === 0 ? crash.error : undefined) ?? {};
  const message = unselectable(text) ? shapeOfMessage(crash) : text.slice(0, MAX_MESSAGE_LENGTH);
  return `${message || describeStop(crash, signal ? `signal ${signal}` : "crash")}${activity ? ` (${activity})` : ""}`;
}

/** "segmentation fault in clang::Sema::SubstStmt". Where the innermost frames have no names, it is "below" the first that has. */
export function describeStop({ frames }: Crash, signal: string): string {
  const names = frames.map(frameName);
  const top = names.find(Boolean);
  const what = isStackOverflow(frames) ? "stack overflow" : signal;
  return top ? `${what} ${names[0] ? "in" : "below"} ${top}` : what;
}
