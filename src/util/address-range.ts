/** A stretch of device memory. */
export interface Span {
  start: bigint;
  bytes: number;
}

/** The first address past it. */
export function endOf({ start, bytes }: Span): bigint {
  return start + BigInt(bytes);
}

export function covers(span: Span, address: bigint): boolean {
  return address >= span.start && address < endOf(span);
}
