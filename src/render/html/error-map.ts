/** Where in a tensor two results differ, as a picture with its axes. */
import type { ErrorMap, TensorComparison } from "../../model/comparison.js";
import { type Content, html } from "./markup.js";

const SHADES = 4;
/** So that one wrong row stays in sight. */
const LEAST_ROW_PIXELS = 3;

export const MAP_STYLES = `
.map{display:grid;grid-template-columns:auto minmax(0,1fr);gap:4px 8px;color:var(--soft);font:11px var(--mono);white-space:nowrap}
.map svg{display:block;width:100%;overflow:visible}
.map .axis{display:flex;justify-content:space-between}
.map .down{flex-direction:column;text-align:right}.map .across{grid-column:2}
.map path{fill:var(--bad)}.map .close{fill:var(--data);opacity:.3}
.map .extent{fill:var(--well);stroke:var(--line);vector-effect:non-scaling-stroke}
.errors figcaption{margin-top:.6rem;color:var(--soft);font-size:.85em}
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

/** One path for each shade, the palest first, with a rectangle for each run of cells. */
function pathsOf(map: ErrorMap, across: number, down: number): [number, string][] {
  const paths = new Map<number, string>();
  for (let row = 0; row < down; row++) {
    for (let from = 0, to = 0; from < across; from = to) {
      const shade = shadeOf(map, across, row, from);
      while (to < across && shadeOf(map, across, row, to) === shade) to++;
      if (shade !== 0) paths.set(shade, `${paths.get(shade) ?? ""}M${from} ${row}H${to}v1H${from}z`);
    }
  }
  return [...paths].sort(([a], [b]) => a - b);
}

export function mapFigure({ name, map, a }: TensorComparison): Content {
  if (!map) return false;
  const across = Math.ceil(map.columns / map.cellColumns);
  const down = Math.ceil(map.rows / map.cellRows);
  const paths = pathsOf(map, across, down).map(([shade, path]) =>
    shade < 0
      ? html`<path class="close" d="${path}"/>`
      : html`<path opacity="${0.4 + (0.6 * shade) / SHADES}" d="${path}"/>`,
  );
  const axes = a.shape.filter((size) => size > 1).length;
  const total = a.shape.reduce((count, size) => count * size, 1);
  // A vector's last row is short.
  const lastCells = Math.ceil((total - (down - 1) * map.cellRows * map.columns) / map.cellColumns);
  const extent = `M0 0H${across}V${down - 1}H${Math.min(across, lastCells)}V${down}H0z`;
  const [lastRow, plus] = axes < 2 ? [(map.rows - 1) * map.columns, "+"] : [map.rows - 1, ""];
  const layout =
    axes < 2
      ? `One vector of ${total} elements, wrapped: an index is its row's start plus its place across. Cells of`
      : `${map.rows} × ${map.columns} elements${axes > 2 ? ", the last axis across and the others down," : ""} in cells of`;
  return html`<figure><div class="map">
    <div class="axis down"><span>0</span><span>${lastRow > 0 && lastRow}</span></div>
    <svg viewBox="0 0 ${across} ${down}" preserveAspectRatio="none" shape-rendering="crispEdges" role="img"
      style="aspect-ratio:${Math.min(6, Math.max(1, map.columns / map.rows))};min-height:${LEAST_ROW_PIXELS * down}px"
      aria-label="Where ${name} differs">
      <path class="extent" d="${extent}"/>${paths}</svg>
    <div class="axis across"><span>${plus}0</span><span>${plus}${map.columns - 1}</span></div></div>
    <figcaption><span class="swatch"></span>outside tolerance, darker where more are
      <span class="swatch close"></span>differs within tolerance<br>${layout} ${map.cellRows} × ${map.cellColumns}.</figcaption>
    </figure>`;
}
