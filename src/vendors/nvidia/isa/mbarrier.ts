/** An mbarrier's 8 bytes of shared memory. The layout is that of the code that ptxas makes, and of real cores. */
import { WINDOW_BYTES } from "./emulator/launch.js";

export interface Mbarrier {
  /** The arrivals that each phase takes. */
  count: number;
  arrived: number;
  /** What was expected, less what has come. */
  awaitedBytes: number;
  /** A wait for this parity does not end. */
  parity: number;
}

/** Counts are kept negated. */
const countAt = (word: bigint, bit: bigint): number => Number(BigInt.asUintN(20, -(word >> bit)));

/** The top byte of `address` names the block within its cluster. */
export function readMbarrier(shared: Buffer, address: number): Mbarrier | undefined {
  const offset = address % WINDOW_BYTES;
  if (offset % 8 !== 0 || offset + 8 > shared.length) return undefined;
  const word = shared.readBigUInt64LE(offset);
  const count = countAt(word, 1n);
  const awaitedBytes = Number(-BigInt.asIntN(21, word >> 21n));
  return { count, arrived: count - countAt(word, 43n), awaitedBytes, parity: Number(word >> 63n) };
}
