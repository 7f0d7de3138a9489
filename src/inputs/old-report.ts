/** Reports that release 0.1.0 printed, which have no result line. This is frozen to that layout and its words. */
import { groupsIn, quote } from "../logs/quote.js";
import type { Description, LogMatch, LogRule } from "../logs/rule.js";
import { factsOf } from "../model/facts.js";
import type { Category } from "../model/report.js";
import { describeResult, MARKER, resultLineRule } from "./result-line.js";

// biome-ignore format: a frozen table
const KINDS = new Map(Object.entries<Category>({
  "memory fault": "memory-fault", "misaligned address": "misaligned-address", "device assert": "device-assert",
  "illegal instruction": "illegal-instruction", trap: "trap", hang: "hang", "out of memory": "out-of-memory",
  "hardware fault": "hardware", "bad launch configuration": "launch-config", "compiler crash": "compiler-crash",
  "compile error": "compile-error", "missing API": "missing-api", "broken install": "install",
  "communication failure": "communication", "wrong result": "accuracy",
}));

export const oldReportRule: LogRule = {
  ...resultLineRule,
  id: "faultscene/report",
  triggers: ["scene saved in "],
  pattern: /^scene saved in (?<scene>.+) \([\d.]+ MB\)/,
  context: { before: 80, after: 8 },
  describe: (match) => (match.after.some(({ text }) => text.includes(MARKER)) ? undefined : describeReport(match)),
};

function describeReport(match: LogMatch): Description | undefined {
  const own = match.before.slice(match.before.findLastIndex(({ text }) => text.startsWith("scene saved in ")) + 1);
  const start = own.findIndex(({ text }) => text.startsWith("fault: "));
  const lines = start < 0 ? [] : own.slice(start);
  const [headline] = lines;
  const row = (label: string) => groupsIn(lines, new RegExp(`^ {1,2}${label} {2,}(?<value>\\S.*)`)).value ?? "";
  const [kind = "", vendorName] = row("kind").split(", ");
  const category = KINDS.get(kind);
  const vendor = (["nvidia", "ascend", "amd"] as const).find((name) => name === vendorName?.toLowerCase()) ?? "none";
  const [kernel] = row("kernel").split(/, (?:grid|operator) /);
  if (!headline || !category || !kernel) return undefined;
  const [, rank] = /\brank (\d{1,9})/.exec(row("process")) ?? [];
  const [, pid, host] = /\bpid (\d{1,9})(?: on ([\w.-]+))?/.exec(row("process")) ?? [];
  const process = { rank: rank ? Number(rank) : undefined, pid: pid ? Number(pid) : undefined, host };
  const summary = headline.text.slice("fault: ".length);
  return {
    ...describeResult({ category, vendor, ...process, kernel, summary, scene: match.groups.scene ?? "" }),
    facts: factsOf({ where: row("where"), because: row("because") }, "data"),
    evidence: quote({ ...match, line: headline }, ...lines.slice(1, 4).filter(({ text }) => /\w:\d+\b/.test(text))),
  };
}
