import { readFileSync } from "node:fs";
import { gunzipSync } from "node:zlib";
import { memorySource } from "../../../src/formats/bytes.js";
import { explainFault } from "../../../src/vendors/nvidia/explain/findings.js";
import { worded } from "../../../src/wording/causes.js";
import { fixture } from "../../support/cli.js";

export const coreBytes = (name: string) => gunzipSync(readFileSync(fixture("cores", `${name}.gz`)));

export function explainInWords(...inputs: Parameters<typeof explainFault>) {
  const explained = explainFault(...inputs);
  return { ...explained, finding: explained.finding && worded(explained.finding) };
}

export const explainBytes = (bytes: Buffer) => explainInWords(memorySource(bytes, "core"), undefined, []);

/** Each section header of a core, read without the product's parser. `kind` is as in cudacoredump.h. */
export function sectionHeaders(core: Buffer) {
  const table = Number(core.readBigUInt64LE(40));
  return Array.from({ length: core.readUInt16LE(60) }, (_, index) => {
    const at = table + 64 * index;
    const [offset, size, rowBytes] = [24, 32, 56].map((field) => Number(core.readBigUInt64LE(at + field)));
    return { at, kind: core.readUInt32LE(at + 4) - 0x80000000, offset, size, rowBytes };
  });
}

/** The same core as a driver with other row sizes would write it. New fields are filled with ones. */
export function withRowSizes(core: Buffer, sizes: Record<number, number>): Buffer {
  const parts = [Buffer.from(core)];
  let end = core.length;
  for (const { at, kind, offset, size, rowBytes } of sectionHeaders(core)) {
    const wanted = sizes[kind];
    if (!wanted) continue;
    const table = Buffer.alloc((size / rowBytes) * wanted, 0xff);
    for (let row = 0; row < size / rowBytes; row++) {
      core.copy(table, row * wanted, offset + row * rowBytes, offset + row * rowBytes + Math.min(rowBytes, wanted));
    }
    parts[0].writeBigUInt64LE(BigInt(end), at + 24);
    parts[0].writeBigUInt64LE(BigInt(table.length), at + 32);
    parts[0].writeBigUInt64LE(BigInt(wanted), at + 56);
    parts.push(table);
    end += table.length;
  }
  return Buffer.concat(parts);
}

/** Changes every row of one kind of table, in a copy. */
export function withRows(core: Buffer, kind: number, change: (row: Buffer) => void): Buffer {
  const copy = Buffer.from(core);
  for (const { offset, size, rowBytes } of sectionHeaders(core).filter((section) => section.kind === kind)) {
    for (let at = offset; at < offset + size; at += rowBytes) change(copy.subarray(at, at + rowBytes));
  }
  return copy;
}
