/** What LLVM IR, MLIR and PTX share: one statement a line, braces that nest, and values with one definition. */
import { Brackets, listEdits } from "../brackets.js";
import { append, contains, hoist, type Pass, single, type Token, type TokenRange } from "../tokens.js";

export interface Statement extends TokenRange {
  /** Those in its braces. */
  children: Statement[];
  parent?: Statement;
}

export interface Listing {
  code: Brackets;
  top: Statement[];
  /** Outer before inner, and last first, so that uses go before their definitions. */
  all: Statement[];
}

/** The names that a statement defines. */
export type Definitions = (code: Brackets, statement: Statement) => string[];

/** `pattern` has a named group for each kind of token, and `space` for what is skipped. */
export function tokenizeLines(text: string, pattern: RegExp): Token[] {
  const tokens: Token[] = [];
  let [line, glued] = [0, false];
  for (const { 0: piece, groups = {} } of text.matchAll(pattern)) {
    const kind = (["name", "keyword", "number", "string"] as const).find((name) => groups[name]) ?? "mark";
    if (piece === "\n") line++;
    else if (!groups.space) tokens.push({ text: piece, kind, origin: "main", glued, line });
    glued = piece !== "\n" && !groups.space;
  }
  return tokens;
}

export function anyOf(...patterns: RegExp[]): RegExp {
  return new RegExp(`${patterns.map(({ source }) => source).join("|")}|->|[\\s\\S]`, "g");
}

export function printLines(tokens: Token[]): string {
  let [text, depth] = ["", 0];
  tokens.forEach((token, at) => {
    const before = tokens[at - 1];
    if (token.text === "}") depth = Math.max(depth - 1, 0);
    if (before && before.line !== token.line) text += `\n${"  ".repeat(Math.min(depth, 8))}`;
    else if (before && (!token.glued || (before.kind !== "mark" && token.kind !== "mark" && !/^[.!]/.test(token.text))))
      text += " ";
    text += token.text;
    if (token.text === "{") depth++;
  });
  return `${text}\n`;
}

export function listingOf(tokens: Token[]): Listing {
  const code = new Brackets(tokens);
  const top = statementsIn(code, code.whole, undefined);
  const all = top.toReversed();
  for (const statement of all) for (const child of statement.children.toReversed()) all.push(child);
  return { code, top, all };
}

/** The braces of a statement that hold lines, not attributes. */
function regionsOf(code: Brackets, statement: TokenRange): number[] {
  return code
    .elements(statement)
    .filter((at) => code.opens(at, "{") && code.tokens[at + 1]?.line !== code.tokens[at]?.line);
}

function statementsIn(code: Brackets, span: TokenRange, parent: Statement | undefined): Statement[] {
  const statements: Statement[] = [];
  for (const at of code.elements(span)) {
    const last = statements.at(-1);
    const sameLine = code.tokens[at]?.line === code.tokens[at - 1]?.line;
    const continues =
      code.text(at - 1) === "," || (/^[({;]$/.test(code.text(at)) && !/^[;{}]$/.test(code.text(at - 1)));
    if (last && (sameLine || continues)) last.to = code.next(at);
    else statements.push({ from: at, to: code.next(at), children: [], parent });
  }
  for (const statement of statements) {
    statement.children = regionsOf(code, statement).flatMap((at) => statementsIn(code, code.inside(at), statement));
  }
  return statements;
}

export function usesOf(code: Brackets, name: string, statement: Statement): number[] {
  const scope = statement.parent ?? code.whole;
  const uses = [];
  for (let at = scope.from; at < scope.to; at++) if (code.text(at) === name && !contains(statement, at)) uses.push(at);
  return uses;
}

/** Deletes, in one edit, the definitions that no other statement leads to. */
export function unused(name: string, definitions: Definitions): Pass {
  return {
    name,
    edits(tokens) {
      const { code, all } = listingOf(tokens);
      const definers = new Map<string, Statement[]>();
      const owners: (Statement | undefined)[] = tokens.map(() => undefined);
      const defining = all.filter((statement) => definitions(code, statement).length > 0);
      for (const statement of defining) {
        owners.fill(statement, statement.from, statement.to);
        for (const text of definitions(code, statement)) append(definers, text, statement);
      }
      // A set's iterator also visits what is added meanwhile. `undefined` stands for all statements that define nothing.
      const live = new Set<Statement | undefined>([undefined]);
      for (const user of live) {
        const { from, to } = user ?? code.whole;
        for (let at = from; at < to; at++) {
          const used = owners[at] === user ? (definers.get(code.text(at)) ?? []) : [];
          for (const statement of used) if (contains(statement.parent ?? code.whole, at)) live.add(statement);
        }
      }
      return [defining.filter((statement) => !live.has(statement))];
    },
  };
}

export const statements: Pass = {
  name: "functions and lines",
  edits: (tokens) => listingOf(tokens).all.map((statement) => [statement]),
};

/** Deletes what only describes the source: debug information, locations, file names. */
export function withoutDebugInfo(spans: (listing: Listing) => TokenRange[]): Pass {
  return { name: "debug information", edits: (tokens) => [spans(listingOf(tokens))] };
}

/** Deletes single options and attributes, entries of lists, and the statement around a region. */
export function details(isOptional: (code: Brackets, at: number) => boolean): Pass {
  return {
    name: "arguments and attributes",
    edits(tokens) {
      const { code, all } = listingOf(tokens);
      const regions = all.flatMap((statement) => regionsOf(code, statement).map((at) => ({ statement, at })));
      const unwrapped = regions.flatMap(({ statement, at }) =>
        statement.parent ? [hoist(statement, code.inside(at))] : [],
      );
      const attributes = code
        .groups()
        .filter((at) => code.text(at) === "{" && !regions.some((region) => region.at === at));
      const trailing = all.flatMap((statement) =>
        code
          .split(statement)
          .slice(1)
          .map(({ from, to }) => [{ from: from - 1, to }]),
      );
      return [
        ...unwrapped,
        ...attributes.map((at) => [{ from: code.text(at - 1) === "attributes" ? at - 1 : at, to: code.next(at) }]),
        ...listEdits(code, (at) => code.text(at) === "(" || attributes.includes(at)),
        ...trailing,
        ...tokens.flatMap((_, at) =>
          isOptional(code, at) ? [[code.opens(at + 1, "(") ? { from: at, to: code.next(at + 1) } : single(at)]] : [],
        ),
      ];
    },
  };
}
