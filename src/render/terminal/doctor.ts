/** A checkup for the terminal: problems and their fixes first. */
import type { CaptureAbility, Checkup, Problem, ToolOutput } from "../../model/doctor.js";
import { plural } from "../../util/units.js";
import { VENDOR_NAMES } from "../../wording/phrases.js";
import { headline, labelled, paint, paragraphs, type Row, type TerminalStyle } from "./style.js";

const STATUS = { ok: "", failed: " (failed)", timeout: " (no answer)" };

function problemLines({ severity, summary, evidence, fix }: Problem, style: TerminalStyle): string[] {
  const rows: Row[] = [
    ...evidence.map((text, at) => ({ label: at === 0 ? "seen" : "", text })),
    ...fix.map(
      (text, at): Row => ({ label: at === 0 ? "fix" : "", text, tone: text.startsWith("#") ? "dim" : "bold" }),
    ),
  ];
  return [...headline(severity, severity === "error" ? "red" : "yellow", summary, style), ...labelled(rows, style)];
}

function captureRows({ vendor, level, limits }: CaptureAbility): Row[] {
  const ability = level ? `saves faults at levels up to \`${level}\`` : "saves only the output, and compiler crashes";
  const label = vendor === "none" ? "run" : `run, on ${VENDOR_NAMES[vendor]}`;
  return [{ label, text: ability }, ...limits.map((text) => ({ label: "", text, prose: true }))];
}

function toolLines({ command, status, output }: ToolOutput, style: TerminalStyle): string[] {
  const lines = output.trimEnd().split(/\r?\n/);
  return [
    paint(`$ ${command.join(" ")}${STATUS[status]}`, "cyan", style),
    ...lines.map((line) => paint(line, undefined, style)),
  ];
}

function verdict(problems: Problem[], style: TerminalStyle): string {
  const count = (severity: Problem["severity"]) =>
    plural(problems.filter((problem) => problem.severity === severity).length, severity);
  return problems.length === 0 ? paint("no problems found", "green", style) : `${count("error")}, ${count("warning")}`;
}

export function renderCheckup(checkup: Checkup, style: TerminalStyle, verbose = false): string {
  const { problems, facts, capture, tools, notes } = checkup;
  const names = [...new Set(tools.map(({ command, status }) => command[0] + STATUS[status]))].join(", ");
  const rows = [
    ...facts.map(({ label, value }) => ({ label, text: value })),
    ...(names ? [{ label: "tools", text: verbose ? names : `${names}; --verbose shows their output` }] : []),
    ...capture.flatMap(captureRows),
  ];
  return paragraphs([
    ...problems.map((problem) => problemLines(problem, style)),
    labelled(rows, style),
    ...(verbose ? tools.map((tool) => toolLines(tool, style)) : []),
    notes.flatMap((note) => headline("note", "cyan", note, style)),
    [verdict(problems, style)],
  ]);
}
