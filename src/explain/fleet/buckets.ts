/** `Map.groupBy`, which Node.js 20 lacks, leaving out the items that have no key. Largest first. */
export function buckets<T>(items: T[], keyOf: (item: T) => string | undefined): [string, [T, ...T[]]][] {
  const byKey = new Map<string, [T, ...T[]]>();
  for (const item of items) {
    const key = keyOf(item);
    if (key === undefined) continue;
    const bucket = byKey.get(key);
    if (bucket) bucket.push(item);
    else byKey.set(key, [item]);
  }
  return [...byKey].sort(([, a], [, b]) => b.length - a.length);
}
