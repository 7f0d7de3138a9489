/**
 * Drops every declaration that nothing needed can reach, going by names alone. It takes a megabyte of headers down to
 * a few kilobytes in one compiler run. Names can mislead, so it offers several cuts, the deepest first.
 */
import type { Brackets } from "../brackets.js";
import { append, type Edit, isOwn, largestFirst, type Pass, type TokenOrigin, type TokenRange } from "../tokens.js";
import { withoutBody } from "./coarse.js";
import { deducesType, templateHead } from "./declarations.js";
import { words } from "./lexer.js";
import { headHas, type Item, outlineOf } from "./outline.js";
import { mentionsIn, type Unit, unitsOf } from "./units.js";

const COROUTINES = words(`coroutine_traits coroutine_handle from_address promise_type get_return_object initial_suspend
  final_suspend unhandled_exception return_void return_value yield_value await_ready await_suspend await_resume
  await_transform`);

/** What the compiler looks up when it meets a token. */
const IMPLIED = new Map([
  ["for :", words(".begin .end != ++ *")],
  ["auto [", words("tuple_size tuple_element get value type")],
  ["<=>", words("strong_ordering weak_ordering partial_ordering .less .equal .equivalent .greater .unordered")],
  ["new", words("delete")],
  ["typeid", words("type_info")],
  ["{", words("initializer_list")],
  ["<<<", words("cudaConfigureCall __cudaPushCallConfiguration hipConfigureCall __hipPushCallConfiguration")],
  ["!=", words("==")],
  ...["<", ">", "<=", ">="].map((comparison) => [comparison, words("<=>")] as const),
  ...["co_await", "co_yield", "co_return"].map((keyword) => [keyword, COROUTINES] as const),
]);

interface Cut {
  /** Also drops unused members, and overloads for classes that nothing names. */
  strict: boolean;
  keepsBody(unit: Unit): boolean;
}

class Graph {
  readonly #declarers = new Map<string, Unit[]>();

