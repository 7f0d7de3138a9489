/** Colour and columns for every terminal view. All text that passes through here is made harmless first. */
import widthOf from "fast-string-width";
import { clip, oneLine, printable } from "../../wording/safe-text.js";

export interface TerminalStyle {
  colour: boolean;
  /** The terminal's columns. Without it, nothing is wrapped. */
  width?: number;
}

const CODES = { bold: "1", dim: "2", red: "1;31", green: "1;32", yellow: "1;33", cyan: "36" };
export type Tone = keyof typeof CODES;

const MAX_LABEL_WIDTH = 28;
const MAX_LINE_LENGTH = 1000;
const MAX_LINES_IN_ROW = 12;
const MAX_CELL_LENGTH = 200;
const MIN_WRAP_WIDTH = 40;

export function paint(text: string, tone: Tone | undefined, style: TerminalStyle): string {
  const safe = printable(text);
  return style.colour && tone && safe ? `\x1b[${CODES[tone]}m${safe}\x1b[0m` : safe;
}

export interface Row {
  label: string;
  text: string;
  tone?: Tone;
  /** A sentence, which may be wrapped. Code and log lines never are. */
  prose?: boolean;
}

/** Breaks at spaces, but never inside `backticks`, which hold commands to copy. No library can be told that. */
function wrap(text: string, width: number): string[] {
  if (widthOf(text) <= width) return [text];
  const lines: string[] = [];
  for (const word of text.match(/(?:`[^`]*`|\S)+/g) ?? []) {
    const last = lines.at(-1);
    if (last !== undefined && widthOf(last + word) < width) lines[lines.length - 1] = `${last} ${word}`;
    else lines.push(word);
  }
  return lines;
}

function linesOf(row: Row, indent: number, style: TerminalStyle): string[] {
  const lines = firstOf(row.text.split(/\r?\n/), MAX_LINES_IN_ROW, (more) => `… ${more} more lines`);
  const clipped = lines.map((line) => clip(line, MAX_LINE_LENGTH));
  const room = style.width && row.prose ? Math.max(style.width - indent - 1, MIN_WRAP_WIDTH) : undefined;
  return room ? clipped.flatMap((line) => wrap(line, room)) : clipped;
}

/** Labels in one column and their text in another. A label that is too long gets a line of its own. */
export function labelled(rows: Row[], style: TerminalStyle, margin = "  "): string[] {
  const fitting = rows.map((row) => widthOf(oneLine(row.label))).filter((length) => length <= MAX_LABEL_WIDTH);
  const width = Math.max(0, ...fitting) + 2;
  const gutter = margin + " ".repeat(width);
  return rows.flatMap((row) => {
    const label = clip(oneLine(row.label), MAX_LINE_LENGTH);
    const head = margin + paint(label, "cyan", style);
    const [first = "", ...rest] = linesOf(row, gutter.length, style).map((line) => paint(line, row.tone, style));
    const gap = width - widthOf(label);
    const start = gap > 1 ? [head + " ".repeat(gap) + first] : [head, gutter + first];
    return [...start, ...rest.map((line) => gutter + line)].map((line) => line.trimEnd()).filter(Boolean);
  });
}

/** `fault: text`, with the text wrapped under itself. */
export function headline(label: string, tone: Tone, text: string, style: TerminalStyle): string[] {
  const indent = widthOf(label) + 2;
  return linesOf({ label, text, prose: true }, indent, style).map((line, at) => {
    const lead = at === 0 ? `${paint(`${label}:`, tone, style)} ` : " ".repeat(indent);
    return lead + paint(line, tone === "red" ? "bold" : undefined, style);
  });
}

/** Cells in aligned columns. `toneOf` colours a whole row. */
export function aligned(
  rows: string[][],
  style: TerminalStyle,
  toneOf: (row: number) => Tone | undefined = () => undefined,
): string[] {
  const cells = rows.map((row) => row.map((cell, at) => clipCell(cell, at === row.length - 1)));
  const widths: number[] = [];
  for (const row of cells) {
    for (const [at, cell] of row.slice(0, -1).entries()) widths[at] = Math.max(widths[at] ?? 0, widthOf(cell));
  }
  return cells.map((row, at) => {
    const padded = row.flatMap((cell, column) =>
      widths[column] === 0 && !cell ? [] : cell + " ".repeat(Math.max(0, (widths[column] ?? 0) - widthOf(cell))),
    );
    return `  ${paint(padded.join("  ").trimEnd(), toneOf(at), style)}`;
  });
}

function clipCell(cell: string, last: boolean): string {
  return clip(oneLine(cell), last ? MAX_LINE_LENGTH : MAX_CELL_LENGTH);
}

/** The first `limit` items, then one that stands for the rest. A single item is never folded away. */
export function firstOf<Item>(items: Item[], limit: number, rest: (count: number) => Item): Item[] {
  return items.length <= limit + 1 ? items : [...items.slice(0, limit), rest(items.length - limit)];
}

/** Joins the blocks that have lines, with a blank line between. */
export function paragraphs(blocks: string[][]): string {
  return blocks
    .filter((block) => block.length > 0)
    .map((block) => `${block.join("\n")}\n`)
    .join("\n");
}
