/** Builds HTML in which every value is escaped, unless it was itself built here. */
import { printable } from "../../wording/safe-text.js";

export class Markup {
  constructor(readonly text: string) {}
}

/** `false` and `undefined` give nothing, so that a part with no evidence drops out. */
export type Content = Markup | string | number | false | undefined | Content[];

function serialise(content: Content): string {
  if (content === false || content === undefined) return "";
  if (content instanceof Markup) return content.text;
  if (Array.isArray(content)) return content.map(serialise).join("");
  return printable(String(content)).replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
}

/** A template tag. Put attribute values in double quotes. */
export function html(literals: TemplateStringsArray, ...values: Content[]): Markup {
  return new Markup(literals.map((literal, at) => literal.replace(/\n\s*/g, "\n") + serialise(values[at])).join(""));
}

/** A sentence whose `backticks` become code. */
export function prose(text: string): Markup {
  return html`${text.split(/`([^`]+)`/).map((part, at) => (at % 2 ? html`<code>${part}</code>` : part))}`;
}

/** A box that scrolls, and that the keyboard can reach to scroll it. */
export function scrolling(label: string, content: Content): Markup {
  return html`<div class="scroll" role="group" aria-label="${label}" tabindex="0">${content}</div>`;
}

/** Columns that are empty in every row are left out. */
export function table(
  label: string,
  columns: string[],
  rows: Content[][],
  isMarked: (row: number) => boolean = () => false,
): Markup {
  const width = rows.reduce((most, row) => Math.max(most, row.length), 0);
  const used = [...Array(width).keys()].filter((at) => rows.some((row) => serialise(row[at]) !== ""));
  const head = columns.some(Boolean) && html`<thead><tr>${used.map((at) => html`<th>${columns[at]}</th>`)}</thead>`;
  const body = rows.map(
    (row, at) => html`<tr${isMarked(at) && html` class="marked"`}>${used.map((column) => html`<td>${row[column]}`)}`,
  );
  return scrolling(label, html`<table>${head}<tbody>${body}</tbody></table>`);
}

/** Labels and their values, less those with no value. */
export function pairs(items: [string, Content][]): Content {
  const known = items.filter(([, value]) => serialise(value) !== "");
  const entries = known.map(([label, value]) => html`<div><dt>${label}</dt><dd>${value}</dd></div>`);
  return known.length > 0 && html`<dl>${entries}</dl>`;
}

export function list(items: Content[]): Content {
  return items.length > 0 && html`<ul>${items.map((item) => html`<li>${item}</li>`)}</ul>`;
}

export function isEmpty(content: Content): boolean {
  return serialise(content).trim() === "";
}
