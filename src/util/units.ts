import { filesize } from "filesize";

/** "1 byte", "512 bytes", "29.8 TiB". */
export function formatBytes(bytes: number | bigint): string {
  const size = Number(bytes);
  return size >= 1024 && Number.isFinite(size) ? filesize(size, { standard: "iec", round: 1 }) : plural(size, "byte");
}

export function plural(count: number | bigint, noun: string, many = `${noun}s`): string {
  return `${count} ${Number(count) === 1 ? noun : many}`;
}

/** How addresses appear in JSON and in text. */
export function hex(value: number | bigint): string {
  return `0x${value.toString(16)}`;
}
