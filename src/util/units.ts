const BINARY_UNITS = ["KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];

/** "1 byte", "512 bytes", "29.8 TiB". */
export function formatBytes(bytes: number | bigint): string {
  let size = Number(bytes);
  if (size < 1024) return plural(size, "byte");
  let unit = -1;
  // As it will be printed: a little under 1024 GiB is 1 TiB.
  while (Number(size.toFixed(1)) >= 1024 && unit < BINARY_UNITS.length - 1) {
    size /= 1024;
    unit++;
  }
  return `${Number(size.toFixed(1))} ${BINARY_UNITS[unit]}`;
}

export function plural(count: number | bigint, noun: string, many = `${noun}s`): string {
  return `${count} ${Number(count) === 1 ? noun : many}`;
}

/** How addresses appear in JSON and in text. */
export function hex(value: number | bigint): string {
  return `0x${value.toString(16)}`;
}
