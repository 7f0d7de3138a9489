/** Works an address out again from its history, as if some words had been others. Branches and loads stay as they were. */

import { evaluateLane } from "./evaluate.js";
import { inputsOf, keyOf, wordOf } from "./provenance.js";
import { inLane, type LaneValue, type MemoryAccess, Value } from "./value.js";

const MAX_VALUES = 3000;

/** Oldest first. Undefined if it is too long. */
function historyOf(parts: LaneValue[]): LaneValue[] | undefined {
  const history = new Map(parts.map((laneValue) => [keyOf(laneValue), laneValue]));
  for (const laneValue of history.values()) {
    if (history.size > MAX_VALUES) return undefined;
    for (const input of inputsOf(laneValue)) if (input.value.taint !== 0) history.set(keyOf(input), input);
  }
  return [...history.values()].sort((a, b) => a.value.serial - b.value.serial);
}

/** The new value of each cell that the changes reach. */
function recompute(history: LaneValue[], changes: [LaneValue, number][]): Map<number, Value> {
  const changed = new Map(changes.map(([laneValue, word]) => [keyOf(laneValue), Value.of(word)]));
  for (const laneValue of history) {
    const [inputs, { origin }] = [inputsOf(laneValue), laneValue.value];
    if (!inputs.some((input) => changed.has(keyOf(input)))) continue;
    const values = inputs.map((input) => changed.get(keyOf(input)) ?? input.value);
    const word =
      origin.kind === "computed"
        ? evaluateLane(origin.step, values, laneValue.lane)?.[origin.output]
        : values[0]?.at(0);
    changed.set(keyOf(laneValue), word === undefined ? Value.unknown() : Value.of(word));
  }
  return changed;
}

/** How far the address would move. Undefined if it would be unknown, or its history is too long. */
export function shiftWith(access: MemoryAccess, lane: number, changes: [LaneValue, number][]): bigint | undefined {
  const parts = inLane(access.parts, lane);
  const history = historyOf(parts);
  if (!history) return undefined;
  const changed = recompute(history, changes);
  let shift = 0n;
  for (const [at, laneValue] of parts.entries()) {
    const [before, after] = [wordOf(laneValue), (changed.get(keyOf(laneValue)) ?? laneValue.value).at(lane)];
    if (before === undefined || after === undefined) return undefined;
    const isHigh = (at < access.base.length ? at : at - access.base.length) === 1;
    shift += BigInt((after >>> 0) - (before >>> 0)) << (isHigh ? 32n : 0n);
  }
  return BigInt.asIntN(access.isWide ? 64 : 32, shift);
}
