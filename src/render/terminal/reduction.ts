/** What `reduce` did, for the terminal. */
import { dirname } from "node:path";
import type { Reduction, SourceSize } from "../../model/compiler.js";
import { shellQuote } from "../../util/shell.js";
import { formatBytes, plural } from "../../util/units.js";
import { clip } from "../../wording/safe-text.js";
import { firstOf, headline, labelled, paragraphs, type Row, type TerminalStyle } from "./style.js";

const MAX_KEPT_SHOWN = 40;
const MAX_KEPT_LENGTH = 200;

const sizeOf = ({ bytes, tokens }: SourceSize) => `${formatBytes(bytes)} (${plural(tokens, "token")})`;

function keptRows({ kept }: Reduction): Row[] {
  if (kept.length === 0) return [{ label: "kept", text: "none of the original names, strings or constants" }];
  const texts = kept.map(({ text }) => `\`${clip(text, MAX_KEPT_LENGTH)}\``);
  return [
    {
      label: "kept",
      text: firstOf(texts, MAX_KEPT_SHOWN, (more) => `… ${more} more in --json`).join(" "),
      tone: "yellow",
      prose: true,
    },
    { label: "", text: "This original text is still there. Check it before you share the files.", prose: true },
  ];
}

export function renderReduction(reduction: Reduction, style: TerminalStyle): string {
  const { finished, failure, checkedBy, files, command, before, after, compilerRuns, seconds, notes } = reduction;
  const result = `${sizeOf(before)} to ${sizeOf(after)} in ${seconds} s and ${plural(compilerRuns, "run")}`;
  const rows = [
    { label: "failure", text: failure },
    { label: "valid", text: checkedBy && `${checkedBy} accepts it` },
    { label: "source", text: files.source },
    { label: "script", text: [files.script, command.map(shellQuote).join(" ")].join("\n").trim() },
    { label: "output", text: files.output && `${files.output}\nIf you can share no source, send this file alone.` },
  ];
  return paragraphs([
    headline(finished ? "reduced" : "interrupted", finished ? "green" : "yellow", result, style),
    labelled(
      rows.flatMap(({ label, text }) => (text ? [{ label, text }] : [])),
      style,
    ),
    labelled([...keptRows(reduction), ...notes.map((text) => ({ label: "note", text, prose: true }))], style),
    files.output ? [`Make a bug report: faultscene bundle ${shellQuote(dirname(files.output))} --out report.zip`] : [],
  ]);
}
