/** Edits that change a declaration and all of its uses at once. */
import { type Brackets, withSeparator } from "../brackets.js";
import {
  contains,
  type Edit,
  hoist,
  occurrences,
  ourToken,
  replaceWith,
  type Splice,
  single,
  type Token,
  type TokenRange,
} from "../tokens.js";
import { declarationOf, qualifiedStart, templateHead } from "./declarations.js";
import { expressionsOf } from "./expressions.js";
import { headHas, type Item, type Outline } from "./outline.js";

interface Entity {
  code: Brackets;
  item: Item;
  name: number;
  parameters?: number;
  /** Every other token with this name, outside the item. */
  uses: number[];
}

function slice(code: Brackets, span: TokenRange): Token[] {
  return code.tokens.slice(span.from, span.to);
}

/** A use with its qualifiers and template arguments. */
function reference(code: Brackets, use: number): TokenRange {
  return { from: qualifiedStart(code, use), to: code.opens(use + 1, "<") ? code.next(use + 1) : use + 1 };
}

/** Where `a.b(c)->` starts, before a member's name. */
function objectStart(code: Brackets, member: number): number {
  let from = member;
  while (/^(?:\.|->)$/.test(code.text(from - 1))) {
    from = code.previous(from - 1);
    while (code.opens(from) && (code.isName(from - 1) || code.previous(from) < from - 1)) from = code.previous(from);
  }
  return from;
}

function put(code: Brackets, span: TokenRange, tokens: Token[]): Splice {
  const { glued = false, origin = "main" } = code.tokens[span.from] ?? {};
  return { ...span, insert: tokens.map((token, index) => ({ ...token, origin, ...(index === 0 && { glued }) })) };
}

/** Deletes the declaration, and writes something else for each use. */
function substitute({ code, item, uses }: Entity, tokens: Token[]): Edit {
  return [item, ...uses.map((use) => put(code, reference(code, use), tokens))];
}

function withoutNamespace(code: Brackets, item: Item, everywhere: Map<string, number[]>): Edit {
  const names = item.head.filter((at) => code.isName(at)).map((at) => code.text(at));
  const qualifiers = names
    .flatMap((name) => everywhere.get(name) ?? [])
    .filter((at) => code.text(at + 1) === "::")
    .map((at) => ({ from: at, to: at + 2 }));
  const directives = names
    .flatMap((name) => everywhere.get(name) ?? [])
    .filter((at) => code.text(at - 2) === "using" && code.text(at + 1) === ";")
    .map((at) => ({ from: at - 2, to: at + 2 }));
  return [...hoist(item, code.inside(item.body ?? item.from)), ...qualifiers, ...directives];
}

/** The value of an alias or a variable. */
function definitionOf({ code, item, name }: Entity): TokenRange | undefined {
  const [first = 0] = item.head;
  if (code.text(first) === "typedef") return { from: first + 1, to: name };
  const equals = item.head.find((at) => code.text(at) === "=");
  return equals === undefined ? undefined : { from: equals + 1, to: item.to - 1 };
}

/** The tokens of a span, with each parameter of a list replaced by its argument. */
function instantiate(code: Brackets, tokens: Token[], parameters: number | undefined, call: number): Token[] {
  if (parameters === undefined || !code.opens(call, code.text(parameters))) return tokens;
  const given = code.split(code.inside(call));
  const names = code.split(code.inside(parameters)).map((piece) => code.text(parameterName(code, piece) ?? -1));
  return tokens.flatMap((token) => {
    const argument = given[names.indexOf(token.text)];
    return argument ? slice(code, argument) : [token];
  });
}

function parameterName(code: Brackets, piece: TokenRange): number | undefined {
  const [declarator = piece] = code.split(piece, (at) => code.text(at) === "=");
  return code.elements(declarator).findLast((at) => code.isName(at) && at > piece.from);
}

function marks(...texts: string[]): Token[] {
  return texts.map((text) => ourToken(text, "mark", undefined));
}

/** Writes an alias's or variable's value at each use: as it is, or cast to the variable's type. */
function withValueInlined(entity: Entity): Edit[] {
  const { code, item, name, uses } = entity;
  const value = definitionOf(entity);
  if (!value) return [];
  const template = templateHead(code, item);
  const cast = [...marks("("), ...slice(code, { from: item.from, to: name }), ...marks(")")];
  return [[], ...(item.scope === "block" ? [cast] : [])].map((prefix) => [
    item,
    ...uses.map((use) =>
      put(code, reference(code, use), [...prefix, ...instantiate(code, slice(code, value), template, use + 1)]),
    ),
  ]);
}

