/**
 * Splits C and C++ into declarations and statements by brackets and a few keywords. Unlike a grammar it takes any
 * extension and any broken code, and a megabyte in a moment. Where it is wrong, the compiler refuses the edit.
 */
import { Brackets } from "../brackets.js";
import type { Token, TokenRange } from "../tokens.js";
import { words } from "./lexer.js";

export interface Item extends TokenRange {
  kind: "namespace" | "class" | "function" | "other";
  /** What holds it. */
  scope: "namespace" | "class" | "block";
  /** The start of each element, less template heads and attributes. */
  head: number[];
  /** The opening brace of its body. */
  body?: number;
  /** The items in all of its braces, lambdas too. */
  children: Item[];
}

export interface Outline {
  code: Brackets;
  top: Item[];
  /** Outer before inner. */
  all: Item[];
}

export const CLASS_KEYS = words("struct class union enum");
const ATTRIBUTES = words("__attribute__ __attribute __declspec alignas _Alignas __launch_bounds__");
const LABELS = words("public private protected case default");
const NEVER_A_BODY = words("typedef using return co_return throw concept");
const CONTINUATIONS = words("; , else catch");

const outlines = new WeakMap<Token[], Outline>();

export function outlineOf(tokens: Token[]): Outline {
  let outline = outlines.get(tokens);
  if (!outline) {
    const code = new Brackets(tokens);
    const top = itemsIn(code, code.whole, "namespace");
    const all = [...top];
    for (const item of all) for (const child of item.children) all.push(child);
    outline = { code, top, all };
    outlines.set(tokens, outline);
  }
  return outline;
}

function itemsIn(code: Brackets, span: TokenRange, scope: Item["scope"]): Item[] {
  const items: Item[] = [];
  for (let from = span.from; from < span.to; ) {
    const item = readItem(code, { from, to: span.to }, scope);
    for (let at = item.from; at < item.to; at = code.opens(at, "{") ? code.next(at) : at + 1) {
      if (!code.opens(at, "{")) continue;
      const inner = at === item.body && (item.kind === "namespace" || item.kind === "class") ? item.kind : "block";
      item.children = item.children.concat(itemsIn(code, code.inside(at), inner));
    }
    items.push(item);
    from = item.to;
  }
  return items;
}

function readItem(code: Brackets, rest: TokenRange, scope: Item["scope"]): Item {
  const item: Item = { from: rest.from, to: rest.to, kind: "other", scope, head: [], children: [] };
  for (let at = rest.from; at < rest.to; at = code.next(at)) {
    const text = code.text(at);
    if (ATTRIBUTES.has(text) || (text === "template" && code.opens(at + 1, "<"))) {
      if (code.opens(at + 1)) at++;
      continue;
    }
    if (text === "__extension__" || (text === "[" && code.text(at + 1) === "[")) continue;
    if (code.opens(at, "{") && item.kind === "other") classify(code, item, at);
    item.head.push(at);
    if (endsItem(code, item, at)) return { ...item, to: code.next(at) };
  }
  return item;
}

/** Decides whether this brace opens the item's body, and of what. */
function classify(code: Brackets, item: Item, brace: number): void {
  const texts = item.head.map((at) => code.text(at));
  const key = texts.findIndex((text) => CLASS_KEYS.has(text));
  const assigns = texts.some((text, index) => text === "=" && texts[index - 1] !== "operator");
  const bases = texts.indexOf(":");
  const beforeBases = texts.slice(key, bases < 0 ? undefined : bases);
  if (texts.includes("namespace") || (texts[0] === "extern" && texts.length === 2)) item.kind = "namespace";
  else if (key >= 0 && !assigns && !beforeBases.includes("(")) item.kind = "class";
  else if (assigns || NEVER_A_BODY.has(texts[0] ?? "") || isInitialiser(code, item, texts)) return;
  else if (item.scope !== "block" && texts.includes("(")) item.kind = "function";
  item.body = brace;
}

/** A brace such as that of `T x{1}`, `: member{1}` or `requires (T t) {…}`. */
function isInitialiser(code: Brackets, item: Item, texts: string[]): boolean {
  const last = item.head.at(-1) ?? -1;
  if (texts.at(-1) === "requires") return true;
  if (texts.at(-1) === "(") return texts.at(-2) === "requires" && /^(requires|&&|\|\|)$/.test(texts.at(-3) ?? "");
  if (!code.isName(last) && texts.at(-1) !== "<" && texts.at(-1) !== "[") return false;
  return item.scope === "block" || !texts.includes("(") || texts.includes(":");
}

function endsItem(code: Brackets, item: Item, at: number): boolean {
  const [text, after] = [code.text(at), code.text(code.next(at))];
  const first = code.text(item.head[0] ?? at);
  if (text === "\n#") return at === item.from;
  if (text === ":") return LABELS.has(first);
  if (first === "do" && after === "while") return false;
  if (text === ";") return after !== "else";
  return at === item.body && item.kind !== "class" && (item.kind === "namespace" || !CONTINUATIONS.has(after));
}

export function headHas(code: Brackets, item: Item, ...texts: string[]): boolean {
  return item.head.some((at) => texts.includes(code.text(at)));
}
