import type { Brackets } from "../brackets.js";
import { type Edit, type Language, ourToken, type Pass, replaceWith, type Token, type TokenRange } from "../tokens.js";
import { loneInstructions, parameter } from "./llvm-values.js";
import {
  anyOf,
  details,
  type Listing,
  listingOf,
  printLines,
  type Statement,
  statements,
  tokenizeLines,
  unused,
  withoutDebugInfo,
} from "./statements.js";
import { assigned, localValues, replacedValues } from "./values.js";

const LEXEME = anyOf(
  /(?<space>[^\S\n]+|;.*)/,
  /(?<name>[%@$](?:[-\w$.]+|"[^"]*")|[!#]\d+|(?<![^\n])[-\w$.]+(?=:))/,
  /(?<string>[c!]?"[^"]*")/,
  /(?<number>0x\w+|\d[\d.]*(?:e[-+]?\d+)?)/,
  /(?<keyword>!?[a-zA-Z_][\w.]*)/,
);

/** Numbered values must stay in sequence, so they get names, and so does each function's entry block. */
function withNamedValues(text: string): string {
  return text
    .replace(
      /^define [^\n]*\{\n(?![-\w$.]+:)/gm,
      (header) => `${header}${header.match(/%\d+(?=[,)])/g)?.length ?? 0}:\n`,
    )
    .replace(/"[^"\n]*"|(?<=%)\d+\b|^\d+(?=:)/gm, (found) => (found.startsWith('"') ? found : `v${found}`));
}

/** A label gets the sigil that its uses have, so that they count as one name. */
function tokenize(text: string): Token[] {
  return tokenizeLines(withNamedValues(text), LEXEME).map((token) =>
    token.kind === "name" && /^[-\w.]/.test(token.text) ? { ...token, text: `%${token.text}` } : token,
  );
}

function print(tokens: Token[]): string {
  return printLines(tokens).replace(/^ *%([-\w$.]+):$/gm, "$1:");
}

function debugInformation({ code, all }: Listing): TokenRange[] {
  const isNote = ({ from, to, children }: Statement) =>
    /^(?:source_filename|!llvm\.(?:dbg\.cu|ident)|#)$/.test(code.text(from)) ||
    (children.length === 0 && code.tokens.slice(from, to).some(({ text }) => text.startsWith("@llvm.dbg.")));
  const attachments = code.tokens.flatMap(({ text }, at) =>
    /^!(?:dbg|tbaa|srcloc|llvm\.loop)$/.test(text)
      ? [{ from: code.text(at - 1) === "," ? at - 1 : at, to: at + 2 }]
      : [],
  );
  return [...all.filter(isNote), ...attachments];
}

function globals(code: Brackets, statement: Statement): string[] {
  if (statement.parent) return [];
  const texts = code.elements(statement).map((at) => code.text(at));
  if (texts[0] === "declare") return texts.filter((text) => text.startsWith("@"));
  return texts[0] === "attributes" ? texts.slice(1, 2) : assigned(/^[%@!$]/)(code, statement);
}

function branchEdits(code: Brackets, statement: Statement): Edit[] {
  if (!/^(?:br|switch|ret)$/.test(code.text(statement.from))) return [];
  const first = code.tokens[statement.from];
  const targets = code.tokens
    .slice(statement.from, statement.to)
    .filter((_, at) => code.text(statement.from + at - 1) === "label");
  const written = (...words: string[]) => words.map((word) => ({ ...ourToken(word, "keyword", first), glued: false }));
  return [
    [{ ...statement, insert: written("ret", "void") }],
    ...targets.map((target) => [
      { ...statement, insert: [...written("br", "label"), { ...target, line: first?.line ?? 0 }] },
    ]),
  ];
}

/** Simplifies branches, deletes whole blocks, and joins a block to the one before it. */
const blocks: Pass = {
  name: "blocks",
  edits(tokens) {
    const { code, top } = listingOf(tokens);
    return top.flatMap(({ children }) => {
      const labels = children.filter(({ from }) => code.text(from + 1) === ":");
      const removals = labels.flatMap((label, index) => [
        [{ from: label.from, to: labels[index + 1]?.from ?? children.at(-1)?.to ?? label.to }],
        [{ from: children[children.indexOf(label) - 1]?.from ?? label.from, to: label.to }],
      ]);
      return [...children.flatMap((statement) => branchEdits(code, statement)), ...removals.reverse()];
    });
  },
};

/** Makes a function return nothing, so that what it computed can go. */
const results: Pass = {
  name: "results",
  edits(tokens) {
    const { code, top } = listingOf(tokens);
    return top.map(({ from, to, children }) => {
      const name = code.elements({ from, to }).find((at) => code.text(at).startsWith("@")) ?? from;
      const returns = children.filter((statement) => code.text(statement.from) === "ret");
      const types = [{ from: from + 1, to: name }, ...returns.map((ret) => ({ from: ret.from + 1, to: ret.to }))];
      return children.length > 0 ? types.map((span) => replaceWith(tokens, span, "void", "keyword")) : [];
    });
  },
};

const functions: Pass = {
  name: "functions",
  edits: (tokens) =>
    listingOf(tokens)
      .top.flatMap((statement) => (statement.children.length > 0 ? [[statement]] : []))
      .reverse(),
};

const OPTIONAL =
  /^(?:#\d+|dso_local|\w*unnamed_addr|no[a-z]{3,}|nsw|nuw|inbounds|tail|fast|contract|read\w+|writeonly|hidden|protected|\w+_odr|comdat|dereferenceable|signext|zeroext|volatile)$/;

export const llvmIr: Language = {
  tokenize,
  print,
  stages: [
    [withoutDebugInfo(debugInformation), unused("unused declarations", globals)],
    [functions, unused("unused declarations", globals), loneInstructions],
    [statements, blocks, results],
    [unused("unused values", localValues), replacedValues({ parameter, constants: ["undef"] })],
    [details((code, at) => OPTIONAL.test(code.text(at)))],
  ],
};
