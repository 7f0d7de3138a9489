/** The edits of LLVM IR that must know a value's type. */
import { uniqueBy } from "../../util/lists.js";
import type { Brackets } from "../brackets.js";
import { type Edit, ourToken, type Pass, type Token, type TokenRange } from "../tokens.js";
import { listingOf, type Statement, usesOf } from "./statements.js";
import { localValues } from "./values.js";

/** Most uses of a value write its type just before it. */
export function parameter(code: Brackets, statement: Pick<TokenRange, "from">, uses: number[]): Token[] | undefined {
  for (const use of uses) {
    let from = use;
    while (code.text(from - 1) === "*" || code.text(code.previous(from) - 1) === "addrspace") {
      from = code.text(from - 1) === "*" ? from - 1 : code.previous(from) - 1;
    }
    from = code.previous(from);
    // The second operand of a binary instruction has the type of the first.
    if (code.text(from) === "," && /^[\w>*]/.test(code.text(from - 2))) {
      const sibling = parameter(code, statement, [from - 1]);
      if (sibling) return sibling;
    }
    if (
      code.tokens[from]?.line === code.tokens[use]?.line &&
      /^(?:i\d+|half|bfloat|float|double|fp128|ptr|<|%.*)$/.test(code.text(from))
    ) {
      return [...code.tokens.slice(from, use), ...code.tokens.slice(statement.from, statement.from + 1)];
    }
  }
  return undefined;
}

/** A value with its type, as its uses in a function write it. */
function typed(code: Brackets, name: string, owner: Statement): Token[] | undefined {
  const places = usesOf(code, name, { from: 0, to: 0, children: [], parent: owner });
  return places[0] === undefined ? undefined : parameter(code, { from: places[0] }, places);
}

/** The function with only this instruction, whose operands become its parameters and whose value it returns. */
function alone(code: Brackets, statement: Statement, owner: Statement): Edit[] {
  const texts = code.tokens.slice(statement.from, statement.to).map(({ text }) => text);
  const [name] = code.elements(owner).filter((at) => code.text(at).startsWith("@"));
  const [value] = localValues(code, statement);
  const [first, last] = [owner.children[0], owner.children.at(-1)];
  if (name === undefined || !first || !last || texts.some((text) => /^(?:br|ret|switch|phi|:)$/.test(text))) return [];
  const words = (line: number, ...more: string[]) =>
    more.map((text) => ({ ...ourToken(text, "keyword", undefined), line }));
  const result = value ? typed(code, value, owner) : undefined;
  const operands = [...new Set(texts.filter((text) => text.startsWith("%") && text !== value))];
  const declared = operands.map((operand) => typed(code, operand, owner) ?? []).filter((tokens) => tokens.length > 0);
  const [head, tail] = [code.tokens[name]?.line ?? 0, -1];
  const on = (line: number, tokens: Token[]) => tokens.map((token) => ({ ...token, line }));
  const list = declared.flatMap((tokens, index) => [...words(head, ...(index > 0 ? [","] : [])), ...on(head, tokens)]);
  return [
    [
      {
        from: owner.from,
        to: name,
        insert: [...words(head, "define"), ...on(head, result?.slice(0, -1) ?? words(head, "void"))],
      },
      {
        ...code.element(name + 1),
        insert: on(head, [
          ...code.tokens.slice(name + 1, name + 2),
          ...list,
          ...code.tokens.slice(code.next(name + 1) - 1, code.next(name + 1)),
        ]),
      },
      { from: first.from, to: statement.from },
      { from: statement.to, to: last.to, insert: [...words(tail, "ret"), ...on(tail, result ?? words(tail, "void"))] },
    ],
  ];
}

/** Instruction selection mostly fails on one instruction, whatever surrounds it. */
export const loneInstructions: Pass = {
  name: "single instructions",
  grouping: "alone",
  edits(tokens) {
    const { code, top } = listingOf(tokens);
    // One of each opcode and type is enough.
    const shapeOf = ({ from, to }: Statement) =>
      tokens.slice(from, to).map(({ text, kind }) => (kind === "keyword" || text.startsWith("@") ? text : ""));
    const owned = top.flatMap((owner) => owner.children.map((statement) => ({ statement, owner })));
    const distinct = uniqueBy(owned, ({ statement }) => shapeOf(statement).join());
    return distinct.flatMap(({ statement, owner }) => alone(code, statement, owner));
  },
};
