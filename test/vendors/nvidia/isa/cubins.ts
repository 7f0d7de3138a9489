/** Builds cubins with nvcc, and loads their kernels as a driver would. */
import { execFileSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { memorySource } from "../../../../src/formats/bytes.js";
import { Cubin } from "../../../../src/vendors/nvidia/isa/cubin.js";

export const ENTRY = 0x7000_0000_0000n;

export function architectures(nvcc: string): number[] {
  return execFileSync(nvcc, ["--list-gpu-code"], { encoding: "utf8" }).match(/\d+/g)!.map(Number);
}

/** The front end takes most of the time, so architectures with the same features share its output. */
export function compile(nvcc: string, source: string, sm: number, folder: string, ...flags: string[]): string {
  const virtual = [90, 80].find((first) => sm >= first) ?? sm;
  const stem = join(folder, basename(source, ".cu") + flags.join(""));
  const [ptx, cubin] = [`${stem}-${virtual}.ptx`, `${stem}-${sm}.cubin`];
  if (!existsSync(ptx)) execFileSync(nvcc, ["-w", `-arch=sm_${virtual}`, ...flags, "-ptx", source, "-o", ptx]);
  execFileSync(nvcc, ["-w", `-arch=sm_${sm}`, ...flags, "-cubin", ptx, "-o", cubin]);
  return cubin;
}

export const openCubin = (file: string | Buffer) =>
  new Cubin(memorySource(typeof file === "string" ? readFileSync(file) : file, "cubin"));

export function loadKernel(cubin: Cubin, symbol: string) {
  const code = { start: ENTRY, bytes: cubin.sectionBytes(`.text.${symbol}`)! };
  return {
    sm: cubin.sm,
    entry: ENTRY,
    codeAt: (address: bigint) => (address >= ENTRY && address - ENTRY < code.bytes.length ? code : undefined),
    constantBank: (bank: number) => cubin.sectionBytes(`.nv.constant${bank}.${symbol}`),
    ...cubin.attributes(symbol)!,
  };
}
