/** Edits that remove whole bodies, declarations and statements, or cut the user's code loose from a library. */
import type { Brackets } from "../brackets.js";
import { append, contains, type Edit, isOwn, occurrences, type Pass, replaceWith } from "../tokens.js";
import { declarationOf, deducesType } from "./declarations.js";
import { headHas, type Item, type Outline, outlineOf } from "./outline.js";

export function withoutBody(code: Brackets, item: Item): Edit {
  const { names, parameters = item.from } = declarationOf(code, item);
  // A member cannot be declared again outside its class.
  if (/^(::|~)$/.test(code.text((names[0] ?? 0) - 1)) && item.scope === "namespace") return [item];
  // A friend may have attributes only where it is defined.
  const attributes = headHas(code, item, "friend")
    ? code.elements(item).filter((at) => code.text(at) + code.text(at + 1) === "[[")
    : [];
  const initialisers = item.head.find((at) => at > parameters && code.text(at) === ":");
  return [
    ...attributes.map((at) => code.element(at)),
    replaceWith(code.tokens, { from: initialisers ?? item.body ?? item.from, to: item.to }, ";", "mark"),
  ];
}

/** Turns definitions into declarations, but for those that the crash names. Those that callers may need come last. */
export function bodies(own: boolean): Pass {
  return {
    name: "function bodies",
    grouping: "together",
    edits(tokens, hints) {
      const { code, all } = outlineOf(tokens);
      const isHinted = (item: Item) => declarationOf(code, item).names.some((at) => hints.has(code.text(at)));
      const risk = (item: Item) => Number(headHas(code, item, "constexpr", "consteval"));
      return all
        .filter(
          (item) =>
            item.kind === "function" && isOwn(tokens[item.from]) === own && !isHinted(item) && !deducesType(code, item),
        )
        .sort((a, b) => risk(a) - risk(b))
        .map((item) => withoutBody(code, item));
    },
  };
}

export function declaredBy(code: Brackets, item: Item): string[] {
  const { names } = declarationOf(code, item);
  return names
    .filter((at) => code.isName(at) && (item.scope !== "block" || at !== item.head[0]))
    .map((at) => code.text(at));
}

/** A statement, with the later ones that use what it declares. */
function withUsers(code: Brackets, block: Item[], index: number): Item[] {
  const names = new Set<string>();
  return block.slice(index).filter((item, at) => {
    const goes =
      at === 0 || (names.size > 0 && code.tokens.slice(item.from, item.to).some(({ text }) => names.has(text)));
    if (goes) for (const name of declaredBy(code, item)) names.add(name);
    return goes;
  });
}

/** Whether an item is the only declaration of a name that other code uses, so that deleting it cannot compile. */
function indispensable({ code, all }: Outline): (item: Item) => boolean {
  const everywhere = occurrences(code.tokens, "name");
  const declarers = new Map<string, Item[]>();
  for (const item of all) for (const name of declaredBy(code, item)) append(declarers, name, item);
  return (item) =>
    declaredBy(code, item).some(
      (name) =>
        declarers.get(name)?.every((other) => contains(item, other.from)) &&
        everywhere.get(name)?.some((at) => !contains(item, at)),
    );
}

const MAX_STATEMENTS_TO_FOLLOW = 300;

/** Deletes items, outer before inner, and last first so that uses go before their declarations. */
export function items(own: boolean): Pass {
  return {
    name: own ? "declarations and statements" : "declarations in headers",
    edits(tokens) {
      const outline = outlineOf(tokens);
      const isIndispensable = indispensable(outline);
      const edits: Edit[] = [];
      const visit = (list: Item[]) => {
        for (const [index, item] of [...list.entries()].reverse()) {
          if (isOwn(tokens[item.from]) !== own) continue;
          if (item.scope === "block")
            edits.push(list.length > MAX_STATEMENTS_TO_FOLLOW ? [item] : withUsers(outline.code, list, index));
          else if (!isIndispensable(item)) edits.push([item]);
        }
        for (const item of list.toReversed()) visit(item.children);
      };
      visit(outline.top);
      return edits;
    },
  };
}
