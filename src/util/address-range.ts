/** A stretch of device memory. */
export interface AddressRange {
  start: bigint;
  bytes: number;
}

/** The first address past it. */
export function endOf({ start, bytes }: AddressRange): bigint {
  return start + BigInt(bytes);
}

export function covers(range: AddressRange, address: bigint): boolean {
  return address >= range.start && address < endOf(range);
}

export function overlaps(a: AddressRange, b: AddressRange): boolean {
  return a.start < endOf(b) && b.start < endOf(a);
}

/** From the form that JSON holds. */
export function rangeOf({ address, bytes }: { address: string; bytes: number }): AddressRange {
  return { start: BigInt(address), bytes };
}
