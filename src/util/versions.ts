/** The leading numbers of a version: [2, 7, 1] for "2.7.1.post2+cpu". */
export function releaseOf(version: string): number[] {
  return /^\d+(?:\.\d+)*/.exec(version)?.[0].split(".").map(Number) ?? [];
}

/** Negative when `a` is the older, comparing the first `parts` numbers. */
export function compareReleases(a: string, b: string, parts = 3): number {
  const [first, second] = [releaseOf(a), releaseOf(b)];
  for (let at = 0; at < parts; at++) {
    const difference = (first[at] ?? 0) - (second[at] ?? 0);
    if (difference !== 0) return difference;
  }
  return 0;
}
