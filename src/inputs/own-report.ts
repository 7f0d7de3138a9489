/** The report that `faultscene run` printed, which may be all that is left once a pod or a scratch disk has gone. */

import { isCollectiveKernel } from "../logs/observation.js";
import { groupsIn, quote } from "../logs/quote.js";
import type { Description, LogLine, LogMatch, LogRule } from "../logs/rule.js";
import { Vendor } from "../model/common.js";
import { factsOf } from "../model/facts.js";
import { signatureOf } from "../model/finding.js";
import { Category } from "../model/report.js";
import { CATEGORY_NAMES, VENDOR_NAMES } from "../wording/phrases.js";

const REPORT_LINES = 80;

export const ownReportRule: LogRule = {
  id: "faultscene/report",
  vendor: "none",
  category: "memory-fault",
  role: "cause",
  // The lines that it was made from say more, where the log has them.
  precedence: -1,
  isIndirect: true,
  triggers: ["scene saved in "],
  pattern: /^scene saved in (?<scene>.+) \([\d.]+ MB\)/,
  summary: "",
  advice: ["This is the report that `faultscene run` printed. Its scene has the rest: `faultscene explain {scene}`."],
  source: "docs/reports.md",
  context: { before: REPORT_LINES },
  describe: describeReport,
};

function describeReport(match: LogMatch): Description | undefined {
  const own = match.before.slice(match.before.findLastIndex(({ text }) => text.startsWith("scene saved in ")) + 1);
  const start = own.findIndex(({ text }) => text.startsWith("fault: "));
  const lines = start < 0 ? [] : own.slice(start);
  const [headline] = lines;
  const row = (label: string) => rowOf(lines, label) ?? "";
  const [kind, vendorName = ""] = row("kind").split(", ");
  const category = Category.options.find((name) => CATEGORY_NAMES[name] === kind);
  const [name] = row("kernel").split(/, (?:grid|operator) /);
  // With no kernel, the report was made from this very log.
  if (!headline || !category || !name) return undefined;
  const [, rank] = /\brank (\d{1,9})/.exec(row("process")) ?? [];
  const [, pid, host] = /\bpid (\d{1,9})(?: on ([\w.-]+))?/.exec(row("process")) ?? [];
  return {
    category,
    ...(category === "hang" && isCollectiveKernel(name) && { role: "aftermath" }),
    vendor: Vendor.options.find((vendor) => VENDOR_NAMES[vendor] === vendorName),
    summary: headline.text.slice("fault: ".length),
    signature: signatureOf("report", category, name),
    kernel: { name },
    process: { rank: rank ? Number(rank) : undefined, pid: pid ? Number(pid) : undefined, host },
    facts: factsOf({ where: row("where"), because: row("because") }, "data"),
    evidence: quote({ ...match, line: headline }, ...lines.slice(1, 4).filter(({ text }) => /\w:\d+\b/.test(text))),
  };
}

function rowOf(lines: LogLine[], label: string): string | undefined {
  return groupsIn(lines, new RegExp(`^ {1,2}${label} {2,}(?<value>\\S.*)`)).value;
}
