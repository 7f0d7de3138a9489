/** Helpers for lists. es-toolkit's `groupBy` and `countBy` return objects, which reorder keys such as ranks. */
export { uniqBy as uniqueBy } from "es-toolkit/array";
export { sumBy as sumOf } from "es-toolkit/math";

type NonEmpty<Item> = [Item, ...Item[]];

/** The item, if there is exactly one. */
export function sole<Item>(items: readonly Item[]): Item | undefined {
  return items.length === 1 ? items[0] : undefined;
}

/** How often each item occurs, in the order of first occurrence. */
export function countEach<Item>(items: Iterable<Item>): Map<Item, number> {
  const counts = new Map<Item, number>();
  for (const item of items) counts.set(item, (counts.get(item) ?? 0) + 1);
  return counts;
}

/** The items by key, in the order of first occurrence. Those that have no key are left out. */
export function groupBy<Item>(items: Item[], keyOf: (item: Item) => string | undefined): Map<string, NonEmpty<Item>> {
  const groups = new Map<string, NonEmpty<Item>>();
  for (const item of items) {
    const key = keyOf(item);
    if (key === undefined) continue;
    const group = groups.get(key);
    if (group) group.push(item);
    else groups.set(key, [item]);
  }
  return groups;
}

/** `groupBy`, the largest group first. */
export function buckets<Item>(items: Item[], keyOf: (item: Item) => string | undefined): [string, NonEmpty<Item>][] {
  return [...groupBy(items, keyOf)].sort(([, a], [, b]) => b.length - a.length);
}
