/** Patterns in where the mismatches lie. Each must be far too orderly to have come by chance. */
import type { Pattern } from "../../model/comparison.js";
import type { AxisMismatches, IndexSet, Mismatches } from "./mismatches.js";

const MAX_CHANCE = 1e-3;
/** The share of a region that must be wrong. Not all of it is, where the right answer is often 0. */
const MIN_DENSITY = 0.25;
const MIN_TILE = 4;
/** How far into a tile its first mismatch may lie, since some elements agree by luck. */
const LUCKY_ELEMENTS = 3;
const MIN_PERIODIC_SHARE = 0.75;
/** Any two elements are a step apart, so elements need more to show a period than whole rows do. */
const MIN_PERIODIC_ELEMENTS = 6;

const MASK_HINT = "a load or store at the edge may have a wrong mask or `other` value, or the grid may be rounded down";
const STRIDE_HINT = "a stride or a step in the offsets may be wrong, or a tensor may not be contiguous";

/** Whether the mismatches fill a region that is this share of the tensor, and could not all be there by chance. */
function fills({ flat }: Mismatches, share: number, hypotheses = 1): boolean {
  const mismatches = flat.wrong.count;
  return mismatches >= MIN_DENSITY * share * flat.length && hypotheses * share ** mismatches < MAX_CHANCE;
}

function nounFor({ shape }: Mismatches, axis: number | undefined): string {
  if (axis === undefined) return "element";
  return { 1: "column", 2: "row" }[shape.length - axis] ?? `axis-${axis} slice`;
}

interface Tail {
  from: number;
  tiles: number[];
}

/** The last, partial tile that starts at about `first`, and the tile sizes that would leave it. */
function tailAt(first: number, length: number): Tail | undefined {
  const sizes = Array.from({ length: Math.floor(Math.log2(length)) + 1 }, (_, power) => 2 ** power);
  const startOf = (tile: number) => length - (length % tile);
  const fitting = sizes.filter((tile) => {
    const lucky = first - startOf(tile);
    return tile >= MIN_TILE && lucky >= 0 && lucky <= LUCKY_ELEMENTS && lucky < length - first;
  });
  const from = startOf(fitting[0] ?? 1);
  return from < length ? { from, tiles: fitting.filter((tile) => startOf(tile) === from) } : undefined;
}

function describeTail({ from, tiles }: Tail, length: number, noun: string): string {
  const sizes = tiles.length > 2 ? `${tiles[0]} to ${tiles.at(-1)}` : tiles.join(" or ");
  return `${from === length - 1 ? `${noun} ${from}` : `${noun}s ${from}..${length - 1}`} (tiles of ${sizes})`;
}

function lastTile(places: Mismatches, { axis, length, wrong }: AxisMismatches): Pattern | undefined {
  const tail = tailAt(wrong.first, length);
  if (!tail || wrong.last < length - 1 - LUCKY_ELEMENTS || !fills(places, 1 - tail.from / length)) return undefined;
  const text = `only the last, partial tile is wrong: ${describeTail(tail, length, nounFor(places, axis))}`;
  return { kind: "last-tile", text, hint: MASK_HINT, axis, from: tail.from };
}

/** The last tiles of both the rows and the columns: along both edges, or only in the corner. */
function lastTiles(places: Mismatches, spreads: AxisMismatches[]): Pattern | undefined {
  const [rows, columns] = spreads.slice(-3, -1);
  const rowCounts = places.counts.at(-2);
  if (!rows || !columns || !rowCounts) return undefined;
  const firstColumn = (row: number) => places.firstColumns[row] ?? 0;
  const corner = rows.wrong.first > LUCKY_ELEMENTS;
  const upperHalf = places.firstColumns.subarray(0, Math.ceil(rows.length / 2));
  const columnTail = tailAt(corner ? columns.wrong.first : upperHalf.reduce((a, b) => Math.min(a, b)), columns.length);
  if (!columnTail) return undefined;
  const firstRow = corner ? rows.wrong.first : rowCounts.findIndex((_, row) => firstColumn(row) < columnTail.from);
  const rowTail = tailAt(firstRow, rows.length);
  if (!rowTail) return undefined;
  const [down, across] = [1 - rowTail.from / rows.length, 1 - columnTail.from / columns.length];
  if (!fills(places, corner ? down * across : down + across - down * across)) return undefined;
  const parts = [describeTail(rowTail, rows.length, "row"), describeTail(columnTail, columns.length, "column")];
  const text = `only the last, partial ${corner ? "tile is" : "tiles are"} wrong: ${parts.join(corner ? " of " : " and ")}`;
  return { kind: "last-tile", text, hint: MASK_HINT };
}

/** Whether the set is most of one index in every `step`, from end to end. */
function isPeriodic({ count, step }: IndexSet, length: number): boolean {
  return step > 1 && count >= 2 && count >= MIN_PERIODIC_SHARE * Math.floor(length / step);
}

function stride(places: Mismatches, { axis, length, wrong, right }: AxisMismatches): Pattern | undefined {
  const allBut = !isPeriodic(wrong, length);
  const set = allBut ? right : wrong;
  if (!isPeriodic(set, length) || (axis === undefined && set.count < MIN_PERIODIC_ELEMENTS)) return undefined;
  const { step: period } = set;
  if (!fills(places, allBut ? 1 - 1 / period : 1 / period, period * period)) return undefined;
  const from = set.first % period;
  const noun = nounFor(places, axis);
  const state = allBut ? "right" : "wrong";
  const isOneColumn = axis === undefined && places.shape.length > 1 && period === places.shape.at(-1);
  const text = isOneColumn
    ? `only column ${from} is ${state}`
    : `${allBut ? "only " : ""}one ${noun} in every ${period} is ${state}: ${from}, ${from + period}, …`;
  return { kind: "stride", text, hint: STRIDE_HINT, axis, from, period };
}

export function placePattern(places: Mismatches): Pattern | undefined {
  const spreads = places.spreads();
  const first = (find: typeof stride) => spreads.map((spread) => find(places, spread)).find(Boolean);
  // A flat tail that starts inside a row would also pass, less exactly, for the last rows.
  const flatTail = lastTile(places, places.flat);
  if (flatTail?.from && flatTail.from % (places.shape.at(-1) ?? 1) !== 0) return flatTail;
  return first(lastTile) ?? lastTiles(places, spreads) ?? first(stride);
}
