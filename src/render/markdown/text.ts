/** Text as GitHub's Markdown, in which it can open no tag, link, image or mention. */
import { oneLine, printable } from "../../wording/safe-text.js";

/** GitHub acts on these even after a backslash, but not in code. */
const SELF_LINKING = /@|#\d|:\/\/|\bwww\.|\bGH-\d/i;
const CODE_SPAN = /((?:`[^`]+`)+)/;
const ENTITIES: Record<string, string> = { "&": "&amp;", "<": "&lt;", ">": "&gt;" };

function longestBackticks(text: string): number {
  return (text.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 0);
}

export function code(text: string): string {
  const ticks = "`".repeat(longestBackticks(text) + 1);
  return ticks.length > 1 ? `${ticks} ${oneLine(text)} ${ticks}` : `\`${oneLine(text)}\``;
}

export function fenced(lines: string[], language = "text"): string {
  const body = printable(lines.join("\n").replaceAll("\r\n", "\n"));
  const fence = "`".repeat(Math.max(3, longestBackticks(body) + 1));
  return lines.length > 0 ? `${fence}${language}\n${body}\n${fence}` : "";
}

/** A sentence on one line. Its `backticks` stay code, and all else is literal. */
export function sentence(text: string): string {
  const escaped = oneLine(text)
    .trim()
    .replace(/(?:`[^`]+`|\S)+/g, escapeWord);
  return escaped.replace(/^[#+=-]/, "\\$&").replace(/^(\d+)([.)])(?= |$)/, "$1\\$2");
}

function escapeWord(word: string): string {
  const parts = word.split(CODE_SPAN);
  if (parts.some((part, at) => at % 2 === 0 && SELF_LINKING.test(part))) return code(word.replaceAll("`", ""));
  return parts.map((part, at) => (at % 2 ? code(part.replaceAll("`", "")) : escapePlain(part))).join("");
}

function escapePlain(text: string): string {
  // An underscore between letters or digits is never emphasis, and names are full of them.
  return text
    .replace(/[\\`*[\]|~$]|(?<![a-z\d])_|_(?![a-z\d])/gi, "\\$&")
    .replace(/[&<>]/g, (character) => ENTITIES[character] ?? character);
}

export function bullets(items: string[]): string {
  return items.map((item) => `- ${item}`).join("\n");
}

/** A part under a bold label, or nothing if it is empty. */
export function titled(title: string, body: string): string {
  return body && `**${title}**\n\n${body}`;
}

/** A part that the reader opens with a click. The title is ours, never the input's. */
export function folded(title: string, body: string): string {
  return body && `<details><summary>${title}</summary>\n\n${body}\n\n</details>`;
}

export function blocks(...parts: (string | false | undefined)[]): string {
  return parts.filter(Boolean).join("\n\n");
}
