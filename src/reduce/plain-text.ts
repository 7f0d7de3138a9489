/** Any text, by lines and then by words. Nothing is dropped or moved unless a test allows it. */
import { Brackets, windowEdits } from "./brackets.js";
import type { Edit, Language, Pass, Token } from "./tokens.js";

function tokenize(text: string): Token[] {
  return (text.match(/[\p{L}\p{N}_$]+|[^\S\n]+|[\s\S]/gu) ?? []).map((piece) => ({
    text: piece,
    kind: /^\d/.test(piece) ? "number" : /^[\p{L}\p{N}_$]/u.test(piece) ? "name" : "mark",
    origin: "main",
    glued: true,
    line: 0,
  }));
}

const lines: Pass = {
  name: "lines",
  edits(tokens) {
    const edits: Edit[] = [];
    let from = 0;
    tokens.forEach(({ text }, at) => {
      if (text !== "\n" && at < tokens.length - 1) return;
      edits.push([{ from, to: at + 1 }]);
      from = at + 1;
    });
    return edits.reverse();
  },
};

const pieces: Pass = { name: "words", edits: (tokens) => windowEdits(new Brackets(tokens), 3).reverse() };

export const plainText: Language = {
  tokenize,
  print: (tokens) => tokens.map(({ text }) => text).join(""),
  stages: [[lines], [pieces]],
};
