/** What an item of the outline declares. */
import type { Brackets } from "../brackets.js";
import { words } from "./lexer.js";
import { CLASS_KEYS, headHas, type Item } from "./outline.js";

export interface Declarator {
  /** The tokens that it declares. For an operator, the keyword. */
  names: number[];
  /** The opening parenthesis of a function's parameters. */
  parameters?: number;
}

const TAKES_OPERAND = words(`decltype __decltype typeof __typeof __typeof__ noexcept throw explicit requires asm __asm
  __asm__ _Atomic _BitInt _ExtInt sizeof`);
const ENDS_DECLARATOR = words("= ; , [ { : asm __asm __asm__");
const DECLARES_NOTHING = words(`static_assert _Static_assert public private protected return co_return if for while do
  switch case goto throw delete`);

export function declarationOf(code: Brackets, item: Item): Declarator {
  const { head } = item;
  if (DECLARES_NOTHING.has(code.text(head[0] ?? -1)) || headHas(code, item, "namespace")) return { names: [] };
  if (item.kind === "class") return { names: classNames(code, item) };
  const names: number[] = [];
  let inInitialiser = false;
  for (const [index, at] of head.entries()) {
    const text = code.text(at);
    if (text === ",") inInitialiser = false;
    if (inInitialiser) continue;
    const before = nameBefore(code, head, index);
    if (text === "operator") return { names: [at], parameters: operatorParameters(code, head.slice(index + 2)) };
    if (text === "(" && !TAKES_OPERAND.has(code.text(at - 1))) {
      const pointer = pointerName(code, at, head[index + 1]);
      if (pointer !== undefined) return { names: [pointer] };
      if (before !== undefined) return { names: [before], parameters: at };
    }
    if (ENDS_DECLARATOR.has(text) && before !== undefined) names.push(before);
    inInitialiser = text === "=";
  }
  return { names };
}

function operatorParameters(code: Brackets, rest: number[]): number | undefined {
  return rest.find((at) => code.opens(at, "("));
}

/** The name that ends before an element, with or without template arguments. */
function nameBefore(code: Brackets, head: number[], index: number): number | undefined {
  const at = head[index - (code.opens(head[index - 1] ?? -1, "<") ? 2 : 1)] ?? -1;
  return code.isName(at) ? at : undefined;
}

/** The name in `(*name)(…)` or `(&name)[…]`. */
function pointerName(code: Brackets, group: number, after: number | undefined): number | undefined {
  if (!/^[([]$/.test(code.text(after ?? -1)) || code.text((after ?? 0) + 1) === "[") return undefined;
  const inside = code.elements(code.inside(group));
  return inside.findLast((at) => code.isName(at));
}

function classNames(code: Brackets, item: Item): number[] {
  const { head, body = -1 } = item;
  const key = head.findIndex((at) => CLASS_KEYS.has(code.text(at)));
  const end = head.findIndex((at, index) => index > key && (at === body || code.text(at) === ":"));
  const own = head.slice(key, end).findLast((at) => code.isName(at));
  const variables = head.filter((at) => at > body && code.isName(at));
  const isEnum = code.text(head[key] ?? -1) === "enum";
  const enumerators = isEnum ? code.split(code.inside(body)).map((piece) => piece.from) : [];
  return [...(own === undefined ? [] : [own]), ...variables, ...enumerators];
}

/** The `<` of the item's first `template <…>`. */
export function templateHead(code: Brackets, item: Item): number | undefined {
  return code.text(item.from) === "template" && code.opens(item.from + 1, "<") ? item.from + 1 : undefined;
}

/** Where a name starts, counting the `a::b<c>::` before it. */
export function qualifiedStart(code: Brackets, name: number): number {
  let from = name;
  while (code.text(from - 1) === "::") {
    const previous = code.previous(from - 1);
    const qualifier = code.opens(previous, "<") ? previous - 1 : previous;
    if (!code.isName(qualifier)) return from - 1;
    from = qualifier;
  }
  return from;
}

/** Whether callers need the function's body to know its type. */
export function deducesType(code: Brackets, item: Item): boolean {
  const isAuto = item.head.some(
    (at) => code.text(at) === "auto" || (code.text(at) === "decltype" && code.text(at + 2) === "auto"),
  );
  return isAuto && !headHas(code, item, "->");
}
