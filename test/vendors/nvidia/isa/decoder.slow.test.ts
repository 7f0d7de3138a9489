import { execFileSync } from "node:child_process";
import { expect, test } from "vitest";
import { randomKernels } from "../../../../scripts/sass/random-kernel.js";
import { decode } from "../../../../src/vendors/nvidia/isa/decode/decode.js";
import { describeWith, tool } from "../../../support/needs.js";
import { architectures, compile, sourceOf } from "./cubins.js";
import { difference, parseListing } from "./disassembly.js";

const ACCESS = /^(@\S+ )?(LD[GSL]?|ST[GSL]?|ATOM[GS]?|REDG?|LDGSTS|LDSM|STSM|UBLK(CP|RED)|UTMA(LD|ST|RED)G)[. ]/;

describeWith({ nvcc: tool("nvcc"), nvdisasm: tool("nvdisasm") }, "the decoder and nvdisasm", ({ nvcc, nvdisasm }) => {
  const sources = [sourceOf("sass", "accesses.cu"), sourceOf("sass", "bulk.cu"), randomKernels(0, 32)];

  test.each(architectures(nvcc))("read every instruction of sm_%i alike", (sm) => {
    const lines = sources.flatMap((source) => {
      const cubin = compile(nvcc, source, sm);
      return parseListing(execFileSync(nvdisasm, ["-c", "-hex", cubin], { encoding: "utf8", maxBuffer: 1 << 28 }));
    });
    const accesses = lines.filter(({ text }) => ACCESS.test(text));
    expect(accesses.length).toBeGreaterThan(400);
    expect(lines.flatMap((line) => difference(line, sm) ?? [])).toEqual([]);
    expect(accesses.filter(({ bytes }) => !decode(bytes, 0, sm).memory).map(({ text }) => text)).toEqual([]);
  });
});
