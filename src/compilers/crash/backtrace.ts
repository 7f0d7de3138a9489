/** A compiler's own stack, as LLVM and GCC print it. */
import { demangle, parseDeclaration } from "../../formats/demangle.js";
import { baseName } from "../../util/paths.js";

export interface NativeFrame {
  /** As printed: mangled or not. */
  symbol?: string;
  /** "libLLVM-14.so.1+0xdda276". It holds for one build only. */
  place: string;
  /** Its number, where the frames are numbered. */
  depth?: number;
}

const FORMS = [
  /^\s*#\W?(?<depth>\d+) 0x[0-9a-f]+ (?:(?<symbol>.+) )?\((?<module>[^()]+)\+(?<offset>0x[0-9a-f]+)\)$/,
  /^\s*#\W?(?<depth>\d+) 0x[0-9a-f]+ (?:(?<symbol>.+) )?(?<module>\S+:\d+:\d+)$/,
  /^\s*#\W?(?<depth>\d+) 0x[0-9a-f]+(?: (?<symbol>.+))?$/,
  /^\s*(?<depth>\d+) +(?<module>\S+) +0x[0-9a-f]{8,16}(?: (?<symbol>.+) \+ \d+)?$/,
  /^\s*(?<module>[^\s([]+)(?:\((?<symbol>[^+]*)\+(?<offset>0x[0-9a-f]+)\))? ?\[(?<address>0x[0-9a-f]+)\]$/,
  /^(?<address>0x[0-9a-f]+) (?<symbol>\S.*)$/,
];

export function nativeFrame(line: string): NativeFrame | undefined {
  if (!line.includes("0x")) return undefined;
  const groups = FORMS.map((form) => form.exec(line.trimEnd())?.groups).find(Boolean);
  if (!groups) return undefined;
  const { symbol, module = "", offset, depth } = groups;
  return {
    ...(symbol && symbol !== "???" && { symbol }),
    place: `${baseName(module)}${offset ? `+${offset}` : ""}`,
    ...(depth && { depth: Number(depth) }),
  };
}

const REPORTING =
  /PrintStackTrace|SignalHandler|CleanupOnSignal|Process(?:::|4)Exit|report_fatal_error|reportFatal|LLVMErrorHandler|llvm_unreachable|^(?:__restore_rt|_sigtramp|g?signal|raise|abort|pthread_kill|__assert_fail|crash_signal|internal_error|diagnostic_impl|diagnostic_context|fancy_abort)\b/;
/** Under `run`, our probe stands between a compiler and libc's `abort`. */
const SYSTEM_LIBRARY = /^lib(?:c|pthread|system_\w+|faultscene)[.-]/;
/** The most frames that signal handlers and error reporting put above the one that failed. */
const MAX_REPORTING_FRAMES = 14;

const isStartUp = ({ symbol = "" }: NativeFrame) => /^(?:main$|_start$|__libc_start)/.test(symbol);

/** The frames below the signal handler, or below the call that reported the error. */
export function faultingFrames(frames: NativeFrame[]): NativeFrame[] {
  const top = frames.slice(0, MAX_REPORTING_FRAMES);
  // A short stack also reaches libc at its other end.
  const end = top.findIndex(isStartUp);
  const last = top
    .slice(0, end < 0 ? undefined : Math.max(end - 1, 0))
    .findLastIndex(({ symbol = "", place }) => REPORTING.test(symbol) || SYSTEM_LIBRARY.test(place));
  // An excerpt that starts in the middle of the stack does not show where it failed.
  return last < 0 && (frames[0]?.depth ?? 0) > 0 ? [] : frames.slice(last + 1).filter((frame) => !isStartUp(frame));
}

/** LLVM prints at most 256 frames, and a stack that fills them with a few has overflowed. */
export function isStackOverflow(frames: NativeFrame[]): boolean {
  return frames.length > 240 && new Set(frames.map(({ symbol, place }) => symbol ?? place)).size < frames.length / 4;
}

/** "clang::Sema::SubstStmt", however the frame was printed. */
export function frameName({ symbol }: NativeFrame): string | undefined {
  return symbol && parseDeclaration(demangle(symbol)).name;
}