/** Writes a function's body at each call: its one expression, or all of it as a GNU statement expression. */
function withBodyInlined({ code, item, uses, parameters }: Entity): Edit[] {
  const last = item.children.at(-1);
  if (item.kind !== "function" || item.body === undefined || !last) return [];
  const result = slice(code, { from: last.from + Number(code.text(last.from) === "return"), to: last.to });
  const before = slice(code, { from: item.body + 1, to: last.from });
  const isExpression = before.length === 0 && result.at(-1)?.text === ";";
  const body = isExpression ? result.slice(0, -1) : [...marks("(", "{"), ...before, ...result, ...marks("}", ")")];
  const calls = uses.map((use) => {
    const callee = reference(code, use);
    const expanded = instantiate(
      code,
      instantiate(code, body, templateHead(code, item), use + 1),
      parameters,
      callee.to,
    );
    return put(code, { from: objectStart(code, callee.from), to: code.next(callee.to) }, expanded);
  });
  return [[item, ...calls]];
}

/** Makes a local variable a parameter, whose value the optimiser cannot know either. */
function asParameter({ code, item, name }: Entity, functions: Entity[]): Edit[] {
  const list = functions.findLast((outer) => contains(outer.item, name))?.parameters;
  if (item.scope !== "block" || list === undefined) return [];
  const declaration = slice(code, { from: item.from, to: name + 1 });
  const comma = code.next(list) > list + 2 ? marks(",") : [];
  return [[item, put(code, single(code.next(list) - 1), [...comma, ...declaration, ...marks(")")])]];
}

/** Replaces a class by the type of one of its fields, or by its base. */
function collapsed(entity: Entity, everywhere: Map<string, number[]>): Edit[] {
  const { code, item } = entity;
  if (item.kind !== "class") return [];
  const colon = item.head.find((at) => code.text(at) === ":");
  const bases =
    colon === undefined ? [] : [substitute(entity, slice(code, { from: colon + 1, to: item.body ?? colon }))];
  const fields = item.children.flatMap((field) => {
    const [name] = declarationOf(code, field).names;
    if (name === undefined || field.kind !== "other") return [];
    const accesses = (everywhere.get(code.text(name)) ?? []).filter((at) => /^(\.|->)$/.test(code.text(at - 1)));
    const type = slice(code, { from: field.from, to: name });
    return [[...substitute(entity, type), ...accesses.map((at) => ({ from: at - 1, to: at + 1 }))]];
  });
  return [...bases, ...fields];
}

/** Removes one parameter with its arguments. Inside the item it becomes a plain type, a number or its argument. */
function fewerParameters({ code, item, uses }: Entity, list: number | undefined): Edit[] {
  if (list === undefined) return [];
  const isTemplate = code.text(list) === "<";
  const calls = uses
    .map((use) => (isTemplate ? use + 1 : reference(code, use).to))
    .filter((at) => code.opens(at, code.text(list)));
  const pieces = code.split(code.inside(list));
  const drop = (at: number, index: number): TokenRange[] => {
    if (isTemplate && pieces.length === 1)
      return [{ from: code.text(at - 1) === "template" ? at - 1 : at, to: code.next(at) }];
    return [withSeparator(code.split(code.inside(at)), index) ?? []].flat();
  };
  return pieces.flatMap((piece, index) => {
    const removal = [list, ...calls].flatMap((at) => drop(at, index));
    const name = code.text(parameterName(code, piece) ?? -1);
    const inner = slice(code, item).flatMap((token, offset) =>
      token.text === name && !contains(piece, item.from + offset) ? [single(item.from + offset)] : [],
    );
    if (inner.length === 0) return [removal];
    const argument = calls.map((at) => code.split(code.inside(at))[index]).find(Boolean);
    const values = [[ourToken("int", "keyword", undefined)], [ourToken("1", "number", undefined)]];
    if (argument) values.push(slice(code, argument));
    return values.map((value) => [...removal, ...inner.map((span) => put(code, span, value))]);
  });
}

function withoutCalls({ code, item, uses, parameters }: Entity): Edit[] {
  if (parameters === undefined) return [];
  const calls = uses
    .map((use) => reference(code, use))
    .map(({ from, to }) => ({ from: objectStart(code, from), to: code.next(to) }));
  return [[item, ...calls.map((call) => replaceWith(code.tokens, call, "0", "number"))]];
}

/** Writes each enumerator's position in its place. */
function withoutEnum({ code, item }: Entity, everywhere: Map<string, number[]>): Edit[] {
  if (item.body === undefined || !headHas(code, item, "enum")) return [];
  const numbers = code.split(code.inside(item.body)).flatMap(({ from, to }, index) => {
    const value = to > from + 2 ? slice(code, { from: from + 2, to }) : [ourToken(String(index), "number", undefined)];
    const uses = (everywhere.get(code.text(from)) ?? []).filter((at) => !contains(item, at));
    return uses.map((use) => put(code, reference(code, use), value));
  });
  const name = code.text(item.head.filter((at) => at < (item.body ?? 0)).find((at) => code.isName(at)) ?? -1);
  const types = (everywhere.get(name) ?? []).filter((at) => !contains(item, at) && code.text(at + 1) !== "::");
  return [[item, ...numbers, ...types.map((at) => replaceWith(code.tokens, reference(code, at), "int", "keyword"))]];
}

