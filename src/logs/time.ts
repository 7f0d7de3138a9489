import type { LogLine } from "./rule.js";

const MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];
const CLOCK = String.raw`(?<clock>\d\d:\d\d:\d\d)(?:[.,](?<fraction>\d{1,9}))?`;
const FORMS = [
  // 2025-03-07 11:03:44,669 and its kin, with any separators
  String.raw`(?<year>20\d\d)[-/](?<month>\d\d)[-/](?<day>\d\d)[-T_ ]${CLOCK}(?<zone>Z|[-+]\d\d:?\d\d)?`,
  // glog and c10: E0424 01:11:21.160, where c10 drops the month's zero
  String.raw`\b[IWEF](?<month>\d\d?)(?<day>\d\d) ${CLOCK}`,
  // vLLM: 04-27 17:01:09
  String.raw`\b(?<month>\d\d)-(?<day>\d\d) ${CLOCK}`,
  // syslog, and dmesg -T
  String.raw`\b(?<month>${MONTHS.join("|")}) +(?<day>\d\d?) ${CLOCK}(?: (?<year>20\d\d)\b)?`,
].map((form) => new RegExp(form));
/** A time further into a line is part of the message, not when it was written. */
const HEAD_LENGTH = 100;

/** The first time stamp near the start of a line. */
export function timeIn(line: string): Pick<LogLine, "time" | "clock"> {
  const head = line.slice(0, HEAD_LENGTH);
  if (!/\d:\d\d:\d/.test(head)) return {};
  for (const form of FORMS) {
    const { year, month, day, clock, fraction, zone = "" } = form.exec(head)?.groups ?? {};
    if (!month || !day) continue;
    const date = [MONTHS.indexOf(month) + 1 || month, day].map((part) => String(part).padStart(2, "0")).join("-");
    const moment = fraction ? `${clock}.${fraction}` : clock;
    const time = year && `${year}-${date}T${moment}${zone.replace(/(\d\d)(\d\d)/, "$1:$2")}`;
    return { clock: `${date} ${moment}`, ...(time && { time }) };
  }
  return {};
}
