import type { Report } from "../model/report.js";

export interface TerminalStyle {
  colour: boolean;
}

export function renderTerminal(report: Report, _style: TerminalStyle): string {
  return [...report.findings.map((finding) => `fault: ${finding.summary}`), ...report.notes, ""].join("\n");
}
