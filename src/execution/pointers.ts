/** No driver gives out lower addresses, or higher. x86-64 stays below half of that, and Arm does not. */
const LOWEST_POINTER = 1n << 32n;
const HIGHEST_POINTER = 1n << 48n;

export function couldBePointer(value: bigint): boolean {
  return value >= LOWEST_POINTER && value < HIGHEST_POINTER;
}

/** The aligned words that are shaped like device addresses. */
export function* pointerWords(bytes: Buffer): Generator<[offset: number, value: bigint]> {
  const highest = Number(HIGHEST_POINTER >> 32n);
  for (let offset = 0; offset + 8 <= bytes.length; offset += 8) {
    const high = bytes.readUInt32LE(offset + 4);
    if (high > 0 && high < highest) yield [offset, bytes.readBigUInt64LE(offset)];
  }
}

const knownPointers = new WeakMap<Buffer, bigint[]>();

/** The distinct addresses among a launch's arguments. */
export function pointersOf({ parameters }: { parameters?: Buffer }): bigint[] {
  if (!parameters) return [];
  const pointers = knownPointers.get(parameters) ?? [...new Set([...pointerWords(parameters)].map(([, at]) => at))];
  knownPointers.set(parameters, pointers);
  return pointers;
}
