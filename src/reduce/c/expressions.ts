/** Edits inside one statement or declaration. */
import { type Brackets, withSeparator } from "../brackets.js";
import { type Edit, hoist, ourToken, replaceWith, type TokenRange } from "../tokens.js";
import { qualifiedStart } from "./declarations.js";
import { words } from "./lexer.js";
import type { Item, Outline } from "./outline.js";

const BINARY = words("+ - * / % & | ^ && || << < > <= >= == != <=> ? : = += -= *= /= %= &= |= ^= <<= >>=");
const BEFORE_EXPRESSION = words(", ; return co_return case else");

/** Replaces a statement by one that it holds, or a namespace by its contents. */
function unwrapped(code: Brackets, item: Item): Edit[] {
  const blocks = item.head.filter((at) => code.opens(at, "{")).map((at) => hoist(item, code.inside(at)));
  if (item.scope !== "block") return blocks;
  const guard = item.head.find((at) => code.opens(at, "("));
  const isGuarded = guard !== undefined && /^(if|for|while|switch)$/.test(code.text(item.from));
  const alternative = item.head.find((at) => code.text(at) === "else");
  return [
    ...blocks,
    ...(isGuarded ? [[{ from: item.from, to: code.next(guard) }]] : []),
    ...(alternative === undefined
      ? []
      : [[{ from: alternative, to: item.to }], [{ from: item.from, to: alternative + 1 }]]),
  ];
}

/** The expressions directly inside an operand's brackets, and the values that its lambdas return. */
function partsOf(code: Brackets, operand: TokenRange): TokenRange[] {
  return code
    .elements(operand)
    .filter((at) => code.opens(at))
    .flatMap((at) => expressionsIn(code, code.inside(at)));
}

function expressionsIn(code: Brackets, span: TokenRange): TokenRange[] {
  return code.split(span, (at) => BEFORE_EXPRESSION.has(code.text(at)));
}

function simplified(code: Brackets, expression: TokenRange): Edit[] {
  const operands = operandsOf(code, expression);
  const zero = (span: TokenRange) => [replaceWith(code.tokens, span, "0", "number")];
  const edits = [zero(expression)];
  for (const [index, operand] of operands.entries()) {
    const tail = { from: operand.from, to: expression.to };
    if (code.isName(operand.to - 1)) edits.push([replaceWith(code.tokens, operand, "2", "number")]);
    edits.push(zero(operand), zero(tail), hoist(expression, operand), hoist(expression, tail));
    edits.push([{ from: operand.to, to: expression.to }], [withSeparator(operands, index) ?? operand]);
    if (operand.to < expression.to) edits.push([{ from: operand.from, to: operand.to + 1 }]);
    for (const part of partsOf(code, operand)) edits.push(hoist(operand, part));
  }
  return edits;
}

/** Replaces a possibly qualified name, with its template arguments, by `int`. A member access is dropped. */
export function plainer(code: Brackets, name: number): Edit[] {
  const from = qualifiedStart(code, name);
  const span = { from, to: code.opens(name + 1, "<") ? code.next(name + 1) : name + 1 };
  const member = /^(\.|->)$/.test(code.text(name - 1)) ? name - 1 : undefined;
  const afterCall = code.opens(span.to, "(") ? code.next(span.to) : span.to;
  if (member !== undefined) return [[{ from: member, to: afterCall }]];
  const isDeclared = code.isName(from - 1);
  const isTemplateParameter =
    /^[<,]$/.test(code.text(from - 1)) && (code.isName(span.to) || code.text(span.to) === "...");
  const keywords = isDeclared ? [] : ["int", ...(isTemplateParameter ? ["class"] : [])];
  return keywords.map((keyword) => [replaceWith(code.tokens, span, keyword, "keyword")]);
}

/** `a[i].b` to `a->b`, and `a[i]` to `*a`. */
function withoutSubscript(code: Brackets, bracket: number): Edit[] {
  const after = code.next(bracket);
  if (code.text(after) === ".") return [[replaceWith(code.tokens, { from: bracket, to: after + 1 }, "->", "mark")]];
  const name = code.tokens[bracket - 1];
  const insert = name ? [ourToken("*", "mark", name), { ...name, glued: true }] : [];
  return [[{ from: bracket - 1, to: after, insert }]];
}

function wholeExpressions({ code, all }: Outline): TokenRange[] {
  const statements = all.filter((item) => item.kind === "other");
  const lists = code.groups().filter((at) => code.text(at) !== "{");
  return [...statements, ...lists.map((at) => code.inside(at))].flatMap((span) => expressionsIn(code, span));
}

function operandsOf(code: Brackets, expression: TokenRange): TokenRange[] {
  return code.split(expression, (at) => at > expression.from && BINARY.has(code.text(at)) && !code.opens(at));
}

/** Every operand of every expression. */
export function expressionsOf(outline: Outline): TokenRange[] {
  return wholeExpressions(outline).flatMap((expression) => operandsOf(outline.code, expression));
}

export function expressionEdits(outline: Outline): Edit[] {
  const { code, all } = outline;
  return [
    ...all.flatMap((item) => unwrapped(code, item)),
    ...wholeExpressions(outline).flatMap((expression) => simplified(code, expression)),
    ...code.tokens.flatMap((_, at) => (code.isName(at) ? plainer(code, at) : [])),
    ...code.groups().flatMap((at) => (code.text(at) === "[" && code.isName(at - 1) ? withoutSubscript(code, at) : [])),
  ];
}
