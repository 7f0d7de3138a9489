import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { randomKernels } from "../../../../scripts/sass/random-kernel.js";
import { decode } from "../../../../src/vendors/nvidia/isa/decode/decode.js";
import { formatInstruction } from "../../../../src/vendors/nvidia/isa/format.js";
import { SLOT_COUNT } from "../../../../src/vendors/nvidia/isa/instruction.js";
import { fixture, scratch } from "../../../support/cli.js";
import { describeWith, tool } from "../../../support/needs.js";
import { architectures, compile } from "./cubins.js";
import { difference, parseListing } from "./disassembly.js";

const ACCESS = /^(@\S+ )?(LD[GSL]?|ST[GSL]?|ATOM[GS]?|REDG?|LDGSTS|LDSM|STSM|UBLKCP)[. ]/;

describeWith({ nvcc: tool("nvcc"), nvdisasm: tool("nvdisasm") }, "the decoder and nvdisasm", ({ nvcc, nvdisasm }) => {
  const folder = scratch();
  const sources = [fixture("sass", "accesses.cu"), join(folder, "generated.cu")];
  writeFileSync(sources[1], randomKernels(0, 32));

  test.each(architectures(nvcc))("read every instruction of sm_%i alike", (sm) => {
    const lines = sources.flatMap((source) => {
      const cubin = compile(nvcc, source, sm, folder);
      return parseListing(execFileSync(nvdisasm, ["-c", "-hex", cubin], { encoding: "utf8", maxBuffer: 1 << 28 }));
    });
    const accesses = lines.filter(({ text }) => ACCESS.test(text));
    expect(accesses.length).toBeGreaterThan(400);
    expect(lines.flatMap((line) => difference(line, sm) ?? [])).toEqual([]);
    expect(accesses.filter(({ bytes }) => !decode(bytes, 0, sm).memory).map(({ text }) => text)).toEqual([]);
  });
});

test.each([
  [80, "004e6400000e000000000000220b73c2", "R2UR UR11, R34"],
  [100, "002e620008b000000000000c000479ee", "LDTM.16dp32bit_t0_t15.x64 R4, tmem[UR12]"],
  [100, "0024640008000100010100080aff95b2", "@!UP1 SYNCS.EXCH.64 URZ, [UR10+0x10100], UR8"],
  [100, "020fc800078000060000000504247276", "FMNMX3 R36, R4, R5, R6, !PT"],
  [120, "000fe2000f8e000400000008050572a6", "UIMAD.HI.U32 UR5, UR5, UR8, UR4"],
])("reads what only Triton emits for sm_%i: %s, %s", (sm, bits, text) => {
  expect(difference({ address: 0, bytes: Buffer.from(bits, "hex").reverse(), text }, sm)).toBeUndefined();
});

test("any 16 bytes decode to an instruction that names only registers that exist", () => {
  const bytes = fc.uint8Array({ minLength: 16, maxLength: 16 });
  const property = fc.property(bytes, fc.constantFrom(70, 80, 90, 100, 120), (code, sm) => {
    const instruction = decode(Buffer.from(code), 0, sm);
    return formatInstruction(instruction) !== "" && instruction.outputs.every(({ slot }) => slot < SLOT_COUNT);
  });
  expect(fc.check(property, { seed: 1, numRuns: 20_000 }).counterexample).toBeNull();
});
