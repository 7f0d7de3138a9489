/** `compare --html`: each disagreement's figures beside a map of where its errors are. */
import { agrees, type Comparison, type TensorComparison } from "../../model/comparison.js";
import { describeComparison, describeTypes, describeVerdict, detailsOf } from "../terminal/comparison.js";
import { divergenceRows, jumpingTensors } from "../terminal/divergence.js";
import { MAP_STYLES, mapFigure } from "./error-map.js";
import { type Content, html, list, pairs, prose, table } from "./markup.js";
import { type PageSection, renderPage, verdictHeading } from "./page.js";

const MAX_SECTIONS = 24;

const STYLES = `
.errors{display:flex;flex-wrap:wrap;gap:1.5rem;align-items:flex-start}
[id^=tensor-] h2{text-transform:none}
.errors>*{flex:1 1 22rem;min-width:0;margin:0}${MAP_STYLES}`;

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
  const drawn = detailed.slice(0, MAX_SECTIONS);
  const linked = (tensor: TensorComparison): Content =>
    drawn.includes(tensor) ? html`<a href="#tensor-${drawn.indexOf(tensor)}">${tensor.name}</a>` : tensor.name;
  const undrawn = detailed.length - drawn.length;
  const hint = `Only the first ${MAX_SECTIONS} that differ have a map. For the other ${undrawn}, compare again with \`--only NAME\`.`;
  const rows = [
    ...ordered.map((tensor) => [linked(tensor), describeTypes(tensor), describeVerdict(tensor), tensor.pattern?.kind]),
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
    lead: [verdictHeading(agree ? "good" : "bad", agree ? "agree" : "differ", [], prose(sentence)), sides],
    sections: [
      {
        id: "all",
        title: "All tensors",
        body: [
          rows.length > 1 && table("All tensors", ["name", "type", "result", "pattern"], rows),
          undrawn > 0 && html`<p class="soft">${prose(hint)}</p>`,
        ],
      },
      ...drawn.map(tensorSection),
      { id: "notes", title: "Notes", body: list(notes.map(prose)) },
    ],
    styles: STYLES,
  });
}
