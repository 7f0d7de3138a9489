/** The parts of the page that show code: the failing line, the stacks, and the chain that led to the address. */
import type { Frame } from "../../model/common.js";
import { isLibraryFrame, splitAtUser, userFrame } from "../../model/frames.js";
import { briefKernelName } from "../../model/kernel.js";
import type { Finding } from "../../model/report.js";
import { joined } from "../../util/words.js";
import { argumentName, describeFrame, forwardLabel, hostStackLabel, placeOf } from "../../wording/phrases.js";
import { type Content, html, type Markup, prose, scrolling } from "./markup.js";

const HOST_LINES_AROUND = 3;

/** The user's lines, for the verdict: the one that failed, the one that launched it, and its forward's. */
export function keyLines(finding: Finding): Content {
  const line = (label: string, frame: Frame | undefined, mark: string): Content =>
    frame?.file !== undefined &&
    html`<p class="${mark}"><span class="soft">${label} ${placeOf(frame)}</span><code>${frame.source?.trim()}</code></p>`;
  const lines = [
    line("at", splitAtUser(finding.stack ?? []).own[0], "failing"),
    line(hostStackLabel(finding), userFrame(finding.process?.stack), "calling"),
    line(forwardLabel(finding), userFrame(finding.backwardOf?.stack), "calling"),
  ];
  return lines.some(Boolean) && html`<div class="key-lines">${lines}</div>`;
}

export function sourceListing({ stack = [], warp }: Finding): Content {
  const { own } = splitAtUser(stack);
  const [top] = own;
  const quoted = [...own, ...stack].find((frame) => frame.source);
  const instruction = warp?.instruction && joined([warp.pc, warp.instruction], "  ");
  return [
    quoted && listing(quoted, quoted === top ? "failing" : "calling"),
    (stack.length > 1 || quoted !== top) && frameList("Device stack", stack, top),
    instruction && html`<p class="soft">instruction <code>${instruction}</code></p>`,
  ];
}

export function hostStack({ process }: Finding): Content {
  const stack = process?.stack ?? [];
  const own = userFrame(stack);
  return [
    own?.source && listing(own, "calling", HOST_LINES_AROUND),
    (stack.length > 1 || (own && !own.source)) && frameList("Host stack", stack, own),
  ];
}

function listing(frame: Frame, mark: "failing" | "calling", reach = Number.POSITIVE_INFINITY): Markup {
  const { line = 0, source = "", excerpt = { firstLine: line, lines: [source] } } = frame;
  const whole = excerpt.firstLine + excerpt.lines.length > line ? excerpt : { firstLine: line, lines: [source] };
  const { first, last } = definitionAround(whole, line);
  const lines = whole.lines
    .map((text, at) => ({ text, number: whole.firstLine + at }))
    .filter(({ number }) => Math.abs(number - line) <= reach && number >= first && number <= last);
  const hasText = lines.map(({ text }) => text.trim() !== "");
  const rows = lines.slice(hasText.indexOf(true), hasText.lastIndexOf(true) + 1).map(({ text, number }) => {
    const current = number === line;
    return html`<div class="line ${current && mark}" aria-current="${String(current)}"><span>${number || ""}</span><pre>${text}</pre></div>`;
  });
  return html`<figure class="listing">
    <figcaption title="${frame.file}">${describeFrame(frame)}</figcaption>${scrolling("Source lines", rows)}
  </figure>`;
}

/** Leaves out the ends of the neighbouring functions: an unindented line after a blank one starts another. */
function definitionAround({ firstLine, lines }: NonNullable<Frame["excerpt"]>, line: number) {
  const starts = lines.flatMap((text, at) => (/^\S/.test(text) && lines[at - 1]?.trim() === "" ? firstLine + at : []));
  const next = starts.find((start) => start > line) ?? Number.POSITIVE_INFINITY;
  return { first: starts.findLast((start) => start <= line) ?? 0, last: next - 1 };
}

function frameList(label: string, stack: Frame[], focus: Frame | undefined): Markup {
  const items = stack.map((frame) => {
    const kind = frame === focus ? "focus" : isLibraryFrame(frame) && "library";
    const [name, ...rest] = [briefKernelName(frame.function ?? ""), placeOf(frame) || frame.pc].filter(Boolean);
    const place = joined([...rest, frame.inlined && "inlined"]);
    return html`<li class="${kind}"><b>${name}</b> <span title="${frame.file}">${place}</span></li>`;
  });
  return html`<div class="frames">${scrolling(`${label}, innermost first`, html`<ol>${items}</ol>`)}</div>`;
}

export function causeChain({ cause, access, arguments: all = [] }: Finding): Content {
  const { element, chain = [] } = cause ?? {};
  const steps = [...chain];
  if (steps.length === 0 && element) {
    const name = element.argument === undefined ? "element " : argumentName(all[element.argument], element.argument);
    steps.push({ text: `\`${name}[${element.index.join(", ")}]\``, value: element.value });
  }
  if (steps.length > 0 && access?.address && steps.at(-1)?.value !== access.address) {
    steps.push({ text: "the faulting address", value: access.address });
  }
  const items = steps.map(
    ({ text, value, line }) =>
      html`<li><span>${prose(text)}${line !== undefined && html` <span class="soft">line ${line}</span>`}</span><b>${value}</b></li>`,
  );
  return steps.length > 1 && html`<ol class="chain">${items}</ol>`;
}
