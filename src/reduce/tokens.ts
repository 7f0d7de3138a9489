/** A program as the reducer sees it: tokens, and edits to them. */

/** The file that a token came from, or that the token which it replaces did. */
export type TokenOrigin = "main" | "header" | "system";

export interface Token {
  text: string;
  kind: "name" | "keyword" | "number" | "string" | "mark";
  origin: TokenOrigin;
  /** We made it up, so it gives nothing away. */
  invented?: true;
  /** No white space came before it. */
  glued: boolean;
  /** Tokens of one line of IR stay on one line. */
  line: number;
}

/** Token indexes; `to` is past the end. */
export interface TokenRange {
  from: number;
  to: number;
}

export interface Splice extends TokenRange {
  insert?: Token[];
}

/** Changes that stand or fall together. */
export type Edit = Splice[];

export interface Pass {
  /** Shown as progress. */
  name: string;
  /** The most promising first. `hints` holds the names that the crash mentions. */
  edits(tokens: Token[], hints: ReadonlySet<string>): Edit[];
  /** `together`: most will work, so start with all at once. `alone`: they are alternatives. */
  grouping?: "together" | "alone";
}

export interface Language {
  tokenize(text: string): Token[];
  print(tokens: Token[]): string;
  /** Coarse to fine. A stage runs only when those before it can do no more. */
  stages: Pass[][];
  ownPart?(tokens: Token[]): OwnPart | undefined;
}

/** The end of a source, from the token `from`, which is worth shrinking alone. `start` is the text before it. */
export interface OwnPart extends Pick<Language, "print" | "stages"> {
  from: number;
  start: string;
}

export function ourToken(text: string, kind: Token["kind"], like: Token | undefined): Token {
  return {
    text,
    kind,
    origin: like?.origin ?? "main",
    invented: true,
    glued: like?.glued ?? false,
    line: like?.line ?? 0,
  };
}

export function isOwn(token: Token | undefined): boolean {
  return token?.origin === "main";
}

export function single(at: number): TokenRange {
  return { from: at, to: at + 1 };
}

/** Replaces a span by one token. */
export function replaceWith(tokens: Token[], span: TokenRange, text: string, kind: Token["kind"]): Splice {
  return { from: span.from, to: span.to, insert: [ourToken(text, kind, tokens[span.from])] };
}

/** Deletes all of `outer` but `inner`. */
export function hoist(outer: TokenRange, inner: TokenRange): Edit {
  return [
    { from: outer.from, to: inner.from },
    { from: inner.to, to: outer.to },
  ];
}

export function contains(span: TokenRange, at: number): boolean {
  return span.from <= at && at < span.to;
}

/** Where each token of a kind occurs, by its text. */
export function occurrences(tokens: Token[], kind: Token["kind"]): Map<string, number[]> {
  const found = new Map<string, number[]>();
  tokens.forEach((token, at) => {
    if (token.kind === kind) append(found, token.text, at);
  });
  return found;
}

export function append<Key, Value>(lists: Map<Key, Value[]>, key: Key, value: Value): void {
  const list = lists.get(key);
  if (list) list.push(value);
  else lists.set(key, [value]);
}

export function largestFirst(edits: Edit[]): Edit[] {
  const saved = (edit: Edit) => edit.reduce((sum, { from, to, insert }) => sum + to - from - (insert?.length ?? 0), 0);
  return edits
    .map((edit) => ({ edit, saved: saved(edit) }))
    .sort((a, b) => b.saved - a.saved)
    .map(({ edit }) => edit);
}

/** `startsWith` goes a character at a time, which for megabytes takes longer than a compile. */
export function hasStart(text: string, start: string): boolean {
  return text.slice(0, start.length) === start;
}
