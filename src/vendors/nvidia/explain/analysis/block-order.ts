/** The order in which to try a grid's blocks, so that the faulting one comes early. */
import type { Dim3 } from "../../../../model/common.js";
import { countOf } from "../../isa/emulator/launch.js";

/** An element that may be the bad index. `firstRead` gives the first address that its buffer's load reads in a block. */
export interface Outlier {
  address: number;
  /** The PC of that load. */
  pc: number;
  firstRead(block: number): number | undefined;
}

/** Blocks mostly read in order along each axis, so bisection finds the last one that starts at or before an address. */
export function blockReading(grid: Dim3, { address, firstRead }: Outlier): number {
  const strides = [1, grid[0], grid[0] * grid[1]];
  const axes = grid.map((size, axis) => {
    const stride = strides[axis] ?? 1;
    return {
      size,
      stride,
      reach: (firstRead(Math.floor(size / 2) * stride) ?? Number.MAX_VALUE) - (firstRead(0) ?? 0),
    };
  });
  let block = 0;
  for (const { size, stride, reach } of axes.filter(({ reach }) => reach > 0).sort((a, b) => b.reach - a.reach)) {
    // If the blocks are evenly spaced, these two guesses settle it.
    const guess = Math.floor(((address - (firstRead(block) ?? 0)) * Math.floor(size / 2)) / reach);
    const guesses = [guess + 1, guess];
    let [low, high] = [0, size - 1];
    while (low < high) {
      const middle = Math.min(Math.max(guesses.pop() ?? Math.ceil((low + high) / 2), low + 1), high);
      if ((firstRead(block + middle * stride) ?? Number.POSITIVE_INFINITY) <= address) low = middle;
      else high = middle - 1;
    }
    block += low * stride;
  }
  return block;
}

/** If a grid-stride loop reads the outlier: the address that the same thread read in its first iteration. */
function inFirstIteration(grid: Dim3, outlier: Outlier): Outlier[] {
  const [blocks, start, last] = [countOf(grid), outlier.firstRead(0), outlier.firstRead(countOf(grid) - 1)];
  if (start === undefined || last === undefined || last <= start) return [];
  const span = ((last - start) / (blocks - 1)) * blocks;
  return outlier.address - start < span ? [] : [{ ...outlier, address: start + ((outlier.address - start) % span) }];
}

/** First the blocks that read outliers, then the ends of the grid, where overruns are, then all, coarse to fine. */
export function* blockOrder(grid: Dim3, outliers: Outlier[]): Generator<number> {
  const blocks = countOf(grid);
  for (const outlier of outliers)
    for (const aim of [...inFirstIteration(grid, outlier), outlier]) yield blockReading(grid, aim);
  yield* [blocks - 1, 0];
  for (let stride = 2 ** Math.floor(Math.log2(blocks)); stride >= 1; stride /= 2) {
    for (let block = stride; block < blocks; block += 2 * stride) yield block;
  }
}
