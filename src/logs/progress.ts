/** What the end of a log shows of the job's having gone on after a line. */
import type { LogLine } from "./rule.js";

export interface Sequel {
  /** How many lines follow, less the frames of stacks. */
  lines: number;
  /** Training steps, or the word that the job is done. */
  hasSteps: boolean;
  /** Those, or any other work: a progress bar that moves, requests that are answered. */
  hasProgress: boolean;
  /** Many remarks that are not those of a shutdown. A process that had stopped at an error would not make them. */
  hasRemarks: boolean;
}

const STEP = /loss\w*['"]?[ :=]+['"]?\d+\.\d+/i;
const WORK =
  /\b(?:step|iter(?:ation)?|epoch|batch|round|episode)s?\W{1,6}\d+(?:\W{1,8}\d+)?|\| *\d+\/\d+ \[|\d+it \[|:\d+ - "\w+ .*" 200|throughput\D{1,20}[1-9][\d.]*|[\d.]+ tok(?:ens)?(?:\/s| per second)| PASSED.*/i;
const DONE =
  /training (?:is |has )?(?:complete|finished|done)|(?:finished|completed|done) training|\btrain_runtime\b|^=+ \d+ passed(?!.*(?:failed|error))|^Successfully (?:installed|built) |exits successfully|(?:finished|completed) successfully/i;
/** These say where a job was when it failed, and a tracker sums up a run however it ended. */
const NO_PROGRESS = /^wandb: |error|exception|fail|fault|time(?:d )?out|\bFile "/i;
/** A server that blames a request for an error has lived through it. */
const REFUSAL = /"POST .*" (?:400|413|422)\b/;
/** Far enough for a traceback to lie between. */
const MAX_LINES_TO_REFUSAL = 60;
const FRAME = /^\s{2}|^\s*(?:frame )?#\d|0x[\da-f]{6}/;
/** Ranks that were a step apart print a line or two after one of them has failed. */
const MIN_VALUES = 3;
const MIN_REMARKS = 8;
const SHUTDOWN = /NCCL|shut|terminat|exit|finish|abort|stop|kill|clos|clean|destroy/i;

/** The last line that has enough different values of this pattern on it and after it. */
function lastStretch(lines: LogLine[], pattern: RegExp): number {
  const values = new Set<string>();
  const isEnough = ({ text }: LogLine) => {
    const value = pattern.exec(text)?.[0];
    return value !== undefined && !NO_PROGRESS.test(text) && values.add(value).size === MIN_VALUES;
  };
  return lines.findLast(isEnough)?.number ?? 0;
}

/** From a log's last lines, the sequel of any line of it. */
export function sequelsIn(tail: LogLine[]): (line: number) => Sequel {
  const done = tail.findLast(({ text }) => DONE.test(text) && !NO_PROGRESS.test(text))?.number ?? 0;
  const steps = Math.max(done, lastStretch(tail, STEP));
  const progress = Math.max(steps, lastStretch(tail, WORK));
  const isRemark = (line: LogLine) =>
    (line.isRemark || /\bINFO\b/.test(line.text)) && !SHUTDOWN.test(line.text) && !NO_PROGRESS.test(line.text);
  const remarks = tail.filter(isRemark).at(-MIN_REMARKS)?.number ?? 0;
  const refusals = tail.filter(({ text }) => REFUSAL.test(text));
  const wasRefused = (line: number) =>
    refusals.some(({ number }) => number > line && number <= line + MAX_LINES_TO_REFUSAL);
  const said = tail.filter(({ text }) => /\w/.test(text) && !FRAME.test(text));
  const linesAfter = (line: number) =>
    Math.max(0, (tail[0]?.number ?? 0) - line - 1) +
    said.length -
    1 -
    said.findLastIndex(({ number }) => number <= line);
  return (line) => ({
    lines: linesAfter(line),
    hasSteps: steps > line,
    hasProgress: progress > line || wasRefused(line),
    hasRemarks: remarks > line,
  });
}
