/** One finding as blocks of terminal lines, the answer first. */

import type { Frame, Table } from "../../model/common.js";
import { splitAtUser, userFrame } from "../../model/frames.js";
import { type Argument, briefKernelName } from "../../model/kernel.js";
import type { Ending, Finding } from "../../model/report.js";
import type { WriterText } from "../../model/writers.js";
import { plural } from "../../util/units.js";
import { joined } from "../../util/words.js";
import { barrierRows, describeBlocks } from "../../wording/barriers.js";
import * as say from "../../wording/phrases.js";
import { clip, oneLine } from "../../wording/safe-text.js";
import { rankRows, waitRows } from "../../wording/waits.js";
import { trailPlaces } from "../../wording/writers.js";
import { aligned, firstOf, headline, labelled, paint, type Row, type TerminalStyle } from "./style.js";

const LIMITS = {
  barriers: 3,
  frames: 5,
  arguments: 10,
  facts: 16,
  rows: 16,
  ranks: 6,
  waits: 6,
  evidence: 14,
  consequences: 5,
};
const CONSEQUENCE_QUOTE_LENGTH = 240;
/** These stand with the source. The other details follow the cause and the arguments. */
const SITE_LABELS = ["compiler", "where", "scene"];

export function findingBlocks(finding: Finding, style: TerminalStyle): string[][] {
  const code = [...stackRows(finding), ...launchRows(finding), ...forwardRows(finding)];
  const answer = [labelled(causeRows(finding), style), argumentLines(finding, style)];
  const details = [...particularRows(finding), ...factRows(finding)];
  const isSite = ({ label }: Row): boolean => code.length > 0 && SITE_LABELS.includes(label);
  const above = answer.flat().length > 0 ? details.filter(isSite) : details;
  const below = details.filter((detail) => !above.includes(detail));
  return [
    headline("fault", "red", finding.summary, style),
    labelled([...code, ...above], style),
    ...answer,
    labelled(below, style),
    labelled(evidenceRows(finding), style),
    ...(finding.tables ?? []).filter((table) => table.key).map((table) => tableLines(table, style)),
    ...barrierBlocks(finding, style),
    rankLines(finding, style),
    waitLines(finding, style),
    labelled(adviceRows(finding), style),
  ];
}

export function endingBlocks(ending: Ending, style: TerminalStyle): string[][] {
  const frame = userFrame(ending.process?.stack);
  const place = [...row("raised at", frame && withSource(frame)), ...row("process", say.describeProcess(ending))];
  return [
    headline(say.FAILED, "yellow", ending.summary, style),
    labelled([...place, ...row("kind", say.NO_FAULT_DETAIL)], style),
    labelled(evidenceRows(ending), style),
    labelled(adviceRows({ ...ending, consequences: [] }), style),
  ];
}

function row(label: string, text: string | undefined, more: Partial<Row> = {}): Row[] {
  return text ? [{ label, text, ...more }] : [];
}

function stackRows({ stack = [], kernel }: Finding): Row[] {
  const { library, own } = splitAtUser(stack);
  const outermost = own.at(-1);
  const repeatsKernel = !outermost?.file && outermost?.function === kernel?.name;
  const [top, ...callers] = repeatsKernel ? own.slice(0, -1) : own;
  if (!top) return [];
  // The code that `torch.compile` wrote is in the other views.
  const called = top.traced ? undefined : library.at(-1);
  const first = top.source
    ? [
        ...row(say.placeOf(top), top.source.trim(), { tone: "bold" }),
        ...row("in", callers[0] && briefKernelName(top.function ?? "")),
      ]
    : row("at", (top.function === kernel?.name && say.placeOf(top)) || say.describeFrame(top));
  const rest = callers.map((frame, at) => ({
    label: own[at]?.inlined ? "inlined into" : "called from",
    text: withSource(frame),
  }));
  return [
    ...first,
    ...row("through", called && say.describeFrame(called)),
    ...firstOf(rest, LIMITS.frames, (more) => ({ label: "", text: `… ${more} more frames` })),
  ];
}

function withSource(frame: Frame): string {
  return joined([say.describeFrame(frame), frame.source?.trim()], "\n  ");
}

function launchRows(finding: Finding): Row[] {
  const frame = userFrame(finding.process?.stack);
  return row(say.hostStackLabel(finding), frame && withSource(frame));
}

function forwardRows({ backwardOf: { operator, stack } = {} }: Finding): Row[] {
  const frame = userFrame(stack);
  return row("backward of", joined([operator, frame && withSource(frame)], ", at "));
}

function particularRows(finding: Finding): Row[] {
  const { category, vendor, scene } = finding;
  return [
    ...say.particulars(finding).map(([label, text]) => ({ label, text })),
    ...row("kind", joined([say.CATEGORY_NAMES[category], say.VENDOR_NAMES[vendor]])),
    ...row("scene", scene),
  ];
}

function factRows({ facts = [] }: Finding): Row[] {
  const rows = facts.map(({ label, value }) => ({ label, text: value }));
  return firstOf(rows, LIMITS.facts, (more) => ({ label: "", text: `… ${more} more facts in --json` }));
}

