/** Builds cubins with nvcc, and loads their kernels as a driver would. */
import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { memorySource } from "../../../../src/formats/bytes.js";
import { Cubin } from "../../../../src/vendors/nvidia/isa/cubin.js";
import { builtOnce } from "../../../support/cache.js";
import { fixture } from "../../../support/cli.js";

export const ENTRY = 0x7000_0000_0000n;

export function architectures(nvcc: string): number[] {
  return execFileSync(nvcc, ["--list-gpu-code"], { encoding: "utf8" }).match(/\d+/g)!.map(Number);
}

/** The path of a cubin. The front end takes most of the time, so architectures with the same features share its output. */
export function compile(nvcc: string, source: string, sm: number): string {
  const version = execFileSync(nvcc, ["--version"]);
  const build = (text: string | Buffer, input: string, output: string, ...flags: string[]) => {
    const folder = builtOnce([version, text, ...flags], (cwd) => {
      writeFileSync(join(cwd, input), text);
      execFileSync(nvcc, ["-w", ...flags, input, "-o", output], { cwd });
    });
    return join(folder, output);
  };
  const ptx = build(source, "k.cu", "k.ptx", "-ptx", `-arch=sm_${[90, 80].find((first) => sm >= first) ?? sm}`);
  return build(readFileSync(ptx), "k.ptx", "k.cubin", "-cubin", `-arch=sm_${sm}`);
}

export const sourceOf = (...path: string[]) => readFileSync(fixture(...path), "utf8");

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
