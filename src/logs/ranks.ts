/** "rank 3", "ranks 0-2, 5". */
export function formatRanks(ranks: number[]): string {
  const runs: [number, number][] = [];
  for (const rank of ranks.toSorted((a, b) => a - b)) {
    const last = runs.at(-1);
    if (last && rank <= last[1] + 1) last[1] = rank;
    else runs.push([rank, rank]);
  }
  const list = runs.map(([from, to]) => (from === to ? from : `${from}-${to}`)).join(", ");
  return `${ranks.length === 1 ? "rank" : "ranks"} ${list}`;
}
