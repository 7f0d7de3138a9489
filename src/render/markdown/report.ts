/** A report as the body of an issue. */

import { PROJECTS, type Project, type SharedReduction } from "../../model/bundle.js";
import { checkChoice } from "../../model/choices.js";
import type { Fact, Frame, Table } from "../../model/common.js";
import { userFrame } from "../../model/frames.js";
import type { Ending, Finding, Report } from "../../model/report.js";
import { joined } from "../../util/words.js";
import { barrierRows, describeBlocks } from "../../wording/barriers.js";
import * as say from "../../wording/phrases.js";
import { rankRows, waitRows } from "../../wording/waits.js";
import { TRAIL_TITLE, trailPlaces } from "../../wording/writers.js";
import { fitted } from "../fit.js";
import { aligned } from "../terminal/style.js";
import { ISSUE_FORMS, projectOf } from "./projects.js";
import { reductionBlock } from "./reduction.js";
import { blocks, bullets, code, fenced, folded, sentence, titled } from "./text.js";

/** GitHub takes 65,536 characters. The rest is room for what the sender adds. */
const MAX_BODY_BYTES = 60_000;
const MAX_FRAMES = 30;
const MAX_WAITS = 16;

export interface MarkdownOptions {
  /** By default, the one that the first finding points to. */
  project?: Project;
  /** The reproducer's files in the bundle that goes with this text. */
  reproducers?: string[];
  reduction?: SharedReduction;
}

export function renderMarkdown(report: Report, options: MarkdownOptions = {}): string {
  const project = options.project ?? projectOf(report.findings[0]);
  checkChoice("project", project, PROJECTS);
  const form = ISSUE_FORMS[project];
  const attached = (options.reproducers ?? []).slice(0, MAX_FRAMES).map(code).join(", ");
  const inline = options.reduction && reductionBlock(options.reduction);
  const holdsSource = attached || options.reduction?.files[0];
  const steps = blocks(
    inline,
    attached && `The attached bundle holds the ${inline ? "original " : ""}reproducer: ${attached}.`,
    !holdsSource && request(form.reproduce),
  );
  const brief = report.findings.map((finding, at) => (at === 0 ? finding : headlineOnly(finding)));
  return fitted(
    { ...report, findings: brief, notes: say.otherNotes(report) },
    MAX_BODY_BYTES,
    ({ findings: [first, ...others], ending, tables = [], notes }) => {
      const body = blocks(
        `### ${form.problemHeading(first)}`,
        first ? problem(first) : withoutFault(ending),
        titled("Other faults", bullets(others.map(({ summary }) => sentence(summary)))),
        folded("Also in the input", blocks(...tables.map(tableBlock))),
        (first || inline) && blocks("### To reproduce", steps),
        form.questions,
        `### ${form.environmentHeading}`,
        factList(versionsOf(first)) || "Not recorded.",
        form.environmentRequest && request(form.environmentRequest),
        titled("Notes", bullets(notes.map(sentence))),
        `<sub>Written by faultscene${first ? `; signature ${code(first.signature)}` : ""}</sub>`,
      );
      return `${body}\n`;
    },
  );
}

function versionsOf({ compiler, environment = [] }: Partial<Finding> = {}): Pick<Fact, "label" | "value">[] {
  const isListed = environment.some(({ label, value }) => label === compiler?.name && value === compiler.version);
  return [
    ...(compiler?.version && !isListed ? [{ label: compiler.name, value: compiler.version }] : []),
    ...environment,
  ];
}

function headlineOnly({ category, vendor, summary, signature }: Finding): Finding {
  return { category, vendor, summary, signature, evidence: [], suspects: [], advice: [], consequences: [] };
}

/** Shown to the sender in the editor, and not to the reader. */
function request(text: string): string {
  return `<!-- ${text} -->`;
}

function withoutFault(ending: Ending | undefined): string {
  if (!ending) return `No fault found: ${say.NO_FAULT_DETAIL}.`;
  return blocks(
    `**${say.FAILED}:** ${sentence(ending.summary)}`,
    `But ${say.NO_FAULT_DETAIL}.`,
    titled("Error text", fenced(ending.evidence.map(say.quoteEvidence))),
    titled("Host stack, innermost first", stackBlock(ending.process?.stack)),
  );
}

