/** A stretch of device memory. */
export interface Span {
  start: bigint;
  bytes: number;
}

export function covers({ start, bytes }: Span, address: bigint): boolean {
  return address >= start && address < start + BigInt(bytes);
}
