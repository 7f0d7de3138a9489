/** The declarations of namespaces and classes, with the names that each provides and needs. */
import { once } from "es-toolkit/function";
import type { Brackets } from "../brackets.js";
import type { TokenRange } from "../tokens.js";
import { declarationOf, qualifiedStart } from "./declarations.js";
import { CLASS_KEYS, headHas, type Item } from "./outline.js";

export interface Unit {
  item: Item;
  parent?: Unit;
  members: Unit[];
  /** A mention of any of these makes it needed. `.name` is a member access, which only a member matches. */
  names: string[];
  /** It is needed whenever its class is. */
  structural: boolean;
  /** The classes that it is a member, specialisation or overload for. Without them nothing can select it. */
  subjects: string[];
  /** Apart from those of its members or its body. */
  mentions(): Set<string>;
  bodyMentions(): Set<string>;
}

export function unitsOf(code: Brackets, top: Item[]): Unit[] {
  const units: Unit[] = [];
  const classes = new Set<string>();
  const add = (item: Item, parent?: Unit) => {
    if (item.kind === "namespace") {
      for (const child of item.children) add(child);
      return;
    }
    const unit = unitOf(code, item, parent, classes);
    units.push(unit);
    parent?.members.push(unit);
    const [name] = unit.names;
    const declaresClass = headHas(code, item, ...CLASS_KEYS) && (item.kind === "class" || item.head.length === 3);
    if (!parent && name && declaresClass) classes.add(name);
    if (hasMembers(code, item)) for (const child of item.children) if (child.scope === "class") add(child, unit);
  };
  for (const item of top) add(item);
  return units;
}

function hasMembers(code: Brackets, item: Item): boolean {
  return item.kind === "class" && !headHas(code, item, "enum");
}

/** What code that needs an operator mentions. Any call may need a conversion. */
function operatorName(code: Brackets, keyword: number): string {
  const next = code.text(keyword + 1);
  if (next === '""') return `""${code.text(keyword + 2)}`;
  return code.tokens[keyword + 1]?.kind === "mark" || /^(?:new|delete|co_await)$/.test(next) ? next : "(";
}

function unitOf(code: Brackets, item: Item, parent: Unit | undefined, classes: Set<string>): Unit {
  const { names, parameters } = declarationOf(code, item);
  const [name = item.from] = names;
  const operator = code.text(name) === "operator" ? operatorName(code, name) : undefined;
  const isField =
    parameters === undefined && !headHas(code, item, "static", "typedef", "using", "friend", "static_assert");
  const isType = names.length > 0 && item.kind === "class" && code.text(item.to - 2) === "}";
  const from = qualifiedStart(code, name);
  const signature = { from, to: code.next(parameters ?? (code.opens(name + 1, "<") ? name + 1 : name)) };
  const plain = operator ? [operator] : names.map((at) => code.text(at));
  const isMember = parent !== undefined || from < name;
  const inner =
    item.body !== undefined && (item.kind === "function" || hasMembers(code, item))
      ? code.element(item.body)
      : undefined;
  // Most units are never reached.
  const mentions = once(() => {
    const head = mentionsIn(
      code,
      { from: item.from, to: inner?.from ?? item.to },
      headHas(code, item, "using") ? -1 : name,
    );
    return inner ? new Set([...head, ...mentionsIn(code, { from: inner.to, to: item.to })]) : head;
  });
  return {
    item,
    parent,
    members: [],
    names: isMember ? plain.flatMap((text) => [text, `.${text}`]) : plain,
    structural: (isField && !isType) || headHas(code, item, "virtual", "override"),
    // A friend operator's other operand is often converted to a class that nothing names.
    subjects: headHas(code, item, "friend")
      ? []
      : [...mentionsIn(code, signature, name)].filter((text) => text !== code.text(name) && classes.has(text)),
    mentions,
    bodyMentions: once(() => (inner ? mentionsIn(code, inner) : new Set<string>())),
  };
}

export function mentionsIn(code: Brackets, span: TokenRange, declared = -1): Set<string> {
  const found = new Set<string>();
  for (let at = span.from; at < span.to; at++) {
    const [before, text] = [code.text(at - 1), code.text(at)];
    const isAngle = code.opens(at, "<") || (text === ">" && code.previous(at + 1) < at);
    if (at === declared || before === "operator" || isAngle) continue;
    const isAccess = before === "." || before === "->";
    if (isAccess) found.add(`.${text}`);
    // After a bracket, an arrow may also lead to a return type or a constraint.
    if (!isAccess || (before === "->" && !code.isName(at - 2))) found.add(text);
    // The suffix of `10ms` or `"text"s`.
    if (code.tokens[at]?.kind === "number") found.add(`""${text.replace(/^[\d.']+/, "")}`);
    else if (before.endsWith('"')) found.add(`""${text}`);
    if (text === "[" && [before, code.text(at - 2)].includes("auto")) found.add("auto [");
    if (text === "for" && code.elements(code.inside(at + 1)).some((part) => code.text(part) === ":"))
      found.add("for :");
  }
  return found;
}
