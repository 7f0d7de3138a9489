/** The one line in which a compiler says why it stopped. */

export interface ErrorLine {
  kind: "backend" | "assertion" | "unreachable" | "internal" | "error";
  text: string;
  /** Where in the compiler's own source: "Casting.h:662". */
  site?: string;
  /** Where in the user's. */
  file?: string;
  line?: number;
}

const PLACE = String.raw`(?<file>(?:[A-Z]:)?[^\s:"(]+)"?:(?<line>\d{1,9})(?::\d+)?`;

const FATAL: [ErrorLine["kind"], RegExp][] = [
  ["backend", /(?:error in backend|LLVM ERROR): (?<text>.+)/],
  ["assertion", /(?<![^\s/\\])(?<site>[\w+-]+\.\w+:\d+): .*?Assertion [`'](?<text>.*)' failed/],
  ["assertion", /Assertion failed: (?<text>.*), file .*?(?<![^\s/\\])(?<site>[\w+-]+\.\w+, line \d+)/],
  ["unreachable", /(?<text>UNREACHABLE executed)(?: at \S*?(?<site>[\w+-]+\.\w+:\d+))?/],
  [
    "internal",
    /(?<!\S)(?<file>[^\s(]+)\((?<line>\d{1,9})\): (?:internal error|error(?=: Internal Compiler)): (?<text>.+)/,
  ],
  ["internal", new RegExp(String.raw`(?:(?<!\S)${PLACE}: )?internal compiler error: (?<text>.+)`)],
  [
    "internal",
    /(?<text>Internal Compiler Error.*|(?<=fatal error C1001: ).+|(?<=ptxas fatal\s*: )(?:\(C\d+\) )?Internal (?:compiler )?error.*)/,
  ],
];

const ORDINARY = [
  /^(?:ptxas|nvlink) (?:.+?, line (?<line>\d{1,9}); )?(?:error|fatal) *: (?<text>.+)/,
  /^loc\(.*?\): error: (?<text>.+)/,
  /(?<!\S)(?<file>[^\s(]+)\((?<line>\d{1,9})\): (?:catastrophic )?error(?: #[\w-]+)?: (?<text>.+)/,
  new RegExp(String.raw`(?<!\S)${PLACE}: (?:in function .*?: |(?:fatal )?error: )(?<text>.+)`),
  /^(?:\S+: )?(?:fatal )?error: (?<text>.+)/,
];

/** What drivers and pass managers add after any failure. */
const WRAPPER =
  /command failed|unable to execute command|Failures have been detected|A signal was caught|Failed to run \w+|assembly aborted|signal terminated/;

function errorLineFrom(kind: ErrorLine["kind"], groups: Record<string, string | undefined>): ErrorLine {
  const { text = "", site, file, line } = groups;
  return {
    kind,
    text: text.trim(),
    ...(site && { site: site.replace(", line ", ":") }),
    ...(file && { file }),
    ...(line && { line: Number(line) }),
  };
}

/** A line that shows the compiler itself failing. */
export function fatalError(line: string): ErrorLine | undefined {
  for (const [kind, pattern] of FATAL) {
    const groups = pattern.exec(line)?.groups;
    if (groups) return errorLineFrom(kind, groups);
  }
  return undefined;
}

/** A line in which it refuses its input. */
export function ordinaryError(line: string): ErrorLine | undefined {
  if (!/error|fatal/.test(line) || WRAPPER.test(line) || fatalError(line)) return undefined;
  const groups = ORDINARY.map((pattern) => pattern.exec(line)?.groups).find(Boolean);
  return groups && errorLineFrom("error", groups);
}

/** "AtomicLoad" or "intrinsic %llvm.nvvm.shfl", of a failure to select an instruction. */
export function unselectable(text: string): string | undefined {
  return /Cannot select: (?:(intrinsic \S+)|.*? = ([\w:]+))/.exec(text)?.slice(1).find(Boolean);
}

/** A message without what changes as the code is edited: the user's names, types, positions and numbers. */
export function shapeOfError({ kind, text, site }: ErrorLine): string {
  if (kind === "assertion" || kind === "unreachable") return `${site?.replace(/:\d+$/, "")} ${text}`;
  if (unselectable(text)) return `Cannot select: ${unselectable(text)}`;
  return text
    .replace(/(?<!\w)(?:'[^']*'|"[^"]*"|‘[^’]*’)/g, (quoted) => (/^.\w*\.[\w.]+.$/.test(quoted) ? quoted : "_"))
    .replace(/\(in function: .*|\S*\/|[%@][\w.$]+|\b_Z\w+/g, "")
    .replace(/0x[0-9a-f]+|\b\d+/g, "#");
}
