/** Recomputes an address from its provenance, with some words changed. Branches and loads stay as they were. */
import { evaluateLane } from "./evaluate.js";
import { closureOf, inputsOf, keyOf, wordOf } from "./provenance.js";
import { inLane, type LaneValue, type MemoryAccess, Value } from "./value.js";

const MAX_VALUES = 3000;

/** By `keyOf`, the new value of each word that depends on a changed one. */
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

/** What a word would be. Undefined if it would be unknown, or its history is too long. */
export function wordWith(laneValue: LaneValue, changes: [LaneValue, number][]): number | undefined {
  const history = closureOf([laneValue], inputsOf, MAX_VALUES);
  if (history.length > MAX_VALUES) return undefined;
  return (recompute(history, changes).get(keyOf(laneValue)) ?? laneValue.value).at(laneValue.lane);
}

/** How far the address would move. Undefined if it would be unknown, or its history is too long. */
export function shiftWith(access: MemoryAccess, lane: number, changes: [LaneValue, number][]): bigint | undefined {
  const parts = inLane(access.parts, lane);
  const history = closureOf(parts, (each) => inputsOf(each).filter(({ value }) => value.taint !== 0), MAX_VALUES);
  if (history.length > MAX_VALUES) return undefined;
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
