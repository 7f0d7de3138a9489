/** Who waits for whom: where the waits end, then an arrow for each wait. */
import type { Finding } from "../../model/report.js";
import { describeNodes, type WaitNode } from "../../model/waits.js";
import { groupBy } from "../../util/lists.js";
import { plural } from "../../util/units.js";
import { foldWaits } from "../../wording/waits.js";
import { type Content, html, type Markup, prose } from "./markup.js";

const MAX_ARROWS = 48;

export function waitPicture({ waits: graph }: Finding): Content {
  const waits = foldWaits(graph);
  if (!graph || waits.length === 0) return undefined;
  const nodesAt = (places: number[]): WaitNode[] => places.flatMap((at) => graph.nodes[at] ?? []);
  const ends = new Set(nodesAt([...graph.roots, ...graph.cycles.flat()]));
  const boxes = (nodes: WaitNode[]): Markup => {
    const parts = [...groupBy(nodes, (node) => (ends.has(node) ? "end" : "waiter"))];
    return html`<span class="nodes">${parts.map(([kind, some]) => html`<b class="${kind}">${describeNodes(some)}</b>`)}</span>`;
  };
  const roots = [...groupBy(nodesAt(graph.roots), ({ state, text }) => text ?? state)].map(
    ([text, nodes]) => html`<p class="root">${boxes(nodes)} ${prose(text)}</p>`,
  );
  const cycles = graph.cycles.map((cycle) => html`<p class="root">${boxes(nodesAt(cycle))} wait for each other</p>`);
  const arrows = waits
    .slice(0, MAX_ARROWS)
    .map(
      ({ from, to, verb, where }) =>
        html`<li>${boxes(from)}<span class="arrow${verb.startsWith("may") && " doubtful"}">${verb} ${where} for</span>${boxes(to)}</li>`,
    );
  const more = waits.length - arrows.length;
  return html`${roots}${cycles}<ol class="waits">${arrows}</ol>
    <p class="soft">Nearest to where the waits end first.${more > 0 && ` ${plural(more, "more wait")} in the JSON.`}</p>`;
}
