/** The barriers of a deadlock: for each, the warps that wait on it, how far it has filled, and who should fill it. */
import type { AwaitedBarrier, StuckBlocks, WarpsAt } from "../../model/barriers.js";
import type { Finding } from "../../model/report.js";
import {
  acrossCluster,
  barrierName,
  barrierState,
  describeBlocks,
  describeWarps,
  placeOfWarps,
} from "../../wording/barriers.js";
import { type Content, html, type Markup } from "./markup.js";

function lines(all: WarpsAt[] = [], role: "waiters" | "arrivers", verb: string): Content {
  const items = all.map(
    (
      some,
    ) => html`<li><b>${describeWarps(some.warps)}</b> <span class="soft">${verb}${acrossCluster(some)} at ${placeOfWarps(some)}</span>
      ${some.at.source && html`<code>${some.at.source.trim()}</code>`}</li>`,
  );
  return items.length > 0 && html`<ul class="${role}">${items}</ul>`;
}

function barrierBox(barrier: AwaitedBarrier, isBlamed: boolean): Markup {
  const { count, arrived, waiters, arrivers } = barrier;
  // Only the bytes that are lacking are known, so there is no bar for them.
  const filled = count && arrived !== undefined && arrived < count && ((100 * arrived) / count).toFixed(2);
  const meter = filled && html`<span class="share"><i style="width: ${filled}%"></i></span>`;
  return html`<li class="barrier${isBlamed && " blamed"}">${lines(waiters, "waiters", "")}<span class="arrow">waiting on</span>
    <div class="gate"><b>${barrierName(barrier)}</b>${meter || undefined}<span class="state">${barrierState(barrier)}</span>
    ${lines(arrivers, "arrivers", "arriving")}</div></li>`;
}

/** Each warp of the block, marked by what it does. */
function warpStrip({ barriers, exited }: StuckBlocks, isFirst: boolean): Markup {
  const waiting = barriers.flatMap(({ waiters }, at) =>
    waiters.flatMap(({ warps }) => warps.map((warp) => ({ warp, kind: isFirst && at === 0 ? "hit" : "held" }))),
  );
  const all = [...waiting, ...exited.map((warp) => ({ warp, kind: "idle" }))].sort((a, b) => a.warp - b.warp);
  const gone = exited.length > 0 && html`<span class="soft exited">exited: ${describeWarps(exited)}</span>`;
  return html`<p class="warps">warps&nbsp;${all.map(({ warp, kind }) => html`<i class="${kind}">${warp}</i>`)}${gone}</p>`;
}

export function barrierPicture({ barriers: groups = [] }: Finding): Content {
  return groups.map(
    (group, place) => html`<div class="stuck"><h3>${describeBlocks(group)}</h3>${warpStrip(group, place === 0)}
      <ol class="barriers">${group.barriers.map((barrier, at) => barrierBox(barrier, place === 0 && at === 0))}</ol></div>`,
  );
}
