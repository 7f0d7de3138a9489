/** The bracket structure of tokens, and the edits that need nothing more. */
import { InputError } from "../util/errors.js";
import { type Edit, single, type Token, type TokenRange } from "./tokens.js";

const MAX_NESTING = 1000;
const CLOSERS = new Map([
  ["(", ")"],
  ["[", "]"],
  ["{", "}"],
  // The C lexer wraps each directive in these two.
  ["\n#", "\n"],
]);

/** An element is one token, or a bracket with all that it holds. Unmatched brackets are plain tokens. */
export class Brackets {
  readonly #partners: Int32Array;

  constructor(readonly tokens: Token[]) {
    this.#partners = Int32Array.from(tokens.keys());
    const open: number[] = [];
    for (const [at, token] of tokens.entries()) {
      if (token.kind !== "mark") continue;
      if (CLOSERS.has(token.text) || this.#opensAngle(at)) open.push(at);
      else this.#close(open, at);
      if (open.length > MAX_NESTING) throw new InputError(`the source nests brackets more than ${MAX_NESTING} deep`);
    }
  }

  /** People write `a<b>` and `a < b`. A wrong guess only costs a few useless edits. */
  #opensAngle(at: number): boolean {
    const [before, token, after] = [this.tokens[at - 1], this.tokens[at], this.tokens[at + 1]];
    if (token?.text !== "<" || before?.text === "operator" || before?.kind === "number" || before?.text === ")") {
      return false;
    }
    return before?.text === "template" || token.glued || after?.glued === true;
  }

  #close(open: number[], at: number): void {
    const text = this.text(at);
    if (text !== ">" && ")]};\n".includes(text)) while (this.text(open.at(-1) ?? -1) === "<") open.pop();
    const opener = open.at(-1) ?? -1;
    if (text !== (this.text(opener) === "<" ? ">" : CLOSERS.get(this.text(opener)))) return;
    open.pop();
    this.#partners[opener] = at;
    this.#partners[at] = opener;
  }

  text(at: number): string {
    return this.tokens[at]?.text ?? "";
  }

  isName(at: number): boolean {
    return this.tokens[at]?.kind === "name";
  }

  /** Whether a matched bracket opens here. */
  opens(at: number, bracket?: string): boolean {
    return this.next(at) > at + 1 && (bracket === undefined || this.text(at) === bracket);
  }

  /** The start of the element after the one that starts here. */
  next(at: number): number {
    return Math.max(this.#partners[at] ?? at, at) + 1;
  }

  /** The start of the element that ends just before here. */
  previous(at: number): number {
    return Math.min(this.#partners[at - 1] ?? at - 1, at - 1);
  }

  element(at: number): TokenRange {
    return { from: at, to: this.next(at) };
  }

  inside(at: number): TokenRange {
    return { from: at + 1, to: this.next(at) - 1 };
  }

  get whole(): TokenRange {
    return { from: 0, to: this.tokens.length };
  }

  /** The start of each element. */
  elements(span: TokenRange): number[] {
    const starts = [];
    for (let at = span.from; at < span.to; at = this.next(at)) starts.push(at);
    return starts;
  }

  /** Every opening bracket, at any depth. */
  groups(span = this.whole): number[] {
    const starts = [];
    for (let at = span.from; at < span.to; at++) if (this.opens(at)) starts.push(at);
    return starts;
  }

  /** The non-empty stretches between separators. */
  split(span: TokenRange, separates = (at: number) => this.text(at) === ","): TokenRange[] {
    const pieces = [];
    let from = span.from;
    for (const to of [...this.elements(span).filter(separates), span.to]) {
      if (to > from) pieces.push({ from, to });
      from = to + 1;
    }
    return pieces;
  }
}

/** A piece of a list with one of its separators. */
export function withSeparator(pieces: TokenRange[], index: number): TokenRange | undefined {
  const [before, piece, after] = [pieces[index - 1], pieces[index], pieces[index + 1]];
  if (!piece) return undefined;
  return before ? { from: before.to, to: piece.to } : { from: piece.from, to: after?.from ?? piece.to };
}

/** Deletes all, or either half, or one, of the entries of each comma-separated list. */
export function listEdits(code: Brackets, isList = (_at: number) => true): Edit[] {
  return code
    .groups()
    .filter(isList)
    .flatMap((group) => {
      const inside = code.inside(group);
      const pieces = code.split(inside);
      const middle = pieces.length > 3 ? pieces[pieces.length >> 1] : undefined;
      const halves = middle ? [[{ ...inside, to: middle.from }], [{ ...inside, from: middle.from - 1 }]] : [];
      return [[inside], ...halves, ...pieces.map((_, index) => [withSeparator(pieces, index) ?? inside])];
    });
}

/** Deletes each run of up to `width` elements, and each pair of brackets. */
export function windowEdits(code: Brackets, width: number): Edit[] {
  const groups = code.groups();
  const windows = [code.whole, ...groups.map((group) => code.inside(group))].flatMap((span) => {
    const starts = code.elements(span);
    return starts.flatMap((from, index) =>
      starts.slice(index, index + width).map((to) => [{ from, to: code.next(to) }]),
    );
  });
  return [...windows, ...groups.map((group) => [single(group), single(code.next(group) - 1)])];
}
