/** A live process's memory, read through /proc. It runs on meanwhile, so any pointer may be stale, and a read may throw. */
import { closeSync, openSync } from "node:fs";
import { readExactly } from "../../../formats/bytes.js";
import { procText } from "./proc.js";

export interface Mapping {
  start: number;
  end: number;
  /** "r-xp". */
  access: string;
  offset: number;
  path: string;
}

export function mappingsOf(pid: number): Mapping[] {
  const rows = procText(`${pid}/maps`).matchAll(/^(\w+)-(\w+) (\S+) (\w+) \S+ \d+ *(.*)$/gm);
  return [...rows].map(([, start, end, access = "", offset, path = ""]) => ({
    start: Number(`0x${start}`),
    end: Number(`0x${end}`),
    access,
    offset: Number(`0x${offset}`),
    path,
  }));
}

export function mappingAt(mappings: Mapping[], address: number): Mapping | undefined {
  return mappings.find(({ start, end }) => start <= address && address < end);
}

/** A user's address has 48 bits, so a number holds it. */
export const wordIn = (bytes: Buffer, at: number): number => Number(bytes.readBigUInt64LE(at));

export class Memory {
  readonly descriptor: number;

  /** Throws if the kernel does not let us. */
  constructor(pid: number) {
    this.descriptor = openSync(`/proc/${pid}/mem`, "r");
  }

  bytes(address: number, length: number): Buffer {
    if (!address || !(length >= 0 && length <= 16 << 20)) throw new Error("a stale pointer");
    return readExactly(this.descriptor, address, length);
  }

  word(address: number): number {
    return wordIn(this.bytes(address, 8), 0);
  }

  /** It stops at the page's end, after which nothing may be mapped. */
  cString(address: number): string {
    const first = this.bytes(address, 4096 - (address % 4096));
    const bytes = first.includes(0) ? first : Buffer.concat([first, this.bytes(address + first.length, 4096)]);
    return bytes.toString("utf8").split("\0", 1).join();
  }

  close(): void {
    closeSync(this.descriptor);
  }
}
