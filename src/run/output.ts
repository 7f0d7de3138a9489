/** Reads the ring in which the launcher keeps the end of the program's output. */

import { readFileSync } from "node:fs";
import { orElse } from "../util/errors.js";

const HEADER_BYTES = 8;

export function readOutput(path: string, capacity: number): Buffer {
  const file = orElse(Buffer.alloc(0), () => readFileSync(path));
  if (file.length < HEADER_BYTES) return Buffer.alloc(0);
  const total = Number(file.readBigUInt64LE(0));
  const ring = file.subarray(HEADER_BYTES);
  if (total <= capacity) return ring.subarray(0, total);
  const oldest = total % capacity;
  return fromLineStart(Buffer.concat([ring.subarray(oldest), ring.subarray(0, oldest)]));
}

export function lastLines(output: Buffer, bytes: number): Buffer {
  return output.length <= bytes ? output : fromLineStart(output.subarray(output.length - bytes));
}

function fromLineStart(cut: Buffer): Buffer {
  return cut.subarray(cut.indexOf("\n") + 1);
}
