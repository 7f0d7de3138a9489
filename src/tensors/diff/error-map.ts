import { elementCount } from "../../formats/tensor/tensor.js";
import type { ErrorMap } from "../../model/comparison.js";
import { CLOSE, MISMATCH } from "./errors.js";

const MAX_CELLS_A_SIDE = 128;

export function emptyMap(shape: number[]): ErrorMap {
  const total = elementCount(shape);
  const sizes = shape.filter((size) => size > 1);
  const wrapped = Math.min(total, 2 ** Math.ceil(Math.log2(total) / 2 + 1));
  const columns = sizes.length > 1 ? (sizes.at(-1) ?? 1) : wrapped;
  const rows = Math.ceil(total / columns);
  const cellRows = Math.ceil(rows / MAX_CELLS_A_SIDE);
  const cellColumns = Math.ceil(columns / MAX_CELLS_A_SIDE);
  const cells = () => new Array<number>(Math.ceil(rows / cellRows) * Math.ceil(columns / cellColumns)).fill(0);
  return { rows, columns, cellRows, cellColumns, mismatched: cells(), close: cells() };
}

export function addToMap(map: ErrorMap, start: number, states: Uint8Array): void {
  const across = Math.ceil(map.columns / map.cellColumns);
  for (let i = 0; i < states.length; ) {
    const column = (start + i) % map.columns;
    const cell =
      Math.floor((start + i - column) / map.columns / map.cellRows) * across + Math.floor(column / map.cellColumns);
    const end = Math.min(
      states.length,
      i + Math.min(map.cellColumns - (column % map.cellColumns), map.columns - column),
    );
    for (; i < end; i++) {
      if (states[i] === MISMATCH) (map.mismatched[cell] as number)++;
      else if (states[i] === CLOSE) (map.close[cell] as number)++;
    }
  }
}
