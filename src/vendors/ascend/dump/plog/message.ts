/** CANN's messages as they stand in a plog, in a job's output, or in a paste from a terminal. */
import type { LogLine } from "../../../../logs/rule.js";
import { timeIn } from "../../../../logs/time.js";

export interface PlogMessage {
  line: LogLine;
  /** Whole, and without the plog's header or the source position at its end. */
  text: string;
  /** From the message itself. A launcher's prefix may name another process, which only relays it. */
  pid?: number;
  time?: string;
}

const PLOG_HEADER =
  /^.{0,200}?\[(?:ERROR|WARNING|INFO|EVENT|DEBUG)\] ?[A-Z_]+\((\d{1,10}),[^)]{0,64}\):[\d:.-]{20,28} ?(?:\[[\w./-]+:\d+\])?(?:\[tid:\d+\]| ?\d+ \w+:)? ?(?:\[[A-Z]+\]\[[A-Z]+\])?/;
const OWN_PID = /[[(]PID: ?(\d{1,10})[\],]/;
const STAMP = /(20\d\d-\d\d-\d\d-\d\d:\d\d:\d\d\.\d{3})\.(\d{3})/;
const POSITION = /\[FUNC:[^\]]{0,200}\]\[FILE:[^\]]{0,200}\]\[LINE:\d+\](?:\[THREAD:\d+\])?/;
/** Python's `repr` spells line ends out, and some pastes lose them. */
const BETWEEN_MESSAGES = new RegExp(String.raw`${POSITION.source}|\\{1,4}n(?= {2}|E[A-Z\d]\d{4}|The |\[)`);
/** A terminal that is wider than the window it was copied from leaves this wherever a line wrapped. */
const WRAP_PADDING = /(?<=\S) {24,}(?=\S)/g;

/** The long messages, which terminals wrap. */
const WRAPPABLE = /error from device|occurs on the device|extend info|kernel execut|fault kernel_name/;
const ENDED = /\[LINE:\d+\]|(?:subErrType: ?\w+|hash=\d+|para base: ?\w+)\.\s*$/;
const OPENS_MESSAGE =
  /^(?:\s{2}|\s*$|\[(?:ERROR|WARNING|INFO|EVENT|PID)|E[A-Z\d]\d{4}\b|\s?The (?:error|extend)|Trace[Bb]ack|\w+Error:)/;
export const MAX_WRAPPED_LINES = 10;

function unwrapped({ text }: LogLine, following: () => LogLine[]): string {
  let whole = text;
  if (WRAPPABLE.test(text) && !ENDED.test(text)) {
    for (const next of following()) {
      if (ENDED.test(whole) || OPENS_MESSAGE.test(next.text)) break;
      whole += next.text;
    }
  }
  return whole.replace(WRAP_PADDING, "");
}

/** The messages that begin on a line. `following` is called only if the line looks wrapped. */
export function messagesAt(line: LogLine, following: () => LogLine[] = () => []): PlogMessage[] {
  return unwrapped(line, following)
    .split(BETWEEN_MESSAGES)
    .filter((part) => part.trim())
    .map((part) => {
      const header = PLOG_HEADER.exec(part);
      const pid = header?.[1] ?? OWN_PID.exec(part)?.[1];
      const [, millisecond, microsecond] = STAMP.exec(part) ?? [];
      const time = millisecond ? timeIn(millisecond + microsecond).time : line.time;
      return { line, text: part.slice(header?.[0].length).trim(), pid: pid ? Number(pid) : undefined, time };
    });
}

/** A wrap may have eaten any space. */
export function loose(source: string, flags?: string): RegExp {
  return new RegExp(source.replaceAll(" ", " {0,4}"), flags);
}
