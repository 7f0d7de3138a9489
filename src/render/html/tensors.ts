/** The kernel's arguments: a card for each tensor, and a table of them all. */
import type { Finding } from "../../model/report.js";
import type { TensorSummary } from "../../model/tensor.js";
import { formatBytes } from "../../util/units.js";
import { joined } from "../../util/words.js";
import * as say from "../../wording/phrases.js";
import { type Content, html, type Markup, prose, table } from "./markup.js";

const MAX_CARDS = 48;
const MAX_BAD_ELEMENTS = 6;
const BAR_HEIGHT = 40;

export function tensorCards(finding: Finding): Content {
  const tensors = say.buffersOf(finding).filter(({ buffer }) => buffer?.shape || buffer?.summary);
  return (
    tensors.length > 0 &&
    html`<div class="tensors">${tensors.slice(0, MAX_CARDS).map((tensor) => card(tensor, finding))}</div>`
  );
}

function card({ name, index, whole, buffer = {} }: say.NamedBuffer, finding: Finding): Markup {
  const { summary, strides, bytes, savedBytes } = buffer;
  const element = finding.cause?.element;
  const culprit = whole && element?.argument === index ? [element] : [];
  const outliers = (summary?.outliers ?? []).filter((other) => other.index.join() !== culprit[0]?.index.join());
  const bad = [...culprit, ...outliers].slice(0, MAX_BAD_ELEMENTS);
  const blame = whole ? say.describeBlame(finding, index) : "";
  const involved = culprit.length > 0 || (whole && finding.access?.argument === index);
  const layout = joined([
    bytes !== undefined && formatBytes(bytes),
    strides && `strides (${strides.join(", ")})`,
    bytes !== undefined && savedBytes !== undefined && savedBytes < bytes && `${formatBytes(savedBytes)} saved`,
  ]);
  return html`<article class="tensor${involved && " involved"}">
    <h3><code>${name}</code><code class="shape">${say.describeShape(buffer)}</code></h3>
    <p class="soft">${layout}</p>
    ${summary?.histogram && histogram(summary.histogram, name, buffer.dtype)}
    <p>${prose(say.bufferRemarks(buffer, name))}</p>
    ${blame && html`<p class="bad">${blame}</p>`}
    ${bad.map(({ index, value }) => html`<p class="bad"><code>${name}[${index.join(", ")}] = ${value}</code></p>`)}
  </article>`;
}

/** Heights are square roots, so that a bin of one element shows beside a bin of a million. */
function histogram(bins: NonNullable<TensorSummary["histogram"]>, name: string, dtype = ""): Content {
  const { from, counts } = bins;
  // The last bin of integers ends before `to`.
  const to = bins.last ?? (/int|bool/.test(dtype) ? bins.to - 1 : bins.to);
  const most = Math.max(...counts);
  if (!(most > 0)) return undefined;
  const short = (value: number): string => String(Number.isSafeInteger(value) ? value : Number(value.toPrecision(4)));
  const bars = counts.map((count, at) => {
    const height = Math.max(1.5, Math.round(BAR_HEIGHT * Math.sqrt(count / most)));
    return (
      count > 0 &&
      html`<rect x="${at}.06" y="${BAR_HEIGHT - height}" width=".88" height="${height}"><title>${count}</title></rect>`
    );
  });
  return html`<figure class="histogram">
    <svg viewBox="0 0 ${counts.length} ${BAR_HEIGHT}" preserveAspectRatio="none" role="img"
      aria-label="Histogram of ${name}, from ${short(from)} to ${short(to)}">${bars}</svg>
    <figcaption><span>${short(from)}</span><span>${short(to)}</span></figcaption>
  </figure>`;
}

export function argumentTable(finding: Finding): Content {
  const all = finding.arguments ?? [];
  const element = finding.cause?.element;
  const rows = all.map(({ name, type, value, buffer, pointers = [] }, index) => {
    const targets = [
      buffer && joined([say.describeTarget(value, buffer), buffer.state]),
      ...pointers.map((inner) =>
        joined([`byte ${inner.offset}: ${inner.value}`, inner.buffer && say.describeShape(inner.buffer)], " "),
      ),
    ];
    const held = element?.argument === index && `element [${element.index.join(", ")}] is ${element.value ?? "bad"}`;
    return [index, name, type, value, joined(targets, "\n"), joined([say.describeBlame(finding, index), held])];
  });
  const columns = ["#", "name", "type", "value", "points into", ""];
  return (
    all.length > 0 &&
    table("Arguments", columns, rows, (at) => at === finding.access?.argument || at === element?.argument)
  );
}
