/** CUDA names for the terminal. */
import type { ApiEntry, ApiResult } from "../../model/api.js";
import { plural } from "../../util/units.js";
import { aligned, headline, labelled, paint, paragraphs, type Row, type TerminalStyle } from "./style.js";

const KINDS = { runtime: "Runtime", driver: "Driver", library: "CUDA-X", device: "device code", unknown: "" };

const WRAPPERS = "the published scale-library-wrappers";

const row = (label: string, text: string | undefined): Row[] => (text ? [{ label, text, prose: true }] : []);

function inRocm({ equivalents, constant }: ApiEntry): string {
  if (constant) return "not kept for constants: see HIPIFY's tables";
  return equivalents.map(({ name, library }) => `${name} (${library})`).join(", ");
}

function installedText({ installed, link, header, cause }: ApiEntry): string | undefined {
  if (!installed?.exports) return cause?.text;
  return `${installed.path} exports it, so a build that misses it lacks \`${link}\` or <${header}>`;
}

function entryLines(entry: ApiEntry, style: TerminalStyle): string[] {
  const { name, kind, library, listed, link, header, added, removed, scale, wrapped, prototype } = entry;
  if (kind === "unknown") return headline(name, "yellow", "not a name of CUDA or its libraries", style);
  const what = `${library}${kind === "library" ? ", a CUDA-X library" : ""}`;
  const rows = [
    ...row("releases", [added && `added in ${added}`, removed && `removed in ${removed}`].filter(Boolean).join(", ")),
    ...row("build with", link && `<${header}> and ${link}`),
    ...row("declared", prototype && `${prototype.text}, in ${prototype.path}`),
    ...row("installed", installedText(entry)),
    ...row("in SCALE", scale && `${scale}, by its published API list`),
    ...row(
      "wrapped",
      wrapped === undefined
        ? ""
        : wrapped
          ? `yes, in ${WRAPPERS}`
          : `not in ${WRAPPERS}; SCALE itself may be ahead of it`,
    ),
    ...row("in ROCm", inRocm(entry) || "no equivalent in the tables"),
  ];
  const unlisted = listed || prototype ? "" : ", by its prefix alone: the tables lack it";
  return [...headline(name, "bold", what + unlisted, style), ...labelled(rows, style)];
}

function draftLines(title: string, text: string, style: TerminalStyle): string[] {
  const lines = text.trimEnd().split("\n");
  return [`  ${paint(title, "cyan", style)}`, ...lines.map((line) => line && `    ${paint(line, undefined, style)}`)];
}

function draftBlocks({ report, wrapper }: ApiEntry, style: TerminalStyle): string[][] {
  const tracker = "if SCALE lacks it, a report for github.com/spectral-compute/scale-validation/issues";
  const place = `a wrapper for ${wrapper?.folder} in github.com/spectral-compute/scale-library-wrappers`;
  return [report ? draftLines(tracker, report, style) : [], wrapper ? draftLines(place, wrapper.text, style) : []];
}

/** What would stop this import from working under SCALE, or here. */
function gapOf({ installed, scale, kind, equivalents, listed }: ApiEntry): string {
  if (installed && !installed.exports) return `not in ${installed.path}`;
  if (scale === "missing") return "missing from SCALE's API list";
  return kind === "library" && listed && equivalents.length === 0 ? "no ROCm equivalent" : "";
}

function scanCells(entry: ApiEntry): string[] {
  const { name, equivalents, wrapped, uses } = entry;
  // An installed library has settled what the published wrappers only suggest.
  const remark = gapOf(entry) || (wrapped === false && !entry.installed ? "no published wrapper" : "");
  const where = uses ? [`${uses.file}:${uses.line}${uses.count > 1 ? ` and ${uses.count - 1} more` : ""}`] : [];
  return [name, equivalents[0]?.name ?? "", remark, ...where];
}

function scanBlocks({ binary, sources, entries }: ApiResult, style: TerminalStyle): string[][] {
  const libraries = [...new Set(entries.map(({ library }) => library))];
  const groups = libraries.map((library) => {
    const members = entries.filter((entry) => entry.library === library);
    const tones = members.map((entry) => (gapOf(entry) ? "yellow" : undefined));
    const title = `${library} (${KINDS[members[0]?.kind ?? "unknown"]}): ${plural(members.length, "function")}`;
    return [paint(title, "cyan", style), ...aligned(members.map(scanCells), style, (at) => tones[at])];
  });
  const gaps = entries.filter(gapOf).length;
  const next = gaps > 0 ? ": `faultscene api NAME…` drafts their reports" : "";
  const subject = sources ? `${sources.path} (${plural(sources.files, "source file")}) uses` : `${binary} imports`;
  const total = `${subject} ${plural(entries.length, "CUDA function")}, with ${plural(gaps, "known gap")}${next}`;
  return [...groups, [paint(total, "bold", style)]];
}

export function renderApi(result: ApiResult, style: TerminalStyle): string {
  const blocks =
    result.binary || result.sources
      ? scanBlocks(result, style)
      : result.entries.flatMap((entry) => [entryLines(entry, style), ...draftBlocks(entry, style)]);
  return paragraphs([...blocks, result.notes.flatMap((note) => headline("note", "cyan", note, style))]);
}
