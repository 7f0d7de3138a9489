/** A fault's site as a small file: the kernel's code, the warp and the buffers, without the rest of its scene. */

import { readFileSync, writeFileSync } from "node:fs";
import { deserialize, serialize } from "node:v8";
import { brotliCompressSync, brotliDecompressSync, constants } from "node:zlib";
import type { PlacedBytes } from "../../src/execution/kernel-code.js";
import type { Region } from "../../src/execution/record.js";
import { diagnose } from "../../src/vendors/nvidia/explain/analysis/diagnose.js";
import type { FaultSite } from "../../src/vendors/nvidia/explain/analysis/site.js";
import { INSTRUCTION_BYTES } from "../../src/vendors/nvidia/isa/instruction.js";

const MAX_KEPT_BYTES = 4 << 20;
const BANKS = [2, 4];

interface KeptSite {
  /** What the program printed before it failed. */
  truth: string;
  facts: Omit<FaultSite, "codeAt" | "lineAt" | "constantBank" | "regionAt" | "sharedMemory" | "read">;
  code: PlacedBytes[];
  lines: Map<bigint, number | undefined>;
  banks: Map<number, Buffer | undefined>;
  /** Smallest first, since a tensor lies within an allocation. */
  regions: Region[];
  memory: PlacedBytes[];
}

const covers = (start: bigint, bytes: number, address: bigint): boolean => address >= start && address - start < bytes;

/** The code and the regions that the arguments point to, or that a diagnosis asks for. */
function reachedFrom(site: FaultSite): { code: PlacedBytes[]; regions: Region[] } {
  const [code, regions] = [new Set<PlacedBytes>(), new Map<string, Region>()];
  const regionAt = (address: bigint): Region | undefined => {
    const region = site.regionAt?.(address);
    if (region) regions.set(`${region.start} ${region.bytes}`, region);
    return region;
  };
  const codeAt = (address: bigint): PlacedBytes | undefined => {
    const span = site.codeAt(address);
    if (span) code.add(span);
    return span;
  };
  const parameters = site.parameterBytes ?? Buffer.alloc(0);
  for (let at = 0; at + 8 <= parameters.length; at += 8) regionAt(parameters.readBigUInt64LE(at));
  diagnose({ ...site, regionAt, codeAt });
  return { code: [...code], regions: [...regions.values()].sort((a, b) => a.bytes - b.bytes) };
}

export function writeSite(path: string, site: FaultSite, truth: string): void {
  const { codeAt: _code, regionAt: _regions, sharedMemory: _shared, lineAt, constantBank, read, ...facts } = site;
  const { code, regions } = reachedFrom(site);
  const pcs = code.flatMap(({ start, bytes }) =>
    Array.from({ length: bytes.length / INSTRUCTION_BYTES }, (_, at) => start + BigInt(at * INSTRUCTION_BYTES)),
  );
  const kept: KeptSite = {
    truth,
    facts,
    code,
    lines: new Map(pcs.map((pc) => [pc, lineAt?.(pc)])),
    banks: new Map(BANKS.map((bank) => [bank, constantBank?.(bank)])),
    regions: regions.map((region) => ({ ...region, saved: undefined })),
    memory: regions.flatMap(({ start, saved }) => {
      const bytes = saved && saved.size <= MAX_KEPT_BYTES ? read?.(start, saved.size) : undefined;
      return bytes ? [{ start, bytes }] : [];
    }),
  };
  writeFileSync(path, brotliCompressSync(serialize(kept), { params: { [constants.BROTLI_PARAM_QUALITY]: 9 } }));
}

export function readSite(path: string): { site: FaultSite; truth: string } {
  const { truth, facts, code, lines, banks, regions, memory }: KeptSite = deserialize(
    brotliDecompressSync(readFileSync(path)),
  );
  const site: FaultSite = {
    ...facts,
    codeAt: (address) => code.find(({ start, bytes }) => covers(start, bytes.length, address)),
    lineAt: (pc) => lines.get(pc),
    constantBank: (bank) => banks.get(bank),
    regionAt: (address) => regions.find(({ start, bytes }) => covers(start, bytes, address)),
    read(address, length) {
      const span = memory.find(({ start, bytes }) => covers(start, bytes.length - length + 1, address));
      return span?.bytes.subarray(Number(address - span.start)).subarray(0, length);
    },
  };
  return { site, truth };
}