  constructor(
    readonly code: Brackets,
    readonly units: Unit[],
  ) {
    for (const unit of units) for (const name of unit.names) append(this.#declarers, name, unit);
  }

  reach(roots: Unit[], { strict, keepsBody }: Cut): Set<Unit> {
    const live = new Set<Unit>();
    const mentioned = new Set<string>();
    const waiting = new Map<string, Unit[]>();
    const consider = (unit: Unit) => {
      if (unit.parent && !live.has(unit.parent)) return;
      const missing = strict ? unit.subjects.find((name) => !mentioned.has(name)) : undefined;
      if (missing) append(waiting, missing, unit);
      else live.add(unit);
    };
    const mention = (name: string) => {
      if (mentioned.has(name)) return;
      mentioned.add(name);
      for (const unit of [...(this.#declarers.get(name) ?? []), ...(waiting.get(name) ?? [])]) consider(unit);
      for (const implied of IMPLIED.get(name) ?? []) mention(implied);
    };
    for (const root of roots) {
      for (const name of root.names) mention(name);
      for (let unit: Unit | undefined = root; unit; unit = unit.parent) live.add(unit);
    }
    // A set's iterator also visits what is added meanwhile.
    for (const unit of live) {
      for (const name of unit.mentions()) mention(name);
      if (unit.item.kind === "function" && keepsBody(unit)) for (const name of unit.bodyMentions()) mention(name);
      for (const member of unit.members) {
        if (!strict || member.structural) live.add(member);
        else if (member.names.some((name) => mentioned.has(name))) consider(member);
      }
    }
    return live;
  }

  edit(roots: Unit[], cut: Cut): Edit {
    const live = this.reach(roots, cut);
    return this.units.flatMap((unit): Edit => {
      if (!live.has(unit)) return !unit.parent || live.has(unit.parent) ? [unit.item] : [];
      return unit.item.kind === "function" && !cut.keepsBody(unit) ? withoutBody(this.code, unit.item) : [];
    });
  }
}

/** Whether it is a directive or a namespace alias or import, which declares nothing but changes what other code means. */
function isGlue(code: Brackets, { item, parent }: Unit): boolean {
  const isDirective = code.text(item.from) === "\n#" && !/^(?:GCC|clang|nv_\w+|once)$/.test(code.text(item.from + 2));
  return !parent && (isDirective || headHas(code, item, "namespace"));
}

/** Whether the compiler works on it even when nothing uses it. */
function isEntryPoint(code: Brackets, { item, parent, names }: Unit): boolean {
  if (parent || templateHead(code, item) !== undefined) return false;
  if (names.length === 0 || headHas(code, item, "template")) return !headHas(code, item, "extern");
  if (item.kind === "function") return !headHas(code, item, "inline", "__inline", "__inline__", "static", "constexpr");
  return (
    item.kind === "other" && headHas(code, item, "=", "{") && !headHas(code, item, "using", "concept", "constexpr")
  );
}

/** Namespaces with nothing left in them, but for the first of a name, which others may refer to or reopen. */
function emptied(code: Brackets, items: Item[], dead: Set<TokenRange>, seen = new Set<string>()): Item[] {
  return items.flatMap((item) => {
    if (item.kind !== "namespace") return [];
    const name = code.text(item.head.at(-2) ?? -1);
    const isFirst = !seen.has(name) && headHas(code, item, "namespace");
    seen.add(name);
    const inner = emptied(code, item.children, dead, seen);
    if (isFirst || !item.children.every((child) => dead.has(child))) return inner;
    dead.add(item);
    return [item];
  });
}

/** A library function's body matters only if it is evaluated, deduces a type, or is inlined into the crash. */
function cutsOf({ code, units }: Graph, own: Unit[], hints: ReadonlySet<string>): Cut[] {
  const ownUnits = new Set(own);
  const ownMentions = own.flatMap(({ item, parent }) => (parent ? [] : [...mentionsIn(code, item)]));
  const isValue = ({ item }: Unit) => item.kind === "other" && headHas(code, item, "constexpr");
  const called = new Set([...ownMentions, ...units.filter(isValue).flatMap(({ mentions }) => [...mentions()])]);
  const isNeeded = (unit: Unit) =>
    ownUnits.has(unit) || unit.names.some((name) => hints.has(name)) || deducesType(code, unit.item);
  // Such functions are the ones that `noexcept` and `requires` call.
  const isPredicate = ({ item }: Unit) => headHas(code, item, "bool") && !headHas(code, item, "operator");
  const isConstant = ({ item }: Unit) => headHas(code, item, "constexpr", "consteval");
  return [
    {
      strict: true,
      keepsBody: (unit) =>
        isNeeded(unit) || (isConstant(unit) && (isPredicate(unit) || unit.names.some((name) => called.has(name)))),
    },
    { strict: true, keepsBody: (unit) => isNeeded(unit) || isConstant(unit) },
    { strict: true, keepsBody: () => true },
    { strict: false, keepsBody: () => true },
  ];
}

export const prune: Pass = {
  name: "unreachable declarations",
  grouping: "alone",
  edits(tokens, hints) {
    const { code, top } = outlineOf(tokens);
    const graph = new Graph(code, unitsOf(code, top));
    const from = (...origins: TokenOrigin[]) =>
      graph.units.filter(({ item }) => origins.includes(tokens[item.from]?.origin ?? "main"));
    const [main, own] = [from("main"), from("main", "header")];
    const hinted = own.filter(({ names }) => names.some((name) => hints.has(name)));
    const entryPoints = [...hinted, ...main.filter((unit) => isEntryPoint(code, unit))];
    const kept = graph.units.filter((unit) => isGlue(code, unit));
    const cuts = cutsOf(graph, own, hints);
    const rootSets = [hinted, entryPoints, main, own].filter(
      (roots, at, all) => roots.length > 0 && roots.length !== all[at - 1]?.length,
    );
    const edits = rootSets.flatMap((roots) => cuts.map((cut) => graph.edit([...roots, ...kept], cut)));
    return largestFirst(edits).map((dead) => [...dead, ...emptied(code, top, new Set(dead))]);
  },
};

/** Tried first, since it needs no reading of the headers. */
export const noHeaders: Pass = {
  name: "headers",
  edits(tokens) {
    const runs: TokenRange[] = [];
    for (let at = 0; at < tokens.length; at++) {
      const from = at;
      while (at < tokens.length && !isOwn(tokens[at])) at++;
      if (at > from) runs.push({ from, to: at });
    }
    return runs.length > 0 ? [runs] : [];
  },
};

/** What `prune` leaves of headers in case it is referred to: directives, imports and empty namespaces. */
export const glue: Pass = {
  name: "empty namespaces",
  edits(tokens) {
    const { code, top } = outlineOf(tokens);
    const isIdle = (item: Item): boolean =>
      item.kind === "namespace"
        ? item.children.every(isIdle)
        : code.text(item.from) === "\n#" || headHas(code, item, "namespace");
    const idle = (list: Item[]): Item[] =>
      list.flatMap((item) =>
        !isOwn(tokens[item.from]) && isIdle(item) ? item : item.kind === "namespace" ? idle(item.children) : [],
      );
    return [idle(top)];
  },
};