function problem(finding: Finding): string {
  const { category, summary, cause, suspects, advice, consequences, facts = [], tables = [] } = finding;
  const particulars = say.particulars(finding).map(([label, value]) => ({ label, value }));
  return blocks(
    `**${say.CATEGORY_NAMES[category]}:** ${sentence(summary)}`,
    cause && `**because:** ${sentence(cause.text)}`,
    ...suspects.map((text) => `**suspect:** ${sentence(text)}`),
    factList([...particulars, ...facts]),
    titled("Error text", fenced(finding.evidence.map(say.quoteEvidence))),
    titled(finding.compiler ? "Source" : "Device stack, innermost first", stackBlock(finding.stack)),
    titled("Host stack, innermost first", stackBlock(finding.process?.stack)),
    titled(`This is the ${say.forwardLabel(finding)}, run from`, stackBlock(finding.backwardOf?.stack)),
    titled(`${TRAIL_TITLE}, the latest first`, trailList(finding)),
    titled("From the data to the address", chainList(finding)),
    titled("Arguments", columns(argumentRows(finding))),
    ...tables.filter((table) => table.key).map(tableBlock),
    ...(finding.barriers ?? []).map((group) =>
      titled(
        `Barriers of ${describeBlocks(group)}`,
        fenced(barrierRows(group).flatMap(({ heading, rows }) => [heading, ...aligned(rows, { colour: false })])),
      ),
    ),
    titled("Ranks", columns(rankRows(finding))),
    titled("Who waits for whom", columns(waitRows(finding.waits).slice(0, MAX_WAITS))),
    titled("Errors that followed", bullets(consequences.map((item) => sentence(say.describeConsequence(item))))),
    folded("The kernel's whole name", fenced([say.wholeKernelName(finding)].filter(Boolean))),
    folded("Last launches, oldest first", launchBlock(finding)),
    folded("State at the fault", blocks(...tables.filter((table) => !table.key).map(tableBlock))),
    folded("Suggested next steps", bullets(advice.map(sentence))),
  );
}

function factList(facts: Pick<Fact, "label" | "value">[]): string {
  return bullets(facts.map(({ label, value }) => `${sentence(label)}: ${sentence(value)}`));
}

/** Aligned text in a fence needs no escapes, where a Markdown table would need several kinds. */
function columns(rows: string[][]): string {
  return fenced(aligned(rows, { colour: false }).map((line) => line.slice(2)));
}

function tableBlock({ title, columns: header, rows }: Table): string {
  return rows.length > 0 ? blocks(`${sentence(title)}:`, columns(header.some(Boolean) ? [header, ...rows] : rows)) : "";
}

function stackBlock(stack: Frame[] = []): string {
  const shown = stack.slice(0, Math.max(MAX_FRAMES, stack.indexOf(userFrame(stack) ?? {}) + 1));
  const lines = shown.flatMap((frame) => [
    joined([say.describeFrame(frame), frame.inlined && "(inlined)"], " "),
    ...(frame.source ? [`    ${frame.source.trim()}`] : []),
  ]);
  return fenced(shown.length < stack.length ? [...lines, `… ${stack.length - shown.length} more frames`] : lines);
}

function trailList({ cause }: Finding): string {
  const steps = (cause?.trail ?? []).map((step) => {
    const places = trailPlaces(step).map(({ label, frame }) =>
      joined([sentence(label), frame.source && code(frame.source.trim())], ": "),
    );
    return [sentence(step.text), ...places].join("\n    - ");
  });
  return steps.map((step, at) => `${at + 1}. ${step}`).join("\n");
}

function chainList({ cause }: Finding): string {
  const steps = (cause?.chain ?? []).map(({ text, value }) => joined([sentence(text), value && code(value)], ": "));
  return steps.map((step, at) => `${at + 1}. ${step}`).join("\n");
}

function argumentRows(finding: Finding): string[][] {
  return say
    .buffersOf(finding)
    .map(({ name, index, whole, pointer = "", buffer }) => [
      whole ? name : `  ${name}`,
      say.clipValue(pointer),
      buffer ? say.describeTarget(pointer, buffer) : "",
      joined([whole && say.describeBlame(finding, index), buffer && say.bufferRemarks(buffer, name)], "; "),
    ]);
}

function launchBlock({ launches = [] }: Finding): string {
  return launches.length > 0 ? columns([say.LAUNCH_COLUMNS, ...launches.map(say.launchCells)]) : "";
}
