/** Where in the launch the fault was: the block in its grid, and the lane in its warp. */
import type { Dim3 } from "../../model/common.js";
import type { Finding } from "../../model/report.js";
import { ranges } from "../../util/ranks.js";
import { joined } from "../../util/words.js";
import { dim3, unitName } from "../../wording/phrases.js";
import { type Content, html, type Markup } from "./markup.js";

const MAX_CELLS = 256;
const MAX_LANES = 64;
const NVIDIA_WARP_SIZE = 32;

export function gridAndWarp(finding: Finding): Content {
  return [gridFigure(finding), warpFigure(finding)];
}

const linear = ([x, y, z]: Dim3, [width, height]: Dim3): number => x + width * (y + height * z);

function gridFigure(finding: Finding): Content {
  const { block, blocks = [], kernel: { grid } = {} } = finding;
  if (!block || !grid) return undefined;
  const total = grid[0] * grid[1] * grid[2];
  if (total === 0) return undefined;
  const perCell = Math.ceil(total / MAX_CELLS);
  const marked = new Set([block, ...blocks].map((each) => Math.floor(linear(each, grid) / perCell)));
  const cells = Array.from({ length: Math.ceil(total / perCell) }, (_, at) =>
    marked.has(at) ? html`<i class="hit"></i>` : html`<i></i>`,
  );
  const unit = unitName(finding);
  return figure(
    blocks.length > 1 ? `${blocks.length} ${unit}s failed` : `${unit} ${dim3(block)}`,
    joined([
      `of grid ${dim3(grid)}`,
      perCell > 1 && `${perCell} ${unit}s to a square`,
      blocks.length === 0 && total > 1 && "others may have failed too",
    ]),
    cells,
  );
}

function warpFigure({ warp, thread, kernel, vendor }: Finding): Content {
  const size = warp?.size ?? (vendor === "nvidia" ? NVIDIA_WARP_SIZE : 0);
  const ofThread = thread && kernel?.blockDim && size > 0 ? [linear(thread, kernel.blockDim) % size] : [];
  const faulting = warp?.faultingLanes ?? ofThread;
  const active = warp?.activeLanes;
  if (size > MAX_LANES || (faulting.length === 0 && !active)) return undefined;
  const cells = Array.from({ length: size }, (_, lane) => {
    const kind = faulting.includes(lane) ? "hit" : active && !active.includes(lane) && "idle";
    return html`<i class="${kind}">${lane}</i>`;
  });
  const lanes = `${faulting.length === 1 ? "lane" : "lanes"} ${ranges(faulting)}`;
  const detail = joined([
    `of the faulting ${vendor === "amd" ? "wave" : "warp"}`,
    thread && `thread ${dim3(thread)}`,
    active && `${active.length} of ${size} lanes active`,
  ]);
  return figure(faulting.length > 0 ? lanes : "an unknown lane", detail, cells, "lanes");
}

function figure(what: string, detail: string, cells: Content, kind = ""): Markup {
  return html`<figure>
    <figcaption><b>${what}</b> <span class="soft">${detail}</span></figcaption>
    <div class="cells ${kind}" role="img" aria-label="${what} ${detail}">${cells}</div>
  </figure>`;
}
