import type { Brackets } from "../brackets.js";
import { type Language, ourToken, type Token, type TokenRange } from "../tokens.js";
import {
  anyOf,
  details,
  type Listing,
  printLines,
  type Statement,
  statements,
  tokenizeLines,
  unused,
  withoutDebugInfo,
} from "./statements.js";
import { assigned, localValues, replacedValues } from "./values.js";

// A dialect may be private, so the words of operations and attributes count as names, and are listed if they stay.
const LEXEME = anyOf(
  /(?<space>[^\S\n]+|\/\/.*)/,
  /(?<string>"(?:[^"\\\n]|\\.)*")/,
  /(?<keyword>(?:x?(?:[su]?i\d+|b?f\d+\w*|index)|x|tensor|memref|vector|dense|array|module|func|return|attributes|public|private|true|false|loc|to|step|iter_args|else)(?![\w$.]))/,
  /(?<number>0x[\dA-F]+|(?:\d+x)+(?:[su]?i\d+|b?f\d+\w*|index)?|\d[\d.]*(?:[eE][-+]?\d+)?)/,
  /(?<name>[%^][\w$.-]+|[@#!]?[a-zA-Z_][\w$.]*)/,
);

function locations({ code, top }: Listing): TokenRange[] {
  const inline = code
    .groups()
    .flatMap((at) => (code.text(at - 1) === "loc" ? [{ from: at - 1, to: code.next(at) }] : []));
  return [...top.filter(({ from }) => code.text(from + 2) === "loc"), ...inline];
}

/** The result's type ends the statement. */
function parameter(code: Brackets, statement: Statement): Token[] | undefined {
  const before = code.elements(statement).findLast((at) => /^(?::|->|to|,)$/.test(code.text(at)));
  const [name] = code.tokens.slice(statement.from, statement.to);
  if (before === undefined || !name) return undefined;
  return [name, { ...ourToken(":", "mark", name), glued: true }, ...code.tokens.slice(before + 1, statement.to)];
}

export const mlir: Language = {
  tokenize: (text) => tokenizeLines(text, LEXEME),
  print: printLines,
  stages: [
    [withoutDebugInfo(locations), unused("unused aliases", assigned(/^[#!]/))],
    [statements],
    [unused("unused values", localValues), replacedValues({ parameter, constants: [] })],
    [details(() => false)],
  ],
};
