/** Works an address out again from its history, as if some words had been others. Branches and loads stay as they were. */
import { copiedFrom, keyOf, wordOf } from "./history.js";
import { evaluateLane } from "./operation.js";
import type { Touch } from "./touch.js";
import { type Cell, Value } from "./value.js";

const MAX_CELLS = 3000;

function inputsOf(cell: Cell): Cell[] {
  const { value, lane } = cell;
  if (value.origin.kind === "computed") return value.origin.inputs.map((input) => ({ value: input, lane }));
  const earlier = copiedFrom(cell);
  return earlier ? [earlier] : [];
}

/** Oldest first. Undefined if it is too long. */
function historyOf(parts: Cell[]): Cell[] | undefined {
  const history = new Map(parts.map((cell) => [keyOf(cell), cell]));
  for (const cell of history.values()) {
    if (history.size > MAX_CELLS) return undefined;
    for (const input of inputsOf(cell)) if (input.value.taint !== 0) history.set(keyOf(input), input);
  }
  return [...history.values()].sort((a, b) => a.value.serial - b.value.serial);
}

/** The new value of each cell that the changes reach. */
function recompute(history: Cell[], changes: [Cell, number][]): Map<number, Value> {
  const changed = new Map(changes.map(([cell, word]) => [keyOf(cell), Value.of(word)]));
  for (const cell of history) {
    const [inputs, { origin }] = [inputsOf(cell), cell.value];
    if (!inputs.some((input) => changed.has(keyOf(input)))) continue;
    const values = inputs.map((input) => changed.get(keyOf(input)) ?? input.value);
    const word =
      origin.kind === "computed" ? evaluateLane(origin.step, values, cell.lane)?.[origin.output] : values[0]?.at(0);
    changed.set(keyOf(cell), word === undefined ? Value.unknown() : Value.of(word));
  }
  return changed;
}

/** How far the address would move. Undefined if it would be unknown, or its history is too long. */
export function shiftWith(touch: Touch, lane: number, changes: [Cell, number][]): bigint | undefined {
  const parts = touch.parts.map((value) => ({ value, lane }));
  const history = historyOf(parts);
  if (!history) return undefined;
  const changed = recompute(history, changes);
  let shift = 0n;
  for (const [at, cell] of parts.entries()) {
    const [before, after] = [wordOf(cell), (changed.get(keyOf(cell)) ?? cell.value).at(lane)];
    if (before === undefined || after === undefined) return undefined;
    const isHigh = (at < touch.base.length ? at : at - touch.base.length) === 1;
    shift += BigInt((after >>> 0) - (before >>> 0)) << (isHigh ? 32n : 0n);
  }
  return BigInt.asIntN(touch.isWide ? 64 : 32, shift);
}
