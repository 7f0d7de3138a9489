/** A report as a compiler's diagnostic: the answer first, in a screenful. */
import type { Finding, Report } from "../../model/report.js";
import { shellQuote } from "../../util/shell.js";
import { plural } from "../../util/units.js";
import { joined } from "../../util/words.js";
import { NO_FAULT, NO_FAULT_DETAIL, otherNotes } from "../../wording/phrases.js";
import { endingBlocks, findingBlocks, tableLines } from "./finding.js";
import { aligned, firstOf, headline, paint, paragraphs, type TerminalStyle } from "./style.js";

export type { TerminalStyle };

const FULL_FINDINGS = 3;
const LISTED_FINDINGS = 20;
const MAX_NOTES = 12;
const MAX_TABLE_ROWS = 60;

export function renderTerminal(report: Report, style: TerminalStyle = { colour: false }): string {
  const { findings, ending, tables = [] } = report;
  const shownNotes = firstOf(otherNotes(report), MAX_NOTES, (more) => `… ${more} more notes in --json`);
  // With one finding, the scene is the one that the user has just named.
  const full = findings.length === 1 ? findings.map(({ scene: _, ...rest }) => rest) : findings.slice(0, FULL_FINDINGS);
  return paragraphs([
    ...(ending ? endingBlocks(ending, style) : []),
    findings.length === 0 && !ending ? headline(NO_FAULT, "green", NO_FAULT_DETAIL, style) : [],
    ...full.flatMap((finding) => findingBlocks(finding, style)),
    otherFindings(findings.slice(FULL_FINDINGS), style),
    ...tables.map((table) => tableLines(table, style, MAX_TABLE_ROWS)),
    shownNotes.flatMap((note) => headline("note", "cyan", note, style)),
  ]);
}

function otherFindings(findings: Finding[], style: TerminalStyle): string[] {
  if (findings.length === 0) return [];
  const rows = findings.map(({ category, summary, scene }) => [
    category,
    joined([summary, scene && `(${scene})`], " "),
  ]);
  return [
    paint(`${plural(findings.length, "more fault")}; \`faultscene group\` counts them by signature`, "bold", style),
    ...aligned(
      firstOf(rows, LISTED_FINDINGS, (more) => [`… ${more} more in --json`]),
      style,
    ),
  ];
}

export interface SceneFooter {
  /** As the user would type it. */
  folder: string;
  bytes: number;
  /** The scene's first finding, which decides what can be done next. */
  finding?: Finding;
}

/** What `run` prints under the report: where the scene is, and the commands that apply to it. */
export function renderSceneFooter({ folder, bytes, finding }: SceneFooter, style: TerminalStyle): string {
  const scene = shellQuote(folder.startsWith("-") ? `./${folder}` : folder);
  const hasLaunch =
    finding?.vendor === "nvidia" &&
    finding.basis === "dump" &&
    finding.kernel?.blockDim !== undefined &&
    !finding.compiler;
  const hasReproducer =
    finding?.compiler && finding.basis === "dump" && finding.facts?.some(({ id }) => id === "reproducer");
  const next = [
    ...(hasLaunch ? [["run this kernel alone", `replay ${scene}`]] : []),
    ...(hasReproducer ? [["shrink the reproducer", `reduce ${scene} --out reduced`]] : []),
    ["see it as a page", `explain ${scene} --html report.html`],
    ["make a bug report", `bundle ${scene} --out report.zip`],
  ];
  const megabytes = Math.max(bytes / 1e6, 0.1).toFixed(1);
  const rows = next.map(([purpose = "", command]) => [purpose, `faultscene ${command}`]);
  return paragraphs([[paint(`scene saved in ${scene} (${megabytes} MB)`, "bold", style), ...aligned(rows, style)]]);
}