/** A template or a method is compiled only for its callers. As a plain function it needs none, so all that follows can go. */
function standingAlone({ code, item, name }: Entity, all: Item[]): Edit[] {
  if (item.kind !== "function" || item.body === undefined) return [];
  const owner = all.findLast((outer) => outer.kind === "class" && contains(outer, name));
  const outer = owner ?? item;
  const later = all.filter(
    ({ from, scope, kind }) => from >= outer.to && scope === "namespace" && kind !== "namespace",
  );
  const isLazy = (at: number) =>
    /^(?:inline|static|constexpr|virtual|override)$/.test(code.text(at)) || (code.text(at) === "const" && at > name);
  const template = templateHead(code, item);
  const parameters = template === undefined ? [] : code.split(code.inside(template));
  const plain = parameters.flatMap((piece) => {
    const isType = /^(?:class|typename)$/.test(code.text(piece.from));
    const text = code.text(parameterName(code, piece) ?? -1);
    const places = [...code.tokens.keys()]
      .slice(code.next(template ?? 0), item.to)
      .filter((at) => code.text(at) === text);
    return places.map((at) =>
      replaceWith(code.tokens, single(at), isType ? "int" : "1", isType ? "keyword" : "number"),
    );
  });
  const head = template === undefined ? [] : [{ from: item.from, to: code.next(template) }];
  return [[...hoist(outer, item), ...head, ...plain, ...item.head.filter(isLazy).map(single), ...later]];
}

function entitiesOf({ code, all }: Outline, everywhere: Map<string, number[]>): Entity[] {
  return all.flatMap((item) => {
    const { names, parameters } = declarationOf(code, item);
    const [name] = names;
    // In a block, `x = 1;` and `f(x);` look like declarations.
    if (name === undefined || (item.scope === "block" && name === item.head[0])) return [];
    const uses = (everywhere.get(code.text(name)) ?? []).filter((at) => !contains(item, at));
    return [{ code, item, name, parameters, uses }];
  });
}

export function rewriteEdits(outline: Outline): Edit[] {
  const { code, all } = outline;
  const everywhere = occurrences(code.tokens, "name");
  const entities = entitiesOf(outline, everywhere);
  const functions = entities.filter(({ item }) => item.kind === "function");
  const namespaces = all.filter((item) => item.kind === "namespace");
  return [
    ...namespaces.map((item) => withoutNamespace(code, item, everywhere)),
    ...entities.flatMap((entity) => [
      substitute(entity, [ourToken("int", "keyword", undefined)]),
      substitute(entity, [ourToken(headHas(code, entity.item, "concept") ? "class" : "0", "keyword", undefined)]),
      ...withValueInlined(entity),
      ...withBodyInlined(entity),
      ...asParameter(entity, functions),
      ...withoutCalls(entity),
      ...withoutEnum(entity, everywhere),
      ...standingAlone(entity, all),
      ...collapsed(entity, everywhere),
      ...fewerParameters(entity, entity.parameters),
      ...fewerParameters(entity, templateHead(code, entity.item)),
    ]),
  ];
}

/** Lets one name stand in for another, whose declaration or parameter can then go, or for an operand. */
export function mergeEdits(outline: Outline): Edit[] {
  const { code } = outline;
  const everywhere = occurrences(code.tokens, "name");
  const others = (name: number) =>
    [...everywhere].filter(([text]) => text !== code.text(name)).map(([, [at = 0]]) => slice(code, single(at)));
  const ofItems = entitiesOf(outline, everywhere).flatMap((entity) =>
    others(entity.name).map((other) => [entity.item, ...entity.uses.map((use) => put(code, single(use), other))]),
  );
  const ofParameters = code.groups().flatMap((list) => {
    const pieces = code.split(code.inside(list));
    return pieces.flatMap((piece, index) => {
      const name = parameterName(code, piece);
      if (name === undefined || code.text(list) === "{") return [];
      const uses = (everywhere.get(code.text(name)) ?? []).filter((at) => at > name);
      const removal = withSeparator(pieces, index) ?? piece;
      return others(name).map((other) => [removal, ...uses.map((use) => put(code, single(use), other))]);
    });
  });
  const ofExpressions = expressionsOf(outline).flatMap((span) =>
    span.to - span.from > 1 ? others(-1).map((other) => [put(code, span, other)]) : [],
  );
  return [...ofItems, ...ofParameters, ...ofExpressions];
}

/** Replaces an operand by a new value of one of the classes, which cuts it off from all that computed it. */
export function newValueEdits(outline: Outline): Edit[] {
  const { code, all } = outline;
  const classes = all
    .filter((item) => item.kind === "class")
    .flatMap((item) => declarationOf(code, item).names.slice(0, 1));
  return expressionsOf(outline).flatMap((span) =>
    classes
      .filter((name) => name < span.from && span.to - span.from > 2)
      .map((name) => slice(code, single(name)))
      .flatMap((type) => [
        [ourToken("new", "keyword", undefined), ...type],
        [...type, ...marks("(", ")")],
      ])
      .map((value) => [put(code, span, value)]),
  );
}
