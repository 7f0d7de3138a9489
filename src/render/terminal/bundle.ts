/** What went into a bundle, and what did not. */
import type { BundleSummary, Withheld } from "../../model/bundle.js";
import { ShareLevel } from "../../model/common.js";
import { shellQuote } from "../../util/shell.js";
import { formatBytes, plural } from "../../util/units.js";
import { joined } from "../../util/words.js";
import { aligned, firstOf, headline, paint, paragraphs, type TerminalStyle } from "./style.js";

const MAX_ROWS = 40;
const REMOVED_NAMES: Record<string, [string, string?]> = {
  token: ["token or key", "tokens and keys"],
  user: ["user name"],
  host: ["host name"],
  id: ["job or device id"],
  path: ["folder"],
  address: ["network address", "network addresses"],
};

export function renderBundleSummary(summary: BundleSummary, style: TerminalStyle): string {
  const { share, out, bytes = 0, included, files, withheld, removed, notes } = summary;
  const block = (title: string, rows: string[][]): string[] => {
    const shown = firstOf(rows, MAX_ROWS, (more) => [`… ${more} more in --json`]);
    return rows.length > 0 ? [paint(title, "bold", style), ...aligned(shown, style)] : [];
  };
  const fileRows = files.map(({ path, role, bytes, masked }) => [
    path,
    formatBytes(bytes),
    joined([role, masked > 0 && `${plural(masked, "private string")} overwritten`]),
  ]);
  const counts = Object.entries(removed).map(([kind, count]) => plural(count, ...(REMOVED_NAMES[kind] ?? [kind])));
  const outcome =
    out === undefined ? "dry run: nothing was written" : `bundle saved in ${shellQuote(out)} (${formatBytes(bytes)})`;
  return paragraphs([
    [paint(`${outcome}; level ${share}`, "bold", style)],
    block(
      "the report holds",
      included.map((part) => [part]),
    ),
    block("files", fileRows),
    block(
      "withheld",
      withheld.toSorted((a, b) => rankOf(a) - rankOf(b)).map((item) => [item.what, whyWithheld(item)]),
    ),
    block("removed", counts.length > 0 ? [[counts.join(", ")]] : []),
    notes.flatMap((note) => headline("note", "cyan", note, style)),
    out === undefined
      ? textLines(summary, style)
      : [
          `Read it before you send it: faultscene explain ${shellQuote(out)}`,
          "The same command with --dry-run prints every text of its JSON and its page.",
        ],
  ]);
}

/** Nothing is cut or folded here. */
function textLines({ texts }: BundleSummary, style: TerminalStyle): string[] {
  const lines = texts.flatMap(({ field, texts }) => {
    const shown = texts.every((text) => !/\s/.test(text))
      ? [texts.join("  ")]
      : texts.flatMap((text) => text.split("\n"));
    return [paint(`  ${field}`, "dim", style), ...shown.map((line) => paint(`    ${line}`, undefined, style))];
  });
  return [paint("every text in the report and the manifest", "bold", style), ...lines];
}

function rankOf({ needs }: Withheld): number {
  return needs ? ShareLevel.options.indexOf(needs) : ShareLevel.options.length;
}

function whyWithheld({ needs, reason }: Withheld): string {
  return needs ? `needs --share ${needs}` : (reason ?? "at every level");
}
