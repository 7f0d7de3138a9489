import type { Timestamp } from "./rule.js";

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
const ZONE = /(?:Z|[-+]\d\d:\d\d)$/;
const DAY_MS = 86_400_000;
/** Dates with no year are read in 2000, which has every date. */
const YEAR_MS = 366 * DAY_MS;

/** The first time stamp near the start of a line. */
export function timeIn(line: string): Timestamp {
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

/**
 * Milliseconds from `b` to `a`, or NaN if either has no time. Zones count when both have one, and so do years.
 * Without years, the two lie the shorter way round the calendar, so that January follows December.
 */
export function elapsed(a: Timestamp, b: Timestamp): number {
  if (a.time && b.time) {
    const haveZones = ZONE.test(a.time) && ZONE.test(b.time);
    const instant = (time: string) => Date.parse(haveZones ? time : `${time.replace(ZONE, "")}Z`);
    return instant(a.time) - instant(b.time);
  }
  const instant = ({ clock }: Timestamp) => (clock ? Date.parse(`2000-${clock.replace(" ", "T")}Z`) : Number.NaN);
  const difference = instant(a) - instant(b);
  return difference - YEAR_MS * Math.round(difference / YEAR_MS);
}

/** Milliseconds between two lines, either way, by their clocks or else by the kernel's. NaN if neither tells. */
export function timeBetween(a: Timestamp, b: Timestamp): number {
  return Math.abs(a.clock && b.clock ? elapsed(a, b) : 1000 * (Number(a.uptime) - Number(b.uptime)));
}

/** Negative if `a` is earlier; 0 or NaN if their times do not tell. */
export function compareTimes(a: Timestamp, b: Timestamp, inOneFile: boolean): number {
  const difference = elapsed(a, b);
  // A kernel log covers months, and may name no year. Its own order is then the better guide.
  if (inOneFile && !(a.time && b.time) && Math.abs(difference) > 31 * DAY_MS) return 0;
  // Date.parse stops at milliseconds.
  const fraction = ({ clock = "" }: Timestamp) => Number(`0.${clock.split(".")[1] ?? ""}`);
  return difference === 0 ? fraction(a) - fraction(b) : difference;
}
