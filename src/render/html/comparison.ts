/** `compare --html`: each disagreement's figures beside a map of where its errors are. */
import { agrees, type Comparison, type ErrorMap, type TensorComparison } from "../../model/comparison.js";
import { describeComparison, describeTypes, describeVerdict, detailsOf } from "../terminal/comparison.js";
import { divergenceRows, jumpingTensors } from "../terminal/divergence.js";
import { type Content, html, list, pairs, prose, table } from "./markup.js";
import { type PageSection, renderPage, verdictHeading } from "./page.js";

const MAX_SECTIONS = 24;
const SHADES = 4;

const STYLES = `
.errors{display:flex;flex-wrap:wrap;gap:1.5rem;align-items:flex-start}
.errors>*{flex:1 1 22rem;min-width:0;margin:0}
.errors svg{display:block;width:100%;background:var(--well);outline:1px solid var(--line)}
.errors figcaption{margin-top:.6rem;color:var(--soft);font-size:.85em}
.errors path{fill:var(--bad)}.errors path.close{fill:var(--data);opacity:.3}
.swatch{display:inline-block;width:.8em;height:.8em;margin-right:.3em;background:var(--bad)}
.swatch.close{background:var(--data);opacity:.3}`;

/** 0 for a cell with no difference, -1 for one within tolerance, and up to `SHADES` by its share of mismatches. */
function shadeOf(map: ErrorMap, across: number, row: number, column: number): number {
  const height = Math.min(map.cellRows, map.rows - row * map.cellRows);
  const width = Math.min(map.cellColumns, map.columns - column * map.cellColumns);
  const mismatched = map.mismatched[row * across + column] ?? 0;
  if (mismatched > 0) return Math.ceil((SHADES * mismatched) / (height * width));
  return map.close[row * across + column] ? -1 : 0;
}

/** One path for each shade, with a rectangle for each run of cells. */
function pathsOf(map: ErrorMap, across: number, down: number): Map<number, string> {
  const paths = new Map<number, string>();
  for (let row = 0; row < down; row++) {
    for (let from = 0, to = 0; from < across; from = to) {
      const shade = shadeOf(map, across, row, from);
      while (to < across && shadeOf(map, across, row, to) === shade) to++;
      if (shade !== 0) paths.set(shade, `${paths.get(shade) ?? ""}M${from} ${row}H${to}v1H${from}z`);
    }
  }
  return paths;
}

function mapFigure({ name, map, a }: TensorComparison): Content {
  if (!map) return false;
  const across = Math.ceil(map.columns / map.cellColumns);
  const down = Math.ceil(map.rows / map.cellRows);
  const paths = [...pathsOf(map, across, down)].map(([shade, path]) =>
    shade < 0
      ? html`<path class="close" d="${path}"/>`
      : html`<path opacity="${0.4 + (0.6 * shade) / SHADES}" d="${path}"/>`,
  );
  const axes = a.shape.filter((size) => size > 1).length;
  const layout =
    axes > 2 ? ": the last axis runs across, and the others down" : axes < 2 ? ": one vector, wrapped" : "";
  return html`<figure>
    <svg viewBox="0 0 ${across} ${down}" preserveAspectRatio="none" shape-rendering="crispEdges" role="img"
      style="aspect-ratio:${Math.min(6, Math.max(1, map.columns / map.rows))}" aria-label="Where ${name} differs">${paths}</svg>
    <figcaption><span class="swatch"></span>outside tolerance, darker where more are
      <span class="swatch close"></span>differs within tolerance<br>
      ${map.rows} × ${map.columns} elements in cells of ${map.cellRows} × ${map.cellColumns}${layout}.</figcaption>
    </figure>`;
}

function tensorSection(tensor: TensorComparison, position: number): PageSection {
  const details = detailsOf(tensor).map(({ label, text }): [string, Content] => [label, prose(text)]);
  const facts = pairs([["tensor", describeTypes(tensor)], ["result", describeVerdict(tensor)], ...details]);
  return {
    id: `tensor-${position}`,
    title: tensor.name,
    body: html`<div class="errors">${mapFigure(tensor)}${facts}</div>`,
  };
}

export function renderComparisonPage(comparison: Comparison): string {
  const { a, b, agree, tensors, onlyInA, onlyInB, notes } = comparison;
  const wrong = tensors.filter((tensor) => !agrees(tensor));
  const ordered = [...new Set([...jumpingTensors(comparison), ...wrong, ...tensors])];
  const detailed = ordered.filter((tensor) => !agrees(tensor) || tensor.map || tensors.length === 1);
  const rows = [
    ...ordered.map((tensor) => [tensor.name, describeTypes(tensor), describeVerdict(tensor), tensor.pattern?.kind]),
    ...onlyInA.map((name) => [name, "", "only in A"]),
    ...onlyInB.map((name) => [name, "", "only in B"]),
  ];
  const sentence = describeComparison(comparison);
  const sides = pairs([
    ["A", a],
    ["B, the reference", b],
    ...divergenceRows(comparison).map(({ label, text }): [string, Content] => [label, prose(text)]),
  ]);
  return renderPage({
    title: `${a} against ${b}`,
    lead: [verdictHeading(agree ? "good" : "bad", agree ? "agree" : "differ", [], sentence), sides],
    sections: [
      ...detailed.slice(0, MAX_SECTIONS).map(tensorSection),
      {
        id: "all",
        title: "All tensors",
        body: rows.length > 1 && table("All tensors", ["name", "type", "result", "pattern"], rows),
      },
      { id: "notes", title: "Notes", body: list(notes.map(prose)) },
    ],
    styles: STYLES,
  });
}
