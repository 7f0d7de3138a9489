import type { Language } from "../tokens.js";
import { anyOf, details, printLines, statements, tokenizeLines, withoutDebugInfo } from "./statements.js";

// No identifier of PTX holds a dot, and the compiler numbers the registers.
const LEXEME = anyOf(
  /(?<space>[^\S\n]+|\/\/.*|\/\*[\s\S]*?\*\/)/,
  /(?<string>"[^"\n]*")/,
  /(?<keyword>%(?:r|rd|rs|f|fd|p|h|hh|SP|SPL)\d*\b|(?:%?[a-z]\w*)?(?:\.\w+(?:::\w+)*)+|(?:ret|bra|call|exit|trap|debug|sm_\d+[af]?)\b|(?<=\.version )[\d.]+|(?<=\.address_size )\d+)/,
  /(?<number>\d[\w.]*)/,
  /(?<name>[%$\w]+)/,
);

export const ptx: Language = {
  tokenize: (text) => tokenizeLines(text, LEXEME),
  print: printLines,
  stages: [
    [withoutDebugInfo(({ code, all }) => all.filter(({ from }) => /^\.(?:loc|file|section)$/.test(code.text(from))))],
    [statements],
    [details((code, at) => /^\.(?:visible|weak|ptr)$/.test(code.text(at)))],
  ],
};
