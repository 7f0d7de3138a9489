/** A report as one self-contained page. */

import type { Fact, Table } from "../../model/common.js";
import type { Ending, Evidence, Finding, Report } from "../../model/report.js";
import { plural } from "../../util/units.js";
import * as say from "../../wording/phrases.js";
import { clip } from "../../wording/safe-text.js";
import { TRAIL_TITLE } from "../../wording/writers.js";
import { fitted } from "../fit.js";
import { addressPicture } from "./address.js";
import { barrierPicture } from "./barriers.js";
import { causeChain, hostStack, keyLines, sourceListing } from "./code.js";
import { gridAndWarp } from "./grid.js";
import { type Content, html, list, type Markup, pairs, prose, scrolling, table } from "./markup.js";
import { memoryPicture } from "./memory.js";
import { cards, type PageSection, renderPage, verdictHeading } from "./page.js";
import { rankTimeline } from "./ranks.js";
import { REPORT_STYLES } from "./report-styles.js";
import { argumentTable, tensorCards } from "./tensors.js";
import { waitPicture } from "./waits.js";
import { writerTrail } from "./writers.js";

const MAX_PAGE_BYTES = 1_500_000;
const MAX_FINDINGS = 20;
const OPEN_TABLE_ROWS = 12;
const FEW_FACTS = 3;

export function renderHtml(report: Report): string {
  const shown = { ...report, notes: say.otherNotes(report), findings: report.findings.slice(0, MAX_FINDINGS) };
  return fitted(shown, MAX_PAGE_BYTES, ({ findings: [first, ...others], ending, tables = [], notes }) => {
    const unshown = report.findings.length - 1 - others.length;
    return renderPage({
      title: clip((first ?? ending)?.summary.replaceAll("`", "") ?? say.NO_FAULT, 200),
      lead: first ? verdict(first, report.findings.slice(1)) : verdictWithoutFault(ending),
      sections: [
        ...(first ? sectionsOf(first) : []),
        ...(ending
          ? [
              {
                id: "evidence",
                title: "Evidence",
                body: [evidenceLines(ending.evidence), list(ending.advice.map(prose))],
              },
            ]
          : []),
        { id: "others", title: "Other faults", body: otherFindings(others, unshown) },
        { id: "contents", title: "Also in the input", short: "Contents", body: tables.map(foldedTable) },
        { id: "notes", title: "Notes", body: list(notes.map(prose)) },
      ],
      styles: REPORT_STYLES,
    });
  });
}

function verdictWithoutFault(ending: Ending | undefined): Markup {
  if (!ending) return verdictHeading("good", say.NO_FAULT, [], say.NO_FAULT_DETAIL);
  return verdictHeading("bad", say.FAILED, [say.describeProcess(ending), say.NO_FAULT_DETAIL], prose(ending.summary));
}

function verdict(finding: Finding, others: Finding[]): Markup {
  const { category, vendor, kernel, basis, summary } = finding;
  const tags = [
    say.VENDOR_NAMES[vendor],
    kernel?.language === "triton" ? "Triton" : "",
    basis ? say.BASIS_NAMES[basis] : "",
  ];
  return html`${verdictHeading("bad", say.CATEGORY_NAMES[category], tags, prose(summary))}${answer(finding, furtherFaults(others))}`;
}

function furtherFaults(others: Finding[]): Content {
  const kinds = [...new Set(others.map(({ category }) => say.CATEGORY_NAMES[category]))].join(", ");
  const link = html`<a href="#others">${plural(others.length, "other fault")}</a>`;
  return others.length > 0 && html`<p class="callout further"><b>also</b><span>${link}: ${kinds}</span></p>`;
}

function answer(finding: Finding, further?: Content): Markup {
  const { cause, suspects, advice, facts = [] } = finding;
  const callout = (label: string, text: string): Markup =>
    html`<p class="callout ${label}"><b>${label}</b><span>${prose(text)}</span></p>`;
  return html`${keyLines(finding)}${cause && callout("because", cause.text)}${suspects.map((text) => callout("suspect", text))}${further}
    <div class="answer">
      ${pairs([...say.particulars(finding), ...factPairs(hasFewFacts(finding) ? facts : [])])}
      ${advice.length > 0 && html`<div><h2>What to do</h2>${list(advice.map(prose))}</div>`}
    </div>`;
}

