/** The trail of a bad value: each element, and between them what wrote the one from the other. */
import type { Finding } from "../../model/report.js";
import type { WriterText } from "../../model/writers.js";
import { elementIs } from "../../wording/operands.js";
import { trailPlaces } from "../../wording/writers.js";
import { type Content, html, type Markup, prose } from "./markup.js";

function stepItem(step: WriterText): Markup {
  const places = trailPlaces(step).map(
    ({ label, frame }) =>
      html`<p><span class="soft" title="${frame.file}">${label}</span>${frame.source && html`<code>${frame.source.trim()}</code>`}</p>`,
  );
  return html`<li class="step${step.flawed && " flawed"}"><p>${prose(step.text)}</p>${places}</li>
    ${step.source && html`<li class="nodes"><b>${prose(step.source)}</b></li>`}`;
}

export function writerTrail({ cause, causes }: Finding): Content {
  const element = causes?.find(({ writers }) => writers)?.element;
  if (!cause?.trail || !element) return undefined;
  return html`<ol class="trail"><li class="nodes"><b class="end">${prose(elementIs(element))}</b></li>${cause.trail.map(stepItem)}</ol>
    <p class="soft">The latest first.</p>`;
}
