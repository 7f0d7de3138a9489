/** Edits of values with one definition, as LLVM IR and MLIR have them. */
import type { Brackets } from "../brackets.js";
import { type Edit, ourToken, type Pass, single, type Token, type TokenRange } from "../tokens.js";
import { type Definitions, listingOf, type Statement, usesOf } from "./statements.js";

/** The names before the `=` of a statement. */
export function assigned(sigil: RegExp): Definitions {
  return (code, statement) => {
    const elements = code.elements(statement);
    const equals = elements.findIndex((at) => code.text(at) === "=");
    const targets = elements.slice(0, Math.max(equals, 0));
    const isAssignment = sigil.test(code.text(statement.from));
    return isAssignment ? targets.filter((at) => code.isName(at)).map((at) => code.text(at)) : [];
  };
}

export const localValues = assigned(/^%/);

export interface ValueSyntax {
  /** The declaration of a parameter that could stand for a statement's value. */
  parameter(code: Brackets, statement: Statement, uses: number[]): Token[] | undefined;
  /** Constants of any type. */
  constants: string[];
}

function parametersOf(code: Brackets, statement: Statement): TokenRange | undefined {
  for (let outer = statement.parent; outer; outer = outer.parent) {
    const list = code.elements(outer).find((at) => code.text(at - 1).startsWith("@") && code.opens(at, "("));
    if (list !== undefined) return code.element(list);
  }
  return undefined;
}

function asParameter(code: Brackets, statement: Statement, declaration: Token[] | undefined): Edit[] {
  const list = parametersOf(code, statement);
  const [open] = list ? code.tokens.slice(list.from, list.from + 1) : [];
  if (!list || !open || !declaration) return [];
  const comma = list.to - list.from > 2 ? [{ ...ourToken(",", "mark", open), glued: true }] : [];
  const insert = [open, ...declaration.map((token) => ({ ...token, line: open.line })), ...comma];
  return [[statement, { ...single(list.from), insert }]];
}

/** Removes a definition, and gives its users a new parameter, one of its operands or a constant. */
export function replacedValues({ parameter, constants }: ValueSyntax): Pass {
  return {
    name: "values",
    edits(tokens) {
      const { code, all } = listingOf(tokens);
      return all.flatMap((statement) => {
        const [name, second] = localValues(code, statement);
        const uses = name && !second && statement.parent ? usesOf(code, name, statement) : [];
        if (uses.length === 0) return [];
        const operands = tokens.slice(statement.from + 1, statement.to).filter(({ text }) => text.startsWith("%"));
        const others = [...operands.slice(0, 2), ...constants.map((text) => ourToken(text, "keyword", undefined))];
        const replaced = others.map((other) => [
          statement,
          ...uses.map((at) => ({
            ...single(at),
            insert: [{ ...other, line: tokens[at]?.line ?? 0, glued: tokens[at]?.glued ?? false }],
          })),
        ]);
        return [...asParameter(code, statement, parameter(code, statement, uses)), ...replaced];
      });
    },
  };
}