function writerRows(step: WriterText, at: number): Row[] {
  const places = trailPlaces(step).flatMap(({ label, frame }) =>
    row("", joined([label, frame.source?.trim()], "\n  "), { tone: "dim" }),
  );
  return [...row(at === 0 ? "written" : "before that", step.text, { prose: true }), ...places];
}

function causeRows({ cause, suspects }: Finding): Row[] {
  return [
    ...row("because", cause?.text, { tone: "yellow", prose: true }),
    ...(cause?.trail ?? []).flatMap(writerRows),
    ...suspects.flatMap((suspect) => row("suspect", suspect, { prose: true })),
  ];
}

function argumentCells(finding: Finding, argument: Argument, index: number): string[][] {
  const { buffer, name, type, value = "", pointers = [] } = argument;
  const shape = buffer && say.describeTarget(value, buffer);
  const remarks = joined(
    [
      !buffer?.dtype && type && say.clipValue(type),
      say.describeBlame(finding, index),
      buffer && say.bufferRemarks(buffer, name),
    ],
    "; ",
  );
  const label = say.argumentName(argument, index);
  const inner = pointers.flatMap(({ offset, value: pointer, buffer: target }) =>
    target ? [[`  at byte ${offset}`, say.describeTarget(pointer, target), say.bufferRemarks(target)]] : [],
  );
  return [
    [label, shape || say.clipValue(value), remarks],
    ...firstOf(inner, LIMITS.frames, (more) => [`  … ${more} more pointers`]),
  ];
}

/** A long list keeps the arguments that the answer names, then buffers, then the first. */
function argumentLines(finding: Finding, style: TerminalStyle): string[] {
  const all = [...(finding.arguments ?? []).entries()].filter(([, { implied }]) => !implied);
  const named = [finding.access?.argument, finding.cause?.element?.argument];
  const interest = ([index, { buffer }]: [number, Argument]): number => (named.includes(index) ? 2 : buffer ? 1 : 0);
  const limit = all.length > LIMITS.arguments + 1 ? LIMITS.arguments : all.length;
  const kept = all
    .toSorted((a, b) => interest(b) - interest(a))
    .slice(0, limit)
    .sort(([a], [b]) => a - b);
  const rows = kept.flatMap(([index, argument]) =>
    argumentCells(finding, argument, index).map((cells) => ({ cells, named: named.includes(index) })),
  );
  const lines = aligned(
    rows.map(({ cells }) => cells),
    style,
    (at) => (rows[at]?.named ? "bold" : undefined),
  );
  const hidden = all.length - kept.length;
  return hidden > 0 ? [...lines, `  … ${plural(hidden, "more argument")} in --json and --html`] : lines;
}

export function tableLines({ title, columns, rows }: Table, style: TerminalStyle, limit = LIMITS.rows): string[] {
  const shown = firstOf(rows, limit, (more) => [`… ${more} more rows in --json and --html`]);
  const header = columns.some(Boolean) ? [columns] : [];
  const body = aligned([...header, ...shown], style, (at) => (at < header.length ? "dim" : undefined));
  return [`  ${paint(oneLine(title), "cyan", style)}`, ...body.map((line) => `  ${line}`)];
}

function barrierBlocks({ barriers = [] }: Finding, style: TerminalStyle): string[][] {
  const blocks = barriers.map((group) => [
    `  ${paint(`In ${describeBlocks(group)}`, "cyan", style)}`,
    ...barrierRows(group).flatMap(({ heading, rows }) => [
      `    ${oneLine(heading)}`,
      ...aligned(rows, style).map((line) => `    ${line}`),
    ]),
  ]);
  return firstOf(blocks, LIMITS.barriers, (more) => [`  … ${more} more kinds of block in --json and --html`]);
}

function rankLines(finding: Finding, style: TerminalStyle): string[] {
  const rows = rankRows(finding);
  return aligned(
    firstOf(rows, LIMITS.ranks, (more) => [`… ${more} more kinds in --json and --html`]),
    style,
  );
}

function waitLines({ waits }: Finding, style: TerminalStyle): string[] {
  const rows = firstOf(waitRows(waits), LIMITS.waits, (more) => [`… ${more} more waits in --json`]);
  return aligned(rows, style);
}

function evidenceRows({ evidence }: Ending): Row[] {
  const rows = evidence.map((item) => ({
    label: say.placeOf(item) || "evidence",
    text: say.quoteEvidence({ ...item, text: item.brief ?? item.text }),
  }));
  return firstOf(rows, LIMITS.evidence, (more) => ({ label: "", text: `… ${more} more lines in --json and --html` }));
}

function adviceRows({ advice, consequences }: Pick<Finding, "advice" | "consequences">): Row[] {
  const later = consequences.flatMap((item) => {
    // Teardown noise has no category, and its lines add nothing.
    const quote = item.category && item.evidence?.[0] && clip(oneLine(item.evidence[0].text), CONSEQUENCE_QUOTE_LENGTH);
    return row("led to", joined([say.describeConsequence(item), quote], "\n  "), { tone: "dim" });
  });
  return [
    ...advice.flatMap((text) => row("help", text, { prose: true })),
    ...firstOf<Row>(later, LIMITS.consequences, (more) => ({
      label: "led to",
      text: `… ${more} more errors`,
      tone: "dim",
    })),
  ];
}
