const MAX_RANGES = 12;

/** "0-2, 5, 8-63". */
export function ranges(numbers: number[]): string {
  const runs: [number, number][] = [];
  for (const number of [...new Set(numbers)].sort((a, b) => a - b)) {
    const run = runs.at(-1);
    if (run && run[1] + 1 === number) run[1] = number;
    else runs.push([number, number]);
  }
  const shown = runs.slice(0, MAX_RANGES).map(([from, to]) => (from === to ? `${from}` : `${from}-${to}`));
  return shown.join(", ") + (runs.length > MAX_RANGES ? ", …" : "");
}

export function describeRanks(ranks: number[]): string {
  return ranks.length === 0 ? "" : `${ranks.length === 1 ? "rank" : "ranks"} ${ranges(ranks)}`;
}