function sectionsOf(finding: Finding): PageSection[] {
  const { compiler, facts = [], tables = [], evidence, environment = [], signature } = finding;
  const recorded: [string, string][] = environment.length > 0 ? [["signature", signature]] : [];
  return [
    { id: "waits", title: "Who waits for whom", short: "Waits", body: waitPicture(finding) },
    {
      id: "barriers",
      title: "Barriers, and the warps that wait on them",
      short: "Barriers",
      body: barrierPicture(finding),
    },
    { id: "memory", title: "What holds the memory", short: "Memory", body: memoryPicture(finding) },
    { id: "writers", title: TRAIL_TITLE, short: "Writers", body: writerTrail(finding) },
    { id: "source", title: "Source", half: true, body: sourceListing(finding) },
    { id: "host", title: say.hostStackLabel(finding), short: "Host", half: true, body: hostStack(finding) },
    { id: "address", title: "The address against the buffers", short: "Address", body: addressPicture(finding) },
    { id: "chain", title: "How the address came about", short: "Chain", half: true, body: causeChain(finding) },
    { id: "grid", title: "Place in the launch", short: "Grid", half: true, body: gridAndWarp(finding) },
    { id: "tensors", title: "Tensors", body: tensorCards(finding) },
    {
      id: "details",
      title: "Details",
      body: pairs([["kernel", say.wholeKernelName(finding)], ...factPairs(hasFewFacts(finding) ? [] : facts)]),
    },
    { id: "arguments", title: "Arguments", body: argumentTable(finding) },
    { id: "evidence", title: "Evidence", body: evidenceLines(evidence) },
    { id: "launches", title: "Last launches, oldest first", short: "Launches", body: launchTable(finding) },
    {
      id: "state",
      title: compiler ? "Compiler state" : "State at the fault",
      short: "State",
      body: tables.map(foldedTable),
    },
    { id: "ranks", title: "Ranks", body: rankTimeline(finding) },
    { id: "consequences", title: "Errors that followed", short: "Aftermath", body: consequenceList(finding) },
    { id: "environment", title: "Environment", body: pairs([...factPairs(environment), ...recorded]) },
  ];
}

/** A few facts stand with the particulars. More would push the source down, so they come after it. */
function hasFewFacts({ facts = [] }: Finding): boolean {
  return facts.length <= FEW_FACTS;
}

function factPairs(facts: Fact[]): [string, string][] {
  return facts.map(({ label, value }) => [label, value]);
}

function evidenceLines(evidence: Evidence[]): Content {
  const quote = (item: Evidence): Markup =>
    html`<div class="quote"><span class="soft">${say.placeOf(item)}</span><pre>${say.quoteEvidence(item)}</pre></div>`;
  return evidence.length > 0 && scrolling("Log lines", evidence.map(quote));
}

function launchTable({ launches = [] }: Finding): Content {
  const rows = launches.map((launch) => {
    const [name, ...rest] = say.launchCells(launch);
    return [html`<span title="${launch.kernel}">${name}</span>`, ...rest];
  });
  return rows.length > 0 && table("Launches", say.LAUNCH_COLUMNS, rows, (at) => launches[at]?.faulted === true);
}

function foldedTable({ title, columns, rows, key }: Table): Content {
  const open = (key || rows.length <= OPEN_TABLE_ROWS) && " open";
  const heading = html`<summary>${title} <span class="soft">${plural(rows.length, "row")}</span></summary>`;
  return rows.length > 0 && html`<details${open}>${heading}${table(title, columns, rows)}</details>`;
}

function consequenceList({ consequences }: Finding): Content {
  return list(
    consequences.map((item) => html`${prose(say.describeConsequence(item))}${evidenceLines(item.evidence ?? [])}`),
  );
}

function otherFindings(findings: Finding[], unshown: number): Content {
  const folded = findings.map(
    (finding, at) => html`<details class="finding">
      <summary><span class="bad">${say.CATEGORY_NAMES[finding.category]}:</span> ${prose(finding.summary)}</summary>
      ${answer(finding)}${cards(sectionsOf(finding), `fault-${at + 2}-`)}
    </details>`,
  );
  return [
    folded,
    unshown > 0 && html`<p class="soft">${prose(`${unshown} more are in \`faultscene explain --json\`.`)}</p>`,
  ];
}
