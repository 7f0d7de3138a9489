/** Tokens of C, C++, CUDA and HIP as text: one statement a line, indented by braces. */
import type { Token } from "../tokens.js";
import { words } from "./lexer.js";

const FUSING_PAIRS = words("++ -- << && || :: -> += -= *= /= %= &= |= ^= <= >= == != // /* .. .* ## <: <% %> :> %:");

function needsSpace(before: Token, token: Token): boolean {
  if (before.kind !== "mark" && token.kind !== "mark") return !(token.glued && before.kind === "string");
  if (token.kind === "mark" && before.kind === "mark" && FUSING_PAIRS.has(`${before.text.at(-1)}${token.text[0]}`))
    return !(token.glued && token.text === "::");
  if (token.text[0] === "." && (before.kind === "number" || before.text === ".")) return true;
  if (before.text === "=" && token.text !== "=") return true;
  return !token.glued && !";,)".includes(token.text) && before.text !== "(";
}

const MAX_INDENT = 8;

const BOOKMARK_TOKENS = 256;

interface PrinterState {
  braces: number;
  parentheses: number;
  inDirective: boolean;
  lineStart: boolean;
}

/** The text of one token, with the space around it. It moves the layout on. */
function piece(tokens: Token[], at: number, layout: PrinterState): string {
  const [before, token, after] = [tokens[at - 1], tokens[at], tokens[at + 1]?.text ?? ""];
  if (!token) return "";
  const { text } = token;
  const { lineStart } = layout;
  if (text === "\n#" || text === "\n") {
    layout.inDirective = text === "\n#";
    layout.lineStart = !layout.inDirective;
    return lineStart ? text.slice(1) : text;
  }
  if (text === "}" && !layout.inDirective) layout.braces = Math.max(layout.braces - 1, 0);
  const space = lineStart
    ? "  ".repeat(Math.min(layout.braces, MAX_INDENT))
    : before && needsSpace(before, token)
      ? " "
      : "";
  if (layout.inDirective) return space + text;
  if (text === "{") layout.braces++;
  layout.parentheses += text === "(" ? 1 : text === ")" ? -1 : 0;
  layout.lineStart =
    layout.parentheses <= 0 &&
    (text === ";" || (text === "{" && after !== "}") || (text === "}" && !";,(".includes(after)));
  return space + text + (layout.lineStart ? "\n" : "");
}

/** Candidates mostly start as the last one did, and printing a megabyte takes longer than compiling its changed end. */
let last = { tokens: [] as Token[], text: "", bookmarks: [] as (PrinterState & { length: number })[] };

export function print(tokens: Token[]): string {
  let same = 0;
  while (same < tokens.length && tokens[same] === last.tokens[same]) same++;
  // A token's line end depends on the next token.
  const reused = Math.floor(Math.max(same - 1, 0) / BOOKMARK_TOKENS);
  const start = last.bookmarks[reused] ?? { braces: 0, parentheses: 0, inDirective: false, lineStart: true, length: 0 };
  const [layout, bookmarks] = [{ ...start }, last.bookmarks.slice(0, reused)];
  let text = last.text.slice(0, start.length);
  for (let at = reused * BOOKMARK_TOKENS; at < tokens.length; at++) {
    if (at % BOOKMARK_TOKENS === 0) bookmarks.push({ ...layout, length: text.length });
    text += piece(tokens, at, layout);
  }
  last = { tokens, text, bookmarks };
  return layout.lineStart ? text : `${text}\n`;
}
